"""Linking constants with what is known of their errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.models.estimates import Estimates
from equate_lib.scales import Link
from equate_lib.uncertainty import Uncertainty


@dataclass(frozen=True)
class Constants:
    """What a method makes of two separate calibrations."""

    link: Link
    # Gives the (2, value) derivatives of A and B in the anchors' base values and their new ones.
    derivatives: Callable[[], tuple[Array, Array]]
    # Gives (subset, 2) A and B for (subset, anchor) masks; NaN where that takes a link of its own.
    of_subsets: Callable[[Mask], Array]
    loss: float = np.nan  # F at its minimum, for the curve methods


@dataclass(frozen=True)
class LinkEstimate:
    link: Link
    errors: Uncertainty  # of (A, B)
    loss: float = np.nan  # F at its minimum, for the curve methods

    @classmethod
    def exact(cls, link: Link) -> "LinkEstimate":
        return cls(link, Uncertainty.unknown(2))

    def then(self, outer: "LinkEstimate") -> "LinkEstimate":
        """This link followed by `outer`, as along a chain of forms."""
        by_outer = np.array([[self.link.slope, 0], [self.link.intercept, 1]])
        errors = outer.link.slope * np.eye(2) @ self.errors + by_outer @ outer.errors
        return LinkEstimate(self.link.then(outer.link), errors, self.loss)

    def apply(self, estimates: Estimates) -> Estimates:
        """The parameters on the linked scale, with the link's error carried into theirs."""
        by_values, by_link = estimates.items.rescale_derivatives(self.link)
        errors = by_values @ estimates.errors + by_link @ self.errors
        return Estimates(estimates.items.rescale(self.link), errors)
