"""The one entrance for a user's tables: any container in, columns of text out.

It knows nothing of items or scores. Messages give row numbers and never the cells of a row, which
could be a student's record.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from equate_lib.arrays import Integers, Mask
from equate_lib.errors import InputError, Problems, listing
from equate_lib.readers import limits
from equate_lib.readers.cells import fold, is_blank, number
from equate_lib.readers.columns import Column, blanks, characters, encode, lengths, take, trimmed
from equate_lib.readers.datasets import read_parquet, read_spss_or_sas
from equate_lib.readers.delimited import read_delimited
from equate_lib.readers.fixed_width import read_positions
from equate_lib.readers.header import Grid, matches, no_header, no_rows

__all__ = ["Table", "fold", "is_blank", "number", "read_fixed_width", "read_table"]

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


@dataclass(frozen=True, eq=False)
class Table:
    """At least one row of text under distinct headers. An unnamed first column is named ""."""

    label: str
    names: tuple[str, ...]
    _columns: tuple[Column, ...] = field(repr=False)  # untrimmed
    row_numbers: Integers = field(repr=False)
    _unusable: Mapping[str, str] = field(default_factory=dict)  # by folded header, the reason

    def __len__(self) -> int:
        return len(self.row_numbers)

    def row_number(self, index: int) -> int:
        """The row as a spreadsheet shows it, counting titles and empty rows."""
        return int(self.row_numbers[index])

    def find(self, name: str) -> str | None:
        """The header that equals the name apart from case and spacing."""
        position = self._positions.get(fold(name))
        return None if position is None else self.names[position]

    def text(self, name: str) -> pa.Array:
        """The trimmed cells of a column, with "" for an empty one."""
        return trimmed(self._columns[self._position(name)])

    def distinct(self, name: str) -> tuple[list[str], Integers]:
        """The trimmed labels that occur, and each row's index into them.

        Labels may repeat after trimming. The indices are read-only and may be as narrow as uint8.
        """
        return encode(self._columns[self._position(name)])

    def records(self) -> list[dict[str, str]]:
        """The rows of a small table as trimmed text, keyed by folded header."""
        columns = [self.text(name).to_pylist() for name in self.names]
        return [dict(zip(self._positions, row, strict=True)) for row in zip(*columns, strict=True)]

    def split(self, name: str, into: Sequence[str]) -> "Table":
        """Replace a column of response strings by one column for each character.

        A space is a blank response, and an empty cell is blank throughout.
        """
        at = self._position(name)
        strings = self._columns[at]
        names = (*self.names[:at], *(each.strip() for each in into), *self.names[at + 1 :])
        limits.require_shape(len(self), len(names), self.label)
        problems = _repeated_headers(names, range(1, len(names) + 1), self.label)
        sizes, filled = lengths(strings), lengths(pc.utf8_rtrim_whitespace(strings))

        def report(wrong: Mask, found: Integers, remedy: str) -> None:
            if wrong.any():
                problems.add(
                    f"{self.label}, column {self.names[at]}, row "
                    f"{listing(self.row_numbers[wrong])}: the string has length "
                    f"{listing(np.unique(found[wrong]))} where {len(into)} is expected. {remedy}"
                )

        report(filled > len(into), filled, "Check the list of items against the file's layout.")
        report((filled > 0) & (sizes < len(into)), sizes, "Give every blank a space or a code.")
        problems.raise_any()
        columns = (*self._columns[:at], *characters(strings, len(into)), *self._columns[at + 1 :])
        return replace(self, names=names, _columns=columns)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {fold(name): position for position, name in enumerate(self.names)}

    def _position(self, name: str) -> int:
        if fold(name) not in self._positions:
            raise InputError(
                f"{self.label} has no column {name}. Add it, or correct the name in the config."
            )
        if fold(name) in self._unusable:
            raise InputError(self._unusable[fold(name)])
        return self._positions[fold(name)]


def read_table(
    path: Path,
    *,
    expect: Collection[str] = (),
    label: str | None = None,
    sheet: str | None = None,
    index_as: str = "",
    reheader: Callable[[list[str]], list[str]] = list,
    as_format_2: bool = False,
) -> Table:
    """Read delimited text, gzipped or not, a workbook, Parquet, SPSS or SAS, going by the suffix.

    The header is a row holding one of the names in `expect`: among several, the one that spans the
    table and holds the most. With no names it is the first row that spans the table. `index_as`
    names a Parquet file's unnamed index, if no column has that name. `reheader` can name the
    columns that a layout leaves unnamed, or names alike. `as_format_2` repeats a stored run: hidden
    sheets count, and formats, formulas, special missing values and mixed encodings go unnoticed.
    """
    label = label or path.name
    suffix = path.suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        from equate_lib.readers.workbook import read_workbook

        grid = read_workbook(path, label, expect, sheet, as_format_2=as_format_2)
    elif sheet is not None:
        raise InputError(f"{label} is not a workbook, so it has no sheet {sheet}. Name no sheet.")
    elif suffix == ".parquet":
        grid = read_parquet(path, label, index_as)
    elif suffix in (".sav", ".zsav", ".sas7bdat", ".xpt"):
        grid = read_spss_or_sas(path, label, as_format_2=as_format_2)
    else:
        grid = read_delimited(path, label, expect, as_format_2=as_format_2)
    if expect and not matches(grid.header, expect):
        raise no_header(label, expect)
    return _tidy(replace(grid, header=reheader(grid.header)), label)


def read_fixed_width(
    path: Path,
    columns: Mapping[str, tuple[int, int]],
    *,
    label: str | None = None,
    skip: int = 0,
    as_format_2: bool = False,
) -> Table:
    """Read each column from its first to its last character position, counted from 1."""
    label = label or path.name
    return _tidy(read_positions(path, label, columns, skip, as_format_2=as_format_2), label)


def _tidy(grid: Grid, label: str) -> Table:
    """Drop empty rows and columns, and require a header of its own over each column left."""
    rows = _filled_rows(grid)
    if not len(rows):
        raise no_rows(label)
    names: dict[int, str] = {}
    unnamed = []
    for at, (name, column) in enumerate(zip(grid.header, grid.columns, strict=True)):
        if name.strip():
            names[at] = name.strip()
        elif (filled := np.flatnonzero(~blanks(column))).size:
            if names:
                unnamed.append((at + 1, grid.row_numbers[filled[0]]))
            else:
                names[at] = ""
    problems = _repeated_headers(list(names.values()), [at + 1 for at in names], label)
    for position, row in unnamed:
        problems.add(
            f"{label}, column {position}: there is data, first in row {row}, but no header. "
            "Name the column or remove it."
        )
    problems.raise_any()
    for at in names:
        # One at a time, so that the table is never held twice.
        grid.columns[at] = take(grid.columns[at], rows)
    columns = tuple(grid.columns[at] for at in names)
    unusable = {fold(names[at]): why for at, why in grid.unusable.items() if at in names}
    return Table(label, tuple(names.values()), columns, grid.row_numbers[rows], unusable)


def _filled_rows(grid: Grid) -> Integers:
    everything = empty = np.arange(len(grid.row_numbers), dtype=np.int32)
    for column in grid.columns:
        if len(empty):
            empty = empty[blanks(take(column, empty))]
    return np.delete(everything, empty) if len(empty) else everything


def _repeated_headers(names: Sequence[str], positions: Sequence[int], label: str) -> Problems:
    places = defaultdict(list)
    for name, position in zip(names, positions, strict=True):
        places[fold(name)].append((name, position))
    problems = Problems()
    for same in places.values():
        if len(same) > 1:
            problems.add(
                f"{label}, columns {listing(position for _, position in same)}: the header "
                f"{same[0][0]} is repeated. Give each column a name of its own, "
                "by more than case or spacing."
            )
    return problems
