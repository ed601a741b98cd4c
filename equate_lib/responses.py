"""Responses as the estimators take them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Integers, Mask

MISSING = -1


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

    def patterns(self) -> Integers:
        """A number for each person, from 0, shared by those who have the same items missing."""
        pattern = np.zeros(len(self), np.int64)
        used = 1
        for item in np.flatnonzero(self.categories.min(axis=0, initial=0) == MISSING):
            if used >= 2**62:
                pattern, used = np.unique(pattern, return_inverse=True)[1], len(self)
            pattern, used = 2 * pattern + (self.categories[:, item] == MISSING), 2 * used
        return pattern if used == 1 else np.unique(pattern, return_inverse=True)[1]

    def by_pattern(self, fewest: int) -> tuple[list[Integers], Integers]:
        """The persons of each pattern that at least `fewest` share, and everyone else."""
        pattern = self.patterns()
        sizes = np.bincount(pattern)
        common: list[Integers] = [
            np.flatnonzero(pattern == p) for p in np.flatnonzero(sizes >= fewest)
        ]
        return common, np.flatnonzero(sizes[pattern] < fewest)
