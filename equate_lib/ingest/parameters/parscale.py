"""PARSCALE's .PAR: blocks of items that share category parameters, in fields that may touch."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from equate_lib.errors import InputError
from equate_lib.ingest.parameters.source import (
    CUT_OFF,
    ItemRow,
    Source,
    numbered_lines,
    read_count,
    read_number,
    unsupported,
)

# The test's name; then blocks, items, the model code and two more counts.
TEST_LINE = re.compile(r"^.{8}(?: [ \d]{3}\d){5} *$", re.MULTILINE)
_GRADED_WITH_LOCATION = 3
_ITEM_NUMBERS_START = 17


@dataclass(frozen=True)
class _Line:
    row: int
    text: str
    place: str

    def fields(self, start: int, width: int, count: int) -> list[str]:
        end, found = start + width * count, len(self.text.rstrip())
        if found != end:
            raise InputError(f"{self.place}: {found} characters where {end} are due. {CUT_OFF}")
        return [self.text[at : at + width] for at in range(start, end, width)]

    def numbers(self, count: int, start: int = 0) -> list[float]:
        return [read_number(field, self.place) for field in self.fields(start, 10, count)]

    def counts(self, count: int, start: int = 0) -> list[int]:
        return [read_count(field, self.place) for field in self.fields(start, 5, count)]


def read(source: Source) -> list[ItemRow]:
    numbered = numbered_lines(source.text)
    start = next((at for at, (_, text) in enumerate(numbered) if TEST_LINE.match(text)), None)
    if start is None:
        raise InputError(
            f"{source.label} has no line with the numbers of blocks and items below its titles. "
            "Give the .PAR file as PARSCALE saved it, or correct `format`."
        )

    def lines_then_fault() -> Iterator[_Line]:
        for row, text in numbered[start:]:
            yield _Line(row, text, f"{source.label}, row {row}")
        raise InputError(
            f"{source.label}, row {row}: the file ends before its last item. {CUT_OFF}"
        )

    lines = lines_then_fault()
    sizes = _block_sizes(lines)
    last = next(lines)  # the group's name
    item_rows = []
    for size in sizes:
        *items, offsets, last = (next(lines) for _ in range(size + 2))
        for line in items:
            with source.problems.gather():
                item_rows.append(_item(line, offsets, last, source))
        if len(items[0].text.rstrip()) < _ITEM_NUMBERS_START or "." in items[0].text[8:13]:
            # A line is lost, so every later block would be reported as well.
            return item_rows
    if beyond := [row for row, _ in numbered if row > last.row]:
        place = f"{source.label}, row {beyond[0]}"
        raise unsupported(place, "a PARSCALE file with a second group or subtest")
    return item_rows


def _block_sizes(lines: Iterator[_Line]) -> list[int]:
    test = next(lines)
    blocks, items, code, _, _ = test.counts(5, start=8)
    if code != _GRADED_WITH_LOCATION:
        kind = "partial credit" if code >= 5 else "graded"
        raise unsupported(test.place, f"a PARSCALE {kind} model of code {code}, rather than 3,")
    sizes: list[int] = []
    while len(sizes) < blocks:
        sizes += next(lines).counts(min(30, blocks - len(sizes)))
    if sum(sizes) != items or 0 in sizes:
        raise InputError(
            f"{test.place}: {items} items in {blocks} blocks are announced, but the counts "
            f"below give {sum(sizes)} in {sum(map(bool, sizes))}. {CUT_OFF}"
        )
    return sizes


def _item(line: _Line, offsets: _Line, errors: _Line, source: Source) -> ItemRow:
    a, se_a, location, se_location, c, se_c = line.numbers(6, _ITEM_NUMBERS_START)
    label, categories = line.text[13:17].strip(), read_count(line.text[8:13], line.place)
    values = {"a": a, "se_a": se_a} if se_a > 0 else {"a": a}
    # The last category's entry is padding.
    steps = list(zip(offsets.numbers(categories), errors.numbers(categories), strict=True))[:-1]
    for k, (offset, se_offset) in enumerate(steps, 1):
        name = "b" if categories == 2 else f"b{k}"
        values[name] = location - offset
        # The file has no covariances, so the two errors are taken as independent.
        if error := math.hypot(se_location, se_offset):
            values[f"se_{name}"] = error
    if c:
        values |= {"c": c, "se_c": se_c} if se_c > 0 else {"c": c}
    slope = a * (source.assumed_D or 1)
    if categories > 2:
        model = "grm"
    elif c:
        model = "3pl"
    else:
        model = source.narrowed(label, "2pl", slope)
    return ItemRow(label, line.row, model, values, D=None)
