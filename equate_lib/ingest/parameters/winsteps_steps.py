"""Winsteps thresholds: an SFILE or SAFILE of `entry category threshold` lines."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.parameters.source import (
    CUT_OFF,
    numbered_lines,
    read_count,
    read_number,
    unsupported,
)
from equate_lib.readers.files import read_text

_ISFILE = re.compile(r"(BOT|CAT) ?\+ ?0?\.25|50%PRB|ITEM-STRUCTURE", re.IGNORECASE)
_ROUNDING = 0.0051  # of a threshold with two decimals


class DataLine(NamedTuple):
    row: int
    fields: list[str]
    comment: str


@dataclass(frozen=True)
class StepStructure:
    """The lowest score, and each step's distance from the item's measure in logits."""

    lowest: int
    thresholds: tuple[float, ...]

    @property
    def centred(self) -> bool:
        return abs(sum(self.thresholds)) <= _ROUNDING * len(self.thresholds)


def data_lines(text: str) -> Iterator[DataLine]:
    """The lines of an anchor file. Winsteps parts fields with spaces, or with commas if CSV=Yes."""
    for row, line in numbered_lines(text):
        data, _, comment = line.partition(";")
        if fields := data.strip('", \t').split():
            yield DataLine(row, fields if fields[1:] else fields[0].split(","), comment.strip())


def refuse_isfile(text: str, label: str) -> None:
    if _ISFILE.search(text):
        remedy = "Give the IFILE as `file` and the SFILE as `steps`."
        raise unsupported(label, "a Winsteps ISFILE", remedy)


def read_structures(path: Path, label: str) -> dict[int | None, StepStructure]:
    """The structures by entry number, or under None the one structure that all items share."""
    text = read_text(path, label=label)
    refuse_isfile(text, label)
    lines = list(data_lines(text))
    if not lines:
        raise InputError(f"{label} holds no thresholds. {CUT_OFF}")
    names = ["category", "threshold"]
    if len(lines[0].fields) != 2:
        names.insert(0, "entry")
    problems = Problems()
    found: dict[int | None, list[tuple[int, float, int]]] = defaultdict(list)
    for row, fields, _ in lines:
        place = f"{label}, row {row}"
        with problems.gather():
            if len(fields) != len(names):
                raise InputError(
                    f"{place}: '{' '.join(fields)[:40]}' is not `{' '.join(names)}`. "
                    "Give the whole SFILE, which is not the ISFILE."
                )
            entry = read_count(fields[0], place) if "entry" in names else None
            found[entry].append(
                (read_count(fields[-2], place), read_number(fields[-1], place), row)
            )
    problems.raise_any()

    structures = {}
    for entry, steps in found.items():
        with problems.gather():
            structures[entry] = _structure(sorted(steps), label)
    problems.raise_any()
    _require_complete(text, lines, list(structures.values()), label)
    return structures


def _require_complete(
    text: str, lines: list[DataLine], structures: list[StepStructure], label: str
) -> None:
    decimals = [len(line.fields[-1].partition(".")[2]) for line in lines]
    if decimals[-1] < min(decimals[:-1]) and not text.endswith("\n"):
        raise InputError(
            f"{label}, row {lines[-1].row}: the file ends within {lines[-1].fields[-1]}. {CUT_OFF}"
        )
    # Anchored thresholds need not sum to zero, so only a last structure that stands out is suspect.
    *earlier, last = structures
    if not last.centred and all(structure.centred for structure in earlier):
        raise InputError(
            f"{label}, row {lines[-1].row}: the last thresholds sum to {sum(last.thresholds):g} "
            f"and not to 0. {CUT_OFF}"
        )


def _structure(steps: list[tuple[int, float, int]], label: str) -> StepStructure:
    categories, thresholds, rows = zip(*steps, strict=True)
    place, lowest = f"{label}, row {listing(sorted(rows))}", categories[0]
    if len(steps) < 2 or categories != tuple(range(lowest, lowest + len(steps))):
        raise InputError(
            f"{place}: the categories are {listing(categories)}. Give one line for each of two or "
            "more consecutive categories, or remove the item from both files."
        )
    if thresholds[0]:
        raise InputError(
            f"{place}: the lowest category, {lowest}, has threshold {thresholds[0]:g} and not the "
            "dummy 0. Add the line for the item's lowest category."
        )
    return StepStructure(lowest, thresholds[1:])
