"""Mean-mean and mean-sigma: the link that matches moments of the anchors' parameters.

Each anchor has one slope a, and each of its steps or thresholds counts as one difficulty b.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array, Mask, ratio
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.estimate import Constants
from equate_lib.models.items import Item, ItemSet
from equate_lib.scales import Link


@dataclass(frozen=True)
class Moments:
    """On the logistic metric: of each subset of the anchors, or derivatives in each value."""

    mean_a: Array
    mean_b: Array
    sd_b: Array


def mean_mean(anchors: Anchors, criterion: Criterion, start: Link | None = None) -> Constants:
    """A = mean(a_new) / mean(a_base), and B = mean(b_base) - A mean(b_new). Briggs, 16.5.1."""

    def slope(base: Moments, new: Moments) -> Array:
        return np.where(base.mean_a * new.mean_a > 0, ratio(new.mean_a, base.mean_a), np.nan)

    def dlog_slope(base: Moments, new: Moments, d_base: Moments, d_new: Moments) -> list[Array]:
        return [-d_base.mean_a / base.mean_a, d_new.mean_a / new.mean_a]

    why_not = "the anchors' mean slope is not positive"
    return _match_moments(anchors, criterion, slope, dlog_slope, why_not)


def mean_sigma(anchors: Anchors, criterion: Criterion, start: Link | None = None) -> Constants:
    """A = SD(b_base) / SD(b_new), and B = mean(b_base) - A mean(b_new). Briggs, 16.5.2."""

    def slope(base: Moments, new: Moments) -> Array:
        return np.where(np.minimum(base.sd_b, new.sd_b) < 1e-9, np.nan, ratio(base.sd_b, new.sd_b))

    def dlog_slope(base: Moments, new: Moments, d_base: Moments, d_new: Moments) -> list[Array]:
        return [d_base.sd_b / base.sd_b, -d_new.sd_b / new.sd_b]

    why_not = "it needs anchors of at least two different difficulties"
    return _match_moments(anchors, criterion, slope, dlog_slope, why_not)


def require_difficulties(anchors: Sequence[Item]) -> None:
    if not all(item.model.ordered for item in anchors):
        raise NotApplicable("nominal anchors have no difficulties to average")


def _match_moments(
    anchors: Anchors,
    criterion: Criterion,
    slope: Callable[[Moments, Moments], Array],
    dlog_slope: Callable[[Moments, Moments, Moments, Moments], list[Array]],
    why_not: str,
) -> Constants:
    """A by `slope`, unless it is known, and B = mean(b_base) - A mean(b_new).

    `dlog_slope` gives the derivatives of log A in the base values and in the new.
    """
    sides = TabledAnchors.of(anchors.base), TabledAnchors.of(anchors.new)

    def of_subsets(subsets: Mask) -> Array:
        base, new = (side.moments(subsets) for side in sides)
        known = anchors.known_slopes(criterion.hold_slope, subsets)
        A = np.where(np.isnan(known), slope(base, new), known)
        return np.column_stack([A, base.mean_b - A * new.mean_b])

    A, B = of_subsets(anchors.whole)[0].tolist()
    if np.isnan(A):
        raise NotApplicable(why_not)

    def derivatives() -> tuple[Array, Array]:
        base, new = (side.moments(anchors.whole) for side in sides)
        d_base, d_new = (side.moment_derivatives() for side in sides)
        A_by_base, A_by_new = np.zeros_like(d_base.mean_b), np.zeros_like(d_new.mean_b)
        if anchors.known_slope(criterion.hold_slope) is None:
            A_by_base, A_by_new = (A * dlog for dlog in dlog_slope(base, new, d_base, d_new))
        return (
            np.stack([A_by_base, d_base.mean_b - new.mean_b * A_by_base]),
            np.stack([A_by_new, -A * d_new.mean_b - new.mean_b * A_by_new]),
        )

    return Constants(Link(A, B), derivatives, of_subsets)


@dataclass(frozen=True)
class TabledAnchors:
    """One side's parameters as a table has them, each in the place of one of the items' values."""

    items: ItemSet
    parameters: Array
    is_a: Mask
    is_b: Mask

    @classmethod
    def of(cls, items: ItemSet) -> "TabledAnchors":
        require_difficulties(items.items)
        parameters, letter = np.empty(len(items.values)), np.empty(len(items.values), "U1")
        for block in items.layout.blocks:
            parameters[block.index] = block.model.to_table(items.values[block.index], 1)
            letter[block.index] = [name[0] for name in block.model.columns(block.categories)]
        return cls(items, parameters, letter == "a", letter == "b")

    def moments(self, subsets: Mask) -> Moments:
        """For each row of the (subset, anchor) mask."""
        owner = self.items.layout.owner
        a, a_kept = self.parameters[self.is_a], subsets[:, owner[self.is_a]]
        b, b_kept = self.parameters[self.is_b], subsets[:, owner[self.is_b]]
        a, b = np.broadcast_to(a, a_kept.shape), np.broadcast_to(b, b_kept.shape)
        return Moments(a.mean(1, where=a_kept), b.mean(1, where=b_kept), b.std(1, where=b_kept))

    def moment_derivatives(self) -> Moments:
        """Of the moments of all the anchors."""
        by_values = self.items.derivatives(lambda model, params: model.to_table(params, 1))
        b = self.parameters[self.is_b]
        z = np.where(self.is_b, self.parameters - b.mean(), 0) / (b.std() or 1)
        by_parameters = np.stack([self.is_a / self.is_a.sum(), self.is_b / len(b), z / len(b)])
        return Moments(*(by_parameters @ by_values))
