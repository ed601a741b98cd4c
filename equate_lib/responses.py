"""Responses as the estimators take them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equate_lib.arrays import Integers, Mask
from equate_lib.sparse import SparseColumns

MISSING = -1
BITS = (128 >> np.arange(8, dtype=np.uint8))[:, None]


@dataclass(frozen=True)
class Responses:
    """The category that each person gave on each item, from 0, or MISSING."""

    items: tuple[str, ...]
    categories: Integers  # (person, item); fastest when each item's column is contiguous

    def __len__(self) -> int:
        return len(self.categories)

    def select(self, items: Sequence[str]) -> "Responses":
        column = {item: number for number, item in enumerate(self.items)}
        return Responses(tuple(items), self.categories.T[[column[item] for item in items]].T)

    def take(self, persons: Integers | Mask) -> "Responses":
        persons = np.flatnonzero(persons) if persons.dtype == bool else persons
        return Responses(self.items, self.categories.T.take(persons, axis=1).T)

    def counts_by_item(self) -> Integers:
        return np.array([np.count_nonzero(x != MISSING) for x in self.categories.T], int)

    def counts_by_person(self) -> Integers:
        counts: Integers = (self.categories != MISSING).sum(axis=1, dtype=np.int16)
        return counts

    def sparse(self) -> "SparseResponses":
        return SparseResponses(self.items, SparseColumns.from_dense(self.categories.T, MISSING))

    def dense(self) -> "Responses":
        return self

    def patterns(self) -> Integers:
        """A number for each person, from 0, shared by those who have the same items missing."""
        incomplete = np.flatnonzero(self.categories.min(axis=0, initial=0) == MISSING)
        if not len(incomplete):
            return np.zeros(len(self), np.int64)
        # A bit for each item, the first item's highest, in words of 64.
        words = np.zeros((-(-len(incomplete) // 64), len(self), 8), np.uint8)
        for byte, start in enumerate(range(0, len(incomplete), 8)):
            bits = self.categories.T[incomplete[start : start + 8]] == MISSING
            words[byte // 8, :, byte % 8] = (bits * BITS[: len(bits)]).sum(axis=0, dtype=np.uint8)
        keys = words.view(">u8")[..., 0].astype(np.uint64)
        order = np.lexsort(keys[::-1])
        pattern = np.zeros(len(self), np.int64)
        pattern[order[1:]] = np.diff(keys[:, order]).any(axis=0).cumsum()
        return pattern

    def by_pattern(self, fewest: int) -> tuple[list[Integers], Integers]:
        """The persons of each pattern that at least `fewest` share, and everyone else."""
        pattern = self.patterns()
        sizes = np.bincount(pattern)
        common: list[Integers] = [
            np.flatnonzero(pattern == p) for p in np.flatnonzero(sizes >= fewest)
        ]
        return common, np.flatnonzero(sizes[pattern] < fewest)


@dataclass(frozen=True)
class SparseResponses:
    """The same, where each person met a few items of a pool. No cell is MISSING."""

    items: tuple[str, ...]
    columns: SparseColumns

    def __len__(self) -> int:
        return self.columns.n_persons

    def select(self, items: Sequence[str]) -> "SparseResponses":
        if tuple(items) == self.items:
            return self
        row = {item: number for number, item in enumerate(self.items)}
        columns = [self.columns[row[item]] for item in items]
        return SparseResponses(tuple(items), SparseColumns.of(columns, len(self)))

    def take(self, persons: Integers | Mask) -> "SparseResponses":
        return SparseResponses(self.items, self.columns.take(np.arange(len(self))[persons]))

    def counts_by_item(self) -> Integers:
        return self.columns.sizes

    def counts_by_person(self) -> Integers:
        return self._counts_by_person

    @cached_property
    def _counts_by_person(self) -> Integers:
        counts = np.zeros(len(self), np.int16)
        np.add.at(counts, self.columns.persons, np.int16(1))
        return counts

    def sparse(self) -> "SparseResponses":
        return self

    def dense(self) -> Responses:
        """It takes a byte for every person and item, so it suits a few persons or a few items."""
        return Responses(self.items, self.columns.dense(MISSING).T)


AnyResponses = Responses | SparseResponses
