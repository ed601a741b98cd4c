"""Item parameters together with their errors."""

from collections.abc import Sequence
from dataclasses import dataclass

from equate_lib.arrays import Array
from equate_lib.models.items import ItemSet
from equate_lib.uncertainty import Uncertainty


@dataclass(frozen=True)
class Estimates:
    """Item parameters with their errors."""

    items: ItemSet
    errors: Uncertainty

    @classmethod
    def exact(cls, items: ItemSet) -> "Estimates":
        return cls(items, Uncertainty.unknown(len(items.values)))

    def select(self, ids: Sequence[str]) -> "Estimates":
        if tuple(ids) == self.items.ids and self.errors.size == len(self.items.values):
            return self
        return Estimates(self.items.select(ids), self.errors[self.items.layout.index(ids)])

    def item_covariances(self, other: "Estimates | None" = None) -> Array:
        """(item, parameter, parameter): of each item's values with themselves, or with `other`'s.

        `other` has the same items in the same order. Past an item's last parameter are zeros.
        """
        other = other or self
        ours, theirs = self.items.layout.padded_index, other.items.layout.padded_index
        covariances = self.errors.block_covariances(ours, other.errors, theirs)
        result: Array = covariances * ((ours >= 0)[:, :, None] & (theirs >= 0)[:, None])
        return result

    def extended(self, other: "Estimates") -> "Estimates":
        """These items, and then those that only `other` has."""
        more = other.select([id for id in other.items.ids if id not in self.items])
        if not len(more.items):
            return self
        items = ItemSet.of(x.items[id] for x in (self, more) for id in x.items.ids)
        size, own = len(items.values), len(self.items.values)
        errors = self.errors.scatter(slice(own), size) + more.errors.scatter(slice(own, size), size)
        return Estimates(items, errors)
