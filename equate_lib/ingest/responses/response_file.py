"""One form's response files as a row per student, whatever their layout. Nothing is scored yet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from equate_lib.arrays import Integers, Mask
from equate_lib.errors import listing

# A cell's origin is its file's number times this, plus its row; 0 where no file has the cell.
FILE = 2**32


@dataclass(frozen=True)
class Cells:
    """A column as the labels that occur and each student's index into them."""

    name: str
    labels: Sequence[str]
    codes: Integers
    origins: Integers

    @classmethod
    def of(cls, name: str, labels: Sequence[str], codes: Integers, origins: Integers) -> "Cells":
        """Leaves out the labels that do not occur."""
        used = np.bincount(codes, minlength=len(labels)) > 0
        renumber = (used.cumsum() - 1).astype(np.min_scalar_type(used.sum()))
        return cls(
            name, [labels[k] for k in np.flatnonzero(used).tolist()], renumber[codes], origins
        )

    def take(self, persons: Integers) -> "Cells":
        """Person -1 gets a blank."""
        codes = np.append(self.codes, len(self.labels))[persons]
        return Cells.of(self.name, [*self.labels, ""], codes, np.append(self.origins, 0)[persons])

    def where(self, chosen: Sequence[bool]) -> Mask:
        """(person,): whose label is chosen."""
        return np.array(chosen, bool)[self.codes]


@dataclass(frozen=True)
class ResponseFile:
    files: tuple[str, ...]
    ids: pa.Array
    origins: Integers
    items: dict[str, Cells]  # by folded name, as are the others
    others: dict[str, Cells]
    unread: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def label(self) -> str:
        return listing(self.files, 3)

    def place(self, persons: Mask, cells: Cells | None = None) -> str:
        """The file, column and first rows of these persons, never their ids."""
        origins = np.sort((self.origins if cells is None else cells.origins)[persons])
        origins = origins[origins > 0] if origins.any() else self.origins[persons]
        file = origins[0] // FILE
        rows = origins[origins // FILE == file][:4] % FILE
        more = f" and {len(origins) - len(rows):,} more" if len(origins) > len(rows) else ""
        column = f", column {cells.name}" if cells else ""
        return f"{self.files[file]}{column}, row{'s' * (len(origins) > 1)} {listing(rows)}{more}"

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
    numbers: Integers = pc.utf8_upper(ids).dictionary_encode().indices.to_numpy()
    return numbers


def first_rows(numbers: Integers) -> Integers:
    """The first position of each of the numbers that `number_ids` gave."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def stack(sheets: Sequence[ResponseFile]) -> ResponseFile:
    """One below another. A column that a file lacks is blank for its students."""

    def stacked(columns: list[dict[str, Cells]]) -> dict[str, Cells]:
        result = {}
        for key in dict.fromkeys(key for each in columns for key in each):
            labels: dict[str, int] = {}
            codes, origins = [], []
            for sheet, each in zip(sheets, columns, strict=True):
                cells = each.get(key) or Cells(
                    key, [""], np.zeros(len(sheet), np.uint8), sheet.origins
                )
                numbers = [labels.setdefault(label, len(labels)) for label in cells.labels]
                codes.append(np.array(numbers, np.min_scalar_type(len(labels)))[cells.codes])
                origins.append(cells.origins)
            own_rows = all(x is sheet.origins for x, sheet in zip(origins, sheets, strict=True))
            name = next(each[key].name for each in columns if key in each)
            result[key] = Cells(
                name,
                list(labels),
                np.concatenate(codes),
                rows if own_rows else np.concatenate(origins),
            )
        return result

    rows = np.concatenate([sheet.origins for sheet in sheets])
    return ResponseFile(
        sheets[0].files,
        pa.concat_arrays([sheet.ids.cast(pa.large_string()) for sheet in sheets]),
        rows,
        stacked([sheet.items for sheet in sheets]),
        stacked([sheet.others for sheet in sheets]),
        frozenset().union(*(sheet.unread for sheet in sheets)),
    )
