"""Differences between two folders of result tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.audit.migrations import corrected
from equate_lib.errors import InputError, listing
from equate_lib.models.tables import parameter_columns
from equate_lib.readers.table import fold
from equate_lib.results.reading import read_result


@dataclass(frozen=True)
class Compared:
    """How one table is compared: rows pair by `keys`, and only `close` columns have a tolerance."""

    keys: tuple[str, ...]
    close: tuple[str, ...]
    exact: tuple[str, ...] = ()
    # A replicator may work through only the official method, or only the new form.
    partial: tuple[str, ...] = ("form", "method")
    letters: str = ""  # item parameters that are compared, with all their steps


TABLES = {
    "linking": Compared(("form", "method"), ("a", "b", "mean", "sd"), ("n_anchors", "official")),
    "parameters": Compared(("form", "method", "item"), (), ("model", "d"), letters="abc"),
    "anchors": Compared(("form", "item"), (), ("used",)),
    "conversion": Compared(
        ("form", "method", "kind", "version", "raw"),
        ("theta", "equated"),
        partial=("form", "method", "kind"),
    ),
    "score_table": Compared(("form", "version", "raw"), ("theta",), ("scale_score", "level")),
    "impact": Compared(("form", "variable", "group", "level"), (), ("n",), ("form", "variable")),
    "bank": Compared(("item",), (), ("model", "d"), letters="abc"),
}
# Points of raw score vary about this many times as much as theta does.
RAW_SCORE_FACTOR = 10
MOST_SHOWN = 20


@dataclass
class Comparison:
    tolerance: float
    lines: list[str] = field(default_factory=list)
    differs: bool = False

    def note(self, line: str, *, differs: bool = False) -> None:
        self.lines.append(line)
        self.differs |= differs


def compare_folders(
    first: Path, second: Path, tolerance: float, *, first_is_format_1: bool = False
) -> Comparison:
    """Two runs must hold the same tests and rows. A folder without a manifest may hold fewer."""
    result, folders = Comparison(tolerance), (first, second)
    tests = [_tests(folder) for folder in folders]
    whole = [(folder / "manifest.json").exists() for folder in folders]
    if "" in tests[0].keys() | tests[1].keys():
        if len(tests[0]) > 1 or len(tests[1]) > 1:
            raise InputError(
                "One folder holds one test's tables and the other several tests. "
                "Give that test's folder in both."
            )
        name = max(*tests[0], *tests[1])
        tests = [{name: next(iter(found.values()))} for found in tests]
    compared = 0
    for test in sorted(tests[0].keys() | tests[1].keys()):
        if test not in tests[0] or test not in tests[1]:
            side = int(test in tests[1])
            result.note(f"{test}: only in {folders[side]}", differs=whole[1 - side])
            continue
        for table in TABLES:
            paths = [found[test] / f"{table}.csv" for found in tests]
            label = f"{test}/{table}.csv".lstrip("/")
            if all(present := [path.is_file() for path in paths]):
                frames = [read_result(path, str(path)) for path in paths]
                if first_is_format_1:
                    frames[0] = corrected(table, *frames)
                _compare_table(result, label, table, frames, whole)
                compared += 1
            elif any(present):
                result.note(f"{label}: only in {folders[present[1]]}", differs=whole[present[0]])
    if not compared and not result.differs:
        raise InputError(
            f"{first} and {second} have no table in common. "
            "Use the same test folders and file names in both."
        )
    return result


def _tests(folder: Path) -> dict[str, Path]:
    """Each test's folder; under "" if the tables lie in `folder` itself."""
    candidates = {"": folder} | {
        path.name: path for path in sorted(folder.glob("*/")) if path.name != "private"
    }
    found = {
        name: path
        for name, path in candidates.items()
        if any((path / f"{table}.csv").is_file() for table in TABLES)
    }
    if not found:
        raise InputError(
            f"{folder} holds none of {listing(f'{table}.csv' for table in TABLES)}. "
            "Give a run's folder, or one with tables of the same shape."
        )
    return found


def _compare_table(
    result: Comparison, label: str, table: str, frames: list[pd.DataFrame], whole: list[bool]
) -> None:
    if any(empty := [frame.empty for frame in frames]):
        if not all(empty):
            result.note(f"{label}: one side has no rows", differs=True)
        return
    how = TABLES[table]
    keys = [key for key in how.keys if all(key in frame for frame in frames)]
    close = [*how.close, *(x for x in parameter_columns(frames[0].columns) if x[0] in how.letters)]
    columns = [name for name in (*close, *how.exact) if all(name in frame for frame in frames)]
    for own, other in (frames, frames[::-1]) if not all(whole) else ():
        lacking = [name for name in (*close, *how.exact) if name in other and name not in own]
        if lacking and (strange := [name for name in own if name not in other]):
            raise InputError(
                f"{label}: one side has {listing(strange)} but not {listing(lacking)}, so a "
                "difference could go unseen. Name the columns as equate does, or delete the rest."
            )
    frames = [_keyed(frame, keys) for frame in frames]
    if not columns or any(frame.index.has_duplicates for frame in frames):
        raise InputError(
            f"{label}: the rows cannot be paired. Both sides need the columns "
            f"{listing(how.keys)}, once for each row, and a value to compare."
        )
    found = list(_unpaired(frames, keys, how, whole))
    shared = frames[0].index[frames[0].index.isin(frames[1].index)]
    first, second = (frame.loc[shared] for frame in frames)
    largest = 0.0
    for column in columns:
        gaps = _gaps(first[column], second[column]) / (
            RAW_SCORE_FACTOR if column == "equated" else 1
        )
        largest = max(largest, gaps[np.isfinite(gaps)].max(initial=0) * (column in close))
        found += _differences(
            first,
            second,
            column,
            keys,
            gaps > (result.tolerance * (1 + 1e-9) if column in close else 0),
        )
    named = listing(_shown(column, keys) for column in columns)
    within = f", within {largest:.2g}" if largest else ""
    result.note(
        f"{label}: {len(found):,} difference{'s' * (len(found) > 1)}"
        if found
        else f"{label}: {len(shared):,} rows agree in {named}{within}",
        differs=bool(found),
    )
    shown = found if table == "score_table" else found[:MOST_SHOWN]
    result.lines += [f"  {line}" for line in shown] + [
        f"  and {len(found) - len(shown):,} more"
    ] * (len(found) > len(shown))


def _keyed(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    rows = [tuple(fold(_text(x)) for x in row) for row in frame[keys].to_numpy(object)]
    return frame.set_index(pd.Index(rows, tupleize_cols=False))


def _unpaired(
    frames: list[pd.DataFrame], keys: list[str], how: Compared, whole: list[bool]
) -> Iterator[str]:
    """Rows on one side only, except for whole forms or methods that a replicator left out."""
    parts = [number for number, key in enumerate(keys) if key in how.partial]
    for side, (own, other) in enumerate((frames, frames[::-1])):
        alone = own[~own.index.isin(other.index)]
        covered = {tuple(row[n] for n in parts) for row in other.index}
        excusable = whole[side] and not whole[1 - side]
        for index, row in zip(alone.index, alone.to_dict("records"), strict=True):
            if not excusable or tuple(index[n] for n in parts) in covered:
                yield f"{_row_name(row, keys)}: only in the {('first', 'second')[side]}"


def _gaps(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Infinite where only one side has a value, or where text differs."""
    if all(pd.api.types.is_numeric_dtype(x) for x in (first, second)):
        x, y = first.to_numpy(float), second.to_numpy(float)
        return np.where(
            np.isnan(x) & np.isnan(y), 0, np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf)
        )
    return np.array(
        [
            0 if fold(_text(x)) == fold(_text(y)) else np.inf
            for x, y in zip(first, second, strict=True)
        ]
    )


def _differences(
    first: pd.DataFrame, second: pd.DataFrame, column: str, keys: list[str], differs: np.ndarray
) -> Iterator[str]:
    for row, theirs in zip(first[differs].to_dict("records"), second[column][differs], strict=True):
        yield (
            f"{_row_name(row, keys)}: {_shown(column, keys)} {_text(row[column]) or 'blank'} "
            f"against {_text(theirs) or 'blank'}"
        )


def _shown(column: str, keys: list[str]) -> str:
    return column.upper() if column == "d" or (column in "ab" and "item" not in keys) else column


def _row_name(row: dict[Any, Any], keys: list[str]) -> str:
    return ", ".join(f"{key} {_text(row[key])}" for key in keys if _text(row[key]))


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else "" if pd.isna(value) else f"{value:.7g}"
