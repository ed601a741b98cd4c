"""The default drift statistic: how far an anchor's curves moved, and whether chance could do it.

It uses nothing but curves, so it sees changes in difficulty, slope, guessing, a single step or a
single option alike, in every model.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from equate_lib.arrays import Array
from equate_lib.config.choices import HoldSlope
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.curve_loss import CurveLoss
from equate_lib.linking.curves import haebara, haebara_loss
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet
from equate_lib.models.tables import unit_errors
from equate_lib.scales import Link, Population, Quadrature
from equate_lib.uncertainty import PRIOR, Uncertainty

NODES = Quadrature.standard_normal(0.35, 3.5)
# The median of a sound anchor's squared gap, as a share of its mean (about 2 degrees of freedom).
MEDIAN_OVER_MEAN = 0.65
FEWEST_BEHIND_A_TABLE = 250  # students


@dataclass(frozen=True)
class Change:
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
        slopes = new * anchors.new.dlog_dtheta(
            theta
        ) + link.slope * base * anchors.base.dlog_dtheta(link(theta))
        return cls(theta, grid.weights, new - base, slopes / 2, population.sd)

    def mean(self, values: Array) -> Array:
        result: Array = values.sum(axis=2) @ self.weights
        return result

    @property
    def size(self) -> Array:
        return np.sqrt(self._per_slope(self.gaps**2)) / self.sd

    @property
    def shift(self) -> Array:
        """The single move along theta that best explains each gap; positive is harder."""
        return -self._per_slope(self.gaps * self.slopes)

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
    for cycle in range(10):
        size = Gaps.of(anchors, link, population).size
        reach = max(1.5 * matters, 4 * float(np.median(size)))
        weights = (
            1 / size.clip(0.1 * matters)
            if cycle < 6
            else np.square((1 - (size / reach) ** 2).clip(0))
        )
        loss = haebara_loss(anchors, criterion, weights)
        link = loss.minimise(link, tolerance=1e-4).link
    return link, loss


def change(
    base: Estimates,
    new: Estimates,
    population: Population,
    voting: Anchors,
    matters: float,
    hold_slope: HoldSlope,
) -> Change:
    """For every item of `base` and `new`, against a robust link of the `voting` anchors.

    A side without standard errors is given those that the scatter among the anchors implies.
    """
    # An anchor's true c may be what drifted, so the prior's pull is not taken to cancel.
    apart = {name: f"new {name}" for name in new.errors.sources if name.startswith(PRIOR)}
    new = replace(new, errors=new.errors.renamed(apart))
    link, loss = robust_link(voting, population, matters, hold_slope)
    gaps = Gaps.of(Anchors(base.items, new.items), link, population)
    squared = gaps.mean(gaps.gaps**2)

    def null_moments(base_errors: Uncertainty, new_errors: Uncertainty) -> Array:
        by_base, by_new = loss.derivatives(link)
        link_errors = (
            by_base @ base_errors[base.items.layout.index(voting.ids)]
            + by_new @ new_errors[new.items.layout.index(voting.ids)]
        )
        return _null_moments(
            Estimates(base.items, base_errors),
            Estimates(new.items, new_errors),
            link,
            link_errors,
            gaps,
        )

    mean, half_variance = null_moments(base.errors, new.errors)
    if base.errors.known and new.errors.known:
        return Change(
            gaps.size, special.chdtrc(mean**2 / half_variance, squared * mean / half_variance)
        )

    sides = ((base, population.rescale(link), "assumed:base"), (new, population, "assumed:new"))
    unit = [
        Uncertainty.unknown(x.errors.size) if x.errors.known else _unit(x.items, where, name)
        for x, where, name in sides
    ]
    unit_mean, votes = null_moments(*unit)[0], np.isin(new.items.ids, voting.ids)
    # Never assume a table to be more exact than the calibration that it is compared with.
    share = max(
        1e-12,
        *(np.median((x / unit_mean)[votes]) for x in (squared / MEDIAN_OVER_MEAN - mean, mean)),
    )

    def p_value(share: float, df: float) -> Array:
        assumed = [
            x.errors + np.sqrt(share) * np.eye(u.size) @ u
            for (x, _, _), u in zip(sides, unit, strict=True)
        ]
        mean, half_variance = null_moments(*assumed)
        return np.asarray(special.fdtrc(mean**2 / half_variance, df, squared / mean))

    p = p_value(share, max(len(voting) - 2, 1))
    # A few anchors say little about a table's precision, but it has a floor.
    if share < 1 / FEWEST_BEHIND_A_TABLE:
        p = np.minimum(p, p_value(1 / FEWEST_BEHIND_A_TABLE, 1e6))
    return Change(gaps.size, p)


def _unit(items: ItemSet, population: Population, source: str) -> Uncertainty:
    loadings = np.zeros((len(items.values), len(items.values)))
    for block, root in zip(items.layout.blocks, unit_errors(items, population), strict=True):
        loadings[block.index[:, :, None], block.index[:, None]] = root
    return Uncertainty.of(source, loadings)


def _null_moments(
    base: Estimates, new: Estimates, link: Link, link_errors: Uncertainty, gaps: Gaps
) -> Array:
    """(2, item): the mean and half the variance of each squared gap, if nothing had drifted.

    They fix Satterthwaite's chi-square. The link's own error is allowed for, since a sound anchor
    that helped to find the link lies closer to it than chance alone would put it.
    """
    sizes = np.cumsum([0, len(base.items.values), len(new.items.values), 2])
    parts = zip((base.errors, new.errors, link_errors), sizes, sizes[1:], strict=False)
    covariance = sum(
        (e.scatter(slice(a, b), sizes[-1]) for e, a, b in parts), Uncertainty.unknown(sizes[-1])
    ).covariance()
    width = new.items.layout.width
    by_base, by_new = (
        np.stack(
            [x.items.gradient(theta, x.items.probabilities(theta) * k) for k in np.eye(width)],
            axis=2,
        )
        for x, theta in ((base, link(gaps.theta)), (new, gaps.theta))
    )
    result = np.empty((2, len(new.items)))
    for row, id in enumerate(new.items.ids):
        in_base, in_new = base.items.layout.index([id]), new.items.layout.index([id])
        by_link = np.stack([gaps.theta[:, None] * gaps.slopes[row], gaps.slopes[row]]) / link.slope
        derivatives = np.concatenate([-by_base[in_base], by_new[in_new], -by_link])
        entries = np.concatenate([in_base, sizes[1] + in_new, sizes[2] + np.arange(2)])
        form = (
            np.einsum("pqk,q,rqk->pr", derivatives, gaps.weights, derivatives)
            @ covariance[np.ix_(entries, entries)]
        )
        result[:, row] = np.trace(form), np.trace(form @ form)
    return result.clip(1e-60)
