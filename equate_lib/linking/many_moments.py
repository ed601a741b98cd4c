"""Haberman's and the mean-mean link of many forms, from the common items' a and b.

An item has one a* and one b* for each step on the base scale. On form f, a = A_f a* and
A_f b + B_f = b*, up to error. After Haberman (2009) and Battauz (2017).
"""

from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array
from equate_lib.config.choices import HoldSlope
from equate_lib.errors import listing
from equate_lib.linking.anchors import NotApplicable
from equate_lib.linking.appearances import Appearances, form_effects
from equate_lib.linking.moments import require_difficulties


@dataclass(frozen=True)
class FreeSlopes:
    """log A = known + design @ free. Forms that Rasch items tie together share one free value."""

    known: Array  # (form,): 0 unless a table uses another D
    design: Array  # (form, free)

    @classmethod
    def of(cls, common: Appearances, rule: HoldSlope) -> "FreeSlopes":
        unit = np.array([item.model.slope == "unit" for item in common.items.items])
        if rule == "all_unit":
            unit &= ~np.isin(common.form, common.form[~unit])
        clusters = common.clusters(unit)
        known = np.zeros(len(clusters))
        # The first form of each cluster sets its unit, and the others follow from it.
        followers = np.setdiff1d(np.arange(len(known)), np.unique(clusters, return_index=True)[1])
        if len(followers):
            design = np.eye(len(known))[common.form[unit]][:, followers]
            log_a = np.log(common.items.steepness()[unit])
            known[followers] = np.round(form_effects(design, common.item[unit]) @ log_a, 12)
        free = np.setdiff1d(clusters, clusters[0])
        return cls(known, np.equal.outer(clusters, free).astype(float))

    def slopes(self, free: Array) -> Array:
        slopes: Array = np.exp(self.known + self.design @ free)
        return slopes

    def least_squares(self, common: Appearances, a: Array) -> Array:
        """The free values in log a = log a* + log A, from (appearance,) slopes."""
        effects = form_effects(self.design[common.form], common.item)
        free: Array = effects @ (np.log(a) - self.known[common.form])
        return free


@dataclass(frozen=True)
class ManyConstants:
    """Each form's A and B, with their (form, value) derivatives in the common items' values."""

    slopes: Array
    intercepts: Array
    d_slopes: Array
    d_intercepts: Array


def haberman(common: Appearances, free_slopes: FreeSlopes) -> ManyConstants:
    """Least squares for log a = log a* + log A, and then for A b = b* - B."""
    a = _positive_slopes(common)
    by_a = form_effects(free_slopes.design[common.form], common.item) / a
    return _with_intercepts(common, free_slopes, free_slopes.least_squares(common, a), by_a)


def mean_mean(common: Appearances, free_slopes: FreeSlopes) -> ManyConstants:
    """a* = sum a / sum A over an item's forms, and A = sum a / sum a* over a form's items.

    Newton's method solves the two together. B is then as in Haberman's method.
    """
    a = _positive_slopes(common)
    free = free_slopes.least_squares(common, a)
    for _ in range(100):
        fitted = mean_mean_slopes(common, free_slopes.slopes(free))
        by_a = form_effects(free_slopes.design[common.form], common.item, fitted) / fitted
        step = by_a @ (a - fitted)
        if (np.abs(step) < 1e-12).all():
            return _with_intercepts(common, free_slopes, free, by_a)
        free = free + step
    raise NotApplicable("the forms' mean slopes could not be brought to agree")


def mean_mean_slopes(common: Appearances, slopes: Array) -> Array:
    """(appearance,): A a*, with a* = sum a / sum A over the item's forms."""
    own = slopes[common.form]
    pooled = np.bincount(common.item, common.items.steepness()) / np.bincount(common.item, own)
    fitted: Array = own * pooled[common.item]
    return fitted


def _positive_slopes(common: Appearances) -> Array:
    require_difficulties(common.items.items)
    a = common.items.steepness()
    if (a <= 0).any():
        falling = np.unique(np.array(common.items.ids)[a <= 0])
        raise NotApplicable(f"the slope of {listing(falling)} is not positive on every form")
    return a


def _with_intercepts(
    common: Appearances, free_slopes: FreeSlopes, free: Array, free_by_a: Array
) -> ManyConstants:
    """B by least squares in A b = b* - B. Each step of an item counts as one difficulty."""
    slopes, is_b = free_slopes.slopes(free), common.is_column("b")
    b, form = common.tabled(common.items.values)[is_b], common.form[common.owner][is_b]
    on_form = np.eye(len(slopes))[form]
    effects = np.pad(form_effects(on_form[:, 1:], common.parameter[is_b]), ((1, 0), (0, 0)))

    d_slopes = np.zeros((len(slopes), len(is_b)))
    d_slopes[:, common.is_column("a")] = slopes[:, None] * (free_slopes.design @ free_by_a)
    d_intercepts = -(effects * b) @ on_form @ d_slopes
    d_intercepts[:, is_b] = -effects * slopes[form]
    intercepts = effects @ (-slopes[form] * b)
    return ManyConstants(slopes, intercepts, *map(common.by_values, (d_slopes, d_intercepts)))
