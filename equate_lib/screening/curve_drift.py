"""The default drift statistic: how far an anchor's curves moved, and whether chance could do it.

It uses nothing but curves, so it sees changes in difficulty, slope, guessing, a single step or a
single option alike, in every model.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from equate_lib.arrays import Array, Mask
from equate_lib.calibration.remedies import FEWEST_BEHIND_A_TABLE
from equate_lib.config.choices import HoldSlope
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.curve_loss import CurveLoss
from equate_lib.linking.curves import haebara, haebara_loss
from equate_lib.models.items import ItemSet
from equate_lib.scales import Link, Population, Quadrature
from equate_lib.screening.paired_errors import PairedErrors

NODES = Quadrature.standard_normal(0.35, 3.5)
# The median of a sound anchor's squared gap, as a share of its mean (about 2 degrees of freedom).
MEDIAN_OVER_MEAN = 0.65


@dataclass(frozen=True)
class CurveDrift:
    size: Array  # the shift in ability, in SDs, that would move the curves as far
    p: Array


@dataclass(frozen=True)
class Gaps:
    """New minus base category curves under a link, where the new form's students are."""

    theta: Array  # on the new scale
    weights: Array  # the students' share at each
    gaps: Array  # (item, node, category)
    slopes: Array  # of the curves, in theta
    sd: float

    @classmethod
    def of(cls, anchors: Anchors, link: Link, population: Population) -> "Gaps":
        grid = population.place(NODES)
        theta = grid.nodes
        new, base = anchors.new.probabilities(theta), anchors.base.probabilities(link(theta))
        new_slopes = new * anchors.new.dlog_dtheta(theta)
        base_slopes = link.slope * base * anchors.base.dlog_dtheta(link(theta))
        return cls(theta, grid.weights, new - base, (new_slopes + base_slopes) / 2, population.sd)

    def mean(self, values: Array) -> Array:
        result: Array = values.sum(axis=2) @ self.weights
        return result

    @property
    def squared(self) -> Array:
        return self.mean(self.gaps**2)

    @property
    def size(self) -> Array:
        return np.sqrt(self._per_slope(self.gaps**2)) / self.sd

    @property
    def shift(self) -> Array:
        """The single move along theta that best explains each gap; positive is harder."""
        return -self._per_slope(self.gaps * self.slopes)

    @property
    def location(self) -> Array:
        """Where on theta each item's shift is seen."""
        return self._per_slope(self.theta[:, None] * self.slopes**2)

    def shift_derivatives(self, items: ItemSet, theta: Array) -> sparse.csr_array:
        """(item, value): of `shift` in the new values; its negative in the base values.

        `items` are one side's, and `theta` is the nodes on that side's scale.
        """
        by_value = items.gradient(theta, items.probabilities(theta) * self.slopes) @ self.weights
        steepness = self.mean(self.slopes**2).clip(1e-12)
        return items.layout.by_item(-by_value / steepness[items.layout.owner])

    def _per_slope(self, values: Array) -> Array:
        result: Array = self.mean(values) / self.mean(self.slopes**2).clip(1e-12)
        return result


def robust_link(
    anchors: Anchors, population: Population, matters: float, hold_slope: HoldSlope
) -> tuple[Link, CurveLoss]:
    """Haebara's link with the anchors reweighted until outliers cannot pull it.

    Least absolute gaps find the majority; Tukey's biweight then ignores whatever lies far from it.
    """
    wide = Quadrature.uniform(*population.mean + population.sd * np.array([-4, 4]))
    criterion = Criterion(on_base=None, on_new=wide, hold_slope=hold_slope)
    link = haebara(anchors, criterion).link
    criterion = Criterion(population.rescale(link).place(NODES), hold_slope=hold_slope)
    unweighted = haebara_loss(anchors, criterion)
    for cycle in range(10):
        size = Gaps.of(anchors, link, population).size
        if cycle < 6:
            weights = 1 / size.clip(0.1 * matters)
        else:
            reach = max(1.5 * matters, 4 * float(np.median(size)))
            weights = np.square((1 - (size / reach) ** 2).clip(0))
        loss = unweighted.reweighted(weights)
        link = loss.minimise(link, tolerance=1e-4).link
    return link, loss


def curve_drift(
    errors: PairedErrors,
    population: Population,
    voting: Anchors,
    matters: float,
    hold_slope: HoldSlope,
) -> CurveDrift:
    """For every item of the pair, against a robust link of the `voting` anchors.

    The size is sqrt(E sum_k (P_k,new - P_k,base)^2 / E sum_k P_k'^2) / SD, with E the mean over
    the new form's `population`. `matters` is the smallest size that would be flagged.
    """
    anchors = Anchors(errors.base.items, errors.new.items)
    link, loss = robust_link(voting, population, matters, hold_slope)
    gaps = Gaps.of(anchors, link, population)
    by_base, by_new = (np.zeros((2, len(side.values))) for side in (anchors.base, anchors.new))
    in_base, in_new = (side.layout.index(voting.ids) for side in (anchors.base, anchors.new))
    by_base[:, in_base], by_new[:, in_new] = loss.derivatives(link)

    forms = _quadratic_forms(anchors, link, gaps)
    stated = forms @ errors.stated(by_base, by_new)
    if errors.base.errors.known and errors.new.errors.known:
        mean, half_variance = _null_moments(stated)
        p = special.chdtrc(mean**2 / half_variance, gaps.squared * mean / half_variance)
    else:
        of_one = errors.of_one_student(by_base, by_new, population.rescale(link), population)
        votes = np.isin(anchors.ids, voting.ids)
        p = _p_from_scatter(gaps, votes, stated, forms @ of_one)
    return CurveDrift(gaps.size, p)


def _p_from_scatter(gaps: Gaps, votes: Mask, stated: Array, per_student: Array) -> Array:
    """A side without errors gets those of as many students as the anchors' scatter implies.

    `stated` and `per_student` are each item's Q C, as `_null_moments` takes it.
    """
    stated_mean, mean_per_student = _null_moments(stated)[0], _null_moments(per_student)[0]
    unexplained = gaps.squared / MEDIAN_OVER_MEAN - stated_mean
    one_over_students = max(
        1e-12,
        float(np.median((unexplained / mean_per_student)[votes])),
        # Never assume a table to be more exact than the calibration that it is compared with.
        float(np.median((stated_mean / mean_per_student)[votes])),
    )

    def p_value(variance_factor: float, df: float) -> Array:
        mean, half_variance = _null_moments(stated + variance_factor * per_student)
        return np.asarray(special.fdtrc(mean**2 / half_variance, df, gaps.squared / mean))

    by_scatter = p_value(one_over_students, max(int(votes.sum()) - 2, 1))
    # A table's precision has a floor. Without it, anchors that had all changed would excuse one
    # another.
    smaller: Array = np.minimum(by_scatter, p_value(1 / FEWEST_BEHIND_A_TABLE, 1e6))
    return smaller


def _quadratic_forms(anchors: Anchors, link: Link, gaps: Gaps) -> Array:
    """(item, entry, entry): Q, such that errors e give a sound anchor the squared gap e' Q e.

    The entries are those of `PairedErrors`. The link's own error is among them, since a sound
    anchor that helped to find the link lies closer to it than chance alone would put it.
    """
    by_base = _curve_derivatives(anchors.base, link(gaps.theta))
    by_new = _curve_derivatives(anchors.new, gaps.theta)
    by_link = np.stack([gaps.theta[:, None] * gaps.slopes, gaps.slopes], axis=1) / link.slope
    derivatives = np.concatenate([-by_base, by_new, -by_link], axis=1)
    weighted = (derivatives * np.sqrt(gaps.weights)[:, None]).reshape(*derivatives.shape[:2], -1)
    forms: Array = weighted @ weighted.mT
    return forms


def _curve_derivatives(items: ItemSet, theta: Array) -> Array:
    """(item, parameter, node, category)."""
    curves = items.probabilities(theta)
    by_category = [items.gradient(theta, curves * k) for k in np.eye(items.layout.width)]
    return items.layout.padded(np.stack(by_category, axis=2))


def _null_moments(products: Array) -> Array:
    """(2, item): the mean and half the variance of each squared gap, if nothing had drifted.

    They are tr(Q C) and tr(Q C Q C) of the (item, entry, entry) `products` Q C, with C the errors'
    covariance, and fix Satterthwaite's chi-square.
    """
    moments: Array = np.linalg.trace(np.stack([products, products @ products]))
    return moments.clip(1e-60)
