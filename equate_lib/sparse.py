"""An (item, person) table that holds only the cells which exist, as an adaptive test needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Integers

# Who has a cell in an item's column, each of them once, and the cells.
Column = tuple[Integers, Integers]


@dataclass(frozen=True)
class SparseColumns:
    """The items' columns, end to end."""

    starts: Integers  # (item + 1,)
    persons: Integers  # (cell,)
    values: Integers  # (cell,)
    n_persons: int

    @classmethod
    def of(cls, columns: Sequence[Column], n_persons: int) -> "SparseColumns":
        starts = np.cumsum([0, *(len(values) for _, values in columns)])
        persons = np.concatenate([np.empty(0, np.int32), *(x for x, _ in columns)], dtype=np.int32)
        values = np.concatenate([np.empty(0, np.int8), *(x for _, x in columns)], dtype=np.int8)
        return cls(starts, persons, values, n_persons)

    @classmethod
    def from_dense(cls, table: Integers, absent: int) -> "SparseColumns":
        persons = [np.flatnonzero(column != absent) for column in table]
        columns = [(own, column[own]) for own, column in zip(persons, table, strict=True)]
        return cls.of(columns, table.shape[1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> Column:
        span = slice(self.starts[row], self.starts[row + 1])
        return self.persons[span], self.values[span]

    def __iter__(self) -> Iterator[Column]:
        return map(self.__getitem__, range(len(self)))

    @property
    def sizes(self) -> Integers:
        """(item,): how many cells each has."""
        return np.diff(self.starts)

    def take(self, persons: Integers) -> "SparseColumns":
        """Of these persons, who are distinct, numbered anew in their order."""
        numbers = np.full(self.n_persons, -1, np.int32)
        numbers[persons] = np.arange(len(persons))
        columns = []
        for own, values in self:
            renumbered = numbers.take(own)
            columns.append((renumbered[kept := renumbered >= 0], values[kept]))
        return SparseColumns.of(columns, len(persons))

    def dense(self, absent: int) -> Integers:
        table = np.full((len(self), self.n_persons), absent, np.int8)
        for column, (persons, values) in zip(table, self, strict=True):
            column[persons] = values
        return table
