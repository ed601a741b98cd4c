"""The covariance of each anchor's two sets of parameters, and of a link found from them all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from equate_lib.arrays import Array
from equate_lib.models.estimates import Estimates
from equate_lib.models.tables import unit_errors
from equate_lib.scales import Population
from equate_lib.uncertainty import PRIOR


@dataclass(frozen=True)
class PairedErrors:
    """Gives (item, entry, entry) covariances of an item's base values, its new ones, A and B.

    Each side's values are padded as `Layout.padded` pads them. The arguments `by_base` and `by_new`
    are the (2, value) derivatives of the link.
    """

    base: Estimates
    new: Estimates

    @classmethod
    def of(cls, base: Estimates, new: Estimates) -> "PairedErrors":
        # An anchor's true c may be what drifted, so the prior's pull is not taken to cancel.
        apart = {name: f"new {name}" for name in new.errors.sources if name.startswith(PRIOR)}
        return cls(base, replace(new, errors=new.errors.renamed(apart)))

    def stated(self, by_base: Array, by_new: Array) -> Array:
        """From the errors that the two sides have."""
        link = by_base @ self.base.errors + by_new @ self.new.errors
        with_link = self._by_item(*(x.errors.covariance_with(link) for x in (self.base, self.new)))
        return _bordered(self._within_items, with_link, link.covariance())

    def of_one_student(
        self, by_base: Array, by_new: Array, on_base: Population, on_new: Population
    ) -> Array:
        """From calibrating each side that has no errors on one student of its population."""
        base, new = _of_one_student(self.base, on_base), _of_one_student(self.new, on_new)
        between = np.zeros((*base.shape[:2], new.shape[2]))
        within = np.block([[base, between], [between.mT, new]])
        by_item = self._by_item(by_base.T, by_new.T)
        with_link = within @ by_item
        return _bordered(within, with_link, (by_item.mT @ with_link).sum(axis=0))

    @cached_property
    def _within_items(self) -> Array:
        """No link changes these, so they serve every round of the drift rule."""
        between = self.base.item_covariances(self.new)
        base, new = self.base.item_covariances(), self.new.item_covariances()
        return np.block([[base, between], [between.mT, new]])

    def _by_item(self, of_base: Array, of_new: Array) -> Array:
        """From each side's (value, 2) to (item, value of either side, 2)."""
        return np.hstack(
            [self.base.items.layout.padded(of_base), self.new.items.layout.padded(of_new)]
        )


def _bordered(within: Array, with_link: Array, of_link: Array) -> Array:
    return np.block([[within, with_link], [with_link.mT, np.tile(of_link, (len(within), 1, 1))]])


def _of_one_student(side: Estimates, population: Population) -> Array:
    """(item, parameter, parameter); zero for a side with errors of its own."""
    layout = side.items.layout
    count = layout.padded_index.shape[1]
    covariances = np.zeros((len(side.items), count, count))
    if not side.errors.known:
        for block, root in zip(layout.blocks, unit_errors(side.items, population), strict=True):
            covariances[block.rows, : root.shape[1], : root.shape[1]] = root @ root.mT
    return covariances
