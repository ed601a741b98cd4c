"""One form's response files as a row per student, whatever their layout. Nothing is scored yet."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from equate_lib.arrays import Integers, Mask
from equate_lib.errors import InputError, listing
from equate_lib.readers.table import Table, is_blank

MAX_STUDENTS = 5_000_000
MAX_ITEMS = 2_000
MAX_POOL = 5_000
MAX_RESPONSES = 2_000_000_000

# A cell's origin is its file's number times this, plus its row; 0 where no file has the cell.
ROWS_PER_FILE = 2**32


@dataclass(frozen=True)
class Cells:
    """A column as the labels that occur and each student's index into them.

    On an adaptive form an item has cells only for `persons`, who were given it.
    """

    name: str
    labels: Sequence[str]
    codes: Integers
    origins: Integers
    persons: Integers | None = None

    @classmethod
    def of(
        cls,
        name: str,
        labels: Sequence[str],
        codes: Integers,
        origins: Integers,
        persons: Integers | None = None,
    ) -> "Cells":
        """Leaves out the labels that do not occur."""
        used = np.bincount(codes, minlength=len(labels)) > 0
        renumber = (used.cumsum() - 1).astype(np.min_scalar_type(used.sum()))
        occurring = [labels[k] for k in np.flatnonzero(used).tolist()]
        return cls(name, occurring, renumber[codes], origins, persons)

    @classmethod
    def of_nobody(cls, name: str) -> "Cells":
        return cls(name, [], np.empty(0, np.uint8), np.empty(0, int), np.empty(0, np.int32))

    def without_blanks(self) -> "Cells":
        """Of a full column: the cells of those who have something in it."""
        persons = np.flatnonzero(self.where([not is_blank(label) for label in self.labels]))
        return Cells.of(self.name, self.labels, self.codes[persons], self.origins[persons], persons)

    def in_full(self, students: int) -> "Cells":
        """Of a sparse column: with a blank for each of the other students."""
        rows = np.full(students, -1)
        rows[self.persons] = np.arange(len(self.codes))
        return self.take(rows)

    def take(self, persons: Integers) -> "Cells":
        """Person -1 gets a blank."""
        codes = np.append(self.codes, len(self.labels))[persons]
        return Cells.of(self.name, [*self.labels, ""], codes, np.append(self.origins, 0)[persons])

    @classmethod
    def from_column(cls, table: Table, name: str, origins: Integers) -> "Cells":
        return cls(name, *table.distinct(name), origins)

    @cached_property
    def sizes(self) -> Integers:
        """(label,): how many cells have each."""
        sizes = np.zeros(len(self.labels), int)
        # A part at a time, since bincount makes a wide copy of what it counts.
        for start in range(0, len(self.codes), 2**20):
            sizes += np.bincount(self.codes[start : start + 2**20], minlength=len(sizes))
        return sizes

    @cached_property
    def counts(self) -> Counter[str]:
        """How many students have each label."""
        counts = Counter[str]()
        for label, size in zip(self.labels, self.sizes.tolist(), strict=True):
            counts[label] += size
        return counts

    def where(self, chosen: Sequence[bool]) -> Mask:
        """(person,): whose label is chosen."""
        return np.array(chosen, bool)[self.codes]


@dataclass(frozen=True)
class ResponseFile:
    """`items` and `others` are columns; `unread` names those that play no part."""

    files: tuple[str, ...]
    ids: pa.Array
    origins: Integers
    items: dict[str, Cells]  # by folded name, as are the others
    others: dict[str, Cells]
    unread: Mapping[str, str] = field(default_factory=dict)  # with their spelling

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def label(self) -> str:
        return listing(self.files, 3)

    def place(self, persons: Mask, cells: Cells | None = None) -> str:
        """The file, column and first rows of these persons, never their ids."""
        origins = np.sort((self.origins if cells is None else cells.origins)[persons])
        origins = origins[origins > 0] if origins.any() else self.origins[persons]
        file = origins[0] // ROWS_PER_FILE
        rows = origins[origins // ROWS_PER_FILE == file][:4] % ROWS_PER_FILE
        more = f" and {len(origins) - len(rows):,} more" if len(origins) > len(rows) else ""
        column = f", column {cells.name}" if cells else ""
        word = "rows" if len(origins) > 1 else "row"
        return f"{self.files[file]}{column}, {word} {listing(rows)}{more}"

    def take(self, persons: Integers) -> "ResponseFile":
        return replace(
            self,
            ids=self.ids.take(persons),
            origins=self.origins[persons],
            items={key: cells.take(persons) for key, cells in self.items.items()},
            others={key: cells.take(persons) for key, cells in self.others.items()},
        )


def number_ids(ids: pa.Array) -> Integers:
    """A number for each id, in order of first appearance, whatever its letter case."""
    as_written = ids.dictionary_encode()
    of_spelling = pc.utf8_upper(as_written.dictionary).dictionary_encode().indices
    numbers: Integers = of_spelling.take(as_written.indices).to_numpy()
    return numbers


def first_rows(numbers: Integers) -> Integers:
    """The first position of each of the numbers that `number_ids` gave."""
    highest = np.maximum.accumulate(numbers)
    return np.searchsorted(highest, np.arange(numbers.max(initial=-1) + 1, dtype=numbers.dtype))


def stack(response_files: Sequence[ResponseFile]) -> ResponseFile:
    """One below another. A column that a file lacks is blank for its students."""
    origins = np.concatenate([responses.origins for responses in response_files])
    return ResponseFile(
        response_files[0].files,
        pa.concat_arrays([responses.ids.cast(pa.large_string()) for responses in response_files]),
        origins,
        _stack_columns(response_files, [file.items for file in response_files], origins),
        _stack_columns(response_files, [file.others for file in response_files], origins),
        {key: name for responses in response_files for key, name in responses.unread.items()},
    )


def _stack_columns(
    response_files: Sequence[ResponseFile], by_file: list[dict[str, Cells]], origins: Integers
) -> dict[str, Cells]:
    stacked = {}
    for key in dict.fromkeys(key for columns in by_file for key in columns):
        label_numbers: dict[str, int] = {}
        first = next(columns[key] for columns in by_file if key in columns)
        is_sparse, before = first.persons is not None, 0
        codes, cell_origins, persons = [], [], []
        for responses, columns in zip(response_files, by_file, strict=True):
            cells = columns.get(key)
            if cells is None and is_sparse:
                cells = Cells.of_nobody(key)
            elif cells is None:
                cells = Cells(key, [""], np.zeros(len(responses), np.uint8), responses.origins)
            if cells.persons is not None:
                persons.append(cells.persons + before)
            before += len(responses)
            numbers = [label_numbers.setdefault(x, len(label_numbers)) for x in cells.labels]
            codes.append(np.array(numbers, np.min_scalar_type(len(label_numbers)))[cells.codes])
            cell_origins.append(cells.origins)
        # In wide files a cell's origin is its student's, and one array serves every column.
        is_wide = all(
            x is file.origins for x, file in zip(cell_origins, response_files, strict=True)
        )
        stacked[key] = Cells(
            first.name,
            list(label_numbers),
            np.concatenate(codes),
            origins if is_wide else np.concatenate(cell_origins),
            np.concatenate(persons) if is_sparse else None,
        )
    return stacked


def require_size(students: int, items: int, label: str, *, adaptive: bool = False) -> None:
    if adaptive and (students > MAX_STUDENTS or items > MAX_POOL):
        raise InputError(
            f"{label} has {students:,} students and {items:,} items. The limits for an adaptive "
            f"form are {MAX_STUDENTS:,} students and {MAX_POOL:,} items. Split the form."
        )
    if adaptive:
        return
    if students > MAX_STUDENTS or items > MAX_ITEMS or students * items > MAX_RESPONSES:
        raise InputError(
            f"{label} has {students:,} students and {items:,} items. The limits for a form are "
            f"{MAX_STUDENTS:,} students, {MAX_ITEMS:,} items and {MAX_RESPONSES:,} for their "
            "product. Split the form."
        )
