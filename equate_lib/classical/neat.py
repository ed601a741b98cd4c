"""Equating without IRT for nonequivalent groups with an anchor test (NEAT).

The tests hold every method to the answers of R's equate package.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.classical.equipercentile import equipercentile, equivalents
from equate_lib.classical.smoothing import presmooth

# Smoothing carries the rarest students a little past the base group's own ends. An equivalent has
# left the data once it reaches the next whole score.
BASE_MARGIN = 1.0


@dataclass(frozen=True)
class Moments:
    """One group's total and anchor scores, with n - 1 in the variances."""

    mean: float
    variance: float
    anchor_mean: float
    anchor_variance: float
    covariance: float

    @classmethod
    def of(cls, table: Array, scales: Sequence[Array] | None = None) -> "Moments":
        """`scales` holds the totals and the anchor scores, where they are not 0, 1, ..."""
        grids = np.indices(table.shape) if scales is None else np.meshgrid(*scales, indexing="ij")
        scores, counts = np.reshape(grids, (2, -1)), table.ravel()
        means = scores @ counts / counts.sum()
        centred = scores - means[:, None]
        spread = (centred * counts) @ centred.T / (counts.sum() - 1)
        return cls(means[0], spread[0, 0], means[1], spread[1, 1], spread[0, 1])

    def tucker_gamma(self) -> float:
        """The slope of the regression of total on anchor."""
        return self.covariance / self.anchor_variance

    def levine_gamma(self, internal: bool) -> float:
        """The ratio of effective test lengths under the classical congeneric model."""
        if internal:
            return self.variance / self.covariance
        return (self.variance + self.covariance) / (self.anchor_variance + self.covariance)

    def chained_gamma(self) -> float:
        return float(np.sqrt(self.variance / self.anchor_variance))


def neat_conversions(
    new: Array,
    base: Array,
    *,
    internal: bool,
    new_weight: float,
    degree: int | None,
    extrapolate: bool = False,
) -> dict[str, Array]:
    """By method, the base total equivalent to each new total, shape (new total,).

    `new` and `base` count students by (total, anchor); an external anchor is not in the total.
    `new_weight` is the new group's share of the synthetic population. The equipercentile methods
    are presmoothed unless `degree` is None, and are NaN beyond the scores that students earned
    unless `extrapolate` is set. Linear results are not cut to the score range. A method that the
    data cannot support is left out.
    """
    if not (_varies(new) and _varies(base)):
        return {}
    width = max(new.shape[1], base.shape[1])
    new, base = (np.pad(table, ((0, 0), (0, width - table.shape[1]))) for table in (new, base))
    raw = np.arange(len(new), dtype=float)
    conversions = linear_conversions(raw, Moments.of(new), Moments.of(base), internal, new_weight)

    smooth_new, smooth_base = (t if degree is None else presmooth(t, degree) for t in (new, base))
    if smooth_new is None or smooth_base is None:
        return conversions
    if (new.any(axis=0) & base.any(axis=0)).any():
        tables = new, base, smooth_new, smooth_base
        by_ranks = {
            "frequency_estimation": frequency_estimation(*tables, new_weight),
            "chained_equipercentile": chained_equipercentile(*tables),
        }
        for method, (equated, supported) in by_ranks.items():
            conversions[method] = equated if extrapolate else np.where(supported, equated, np.nan)
    return conversions


def _varies(table: Array) -> bool:
    return all(np.count_nonzero(table.any(axis=axis)) > 1 for axis in (0, 1))


def linear_conversions(
    raw: Array, new: Moments, base: Moments, internal: bool, new_weight: float
) -> dict[str, Array]:
    """Tucker, Levine and chained linear, which differ in the gamma that relates total to anchor."""

    def observed(new_gamma: float, base_gamma: float) -> Array | None:
        new_mean, new_variance = _synthetic(new, base, new_gamma, 1 - new_weight)
        base_mean, base_variance = _synthetic(base, new, base_gamma, new_weight)
        if min(new_variance, base_variance) <= 0:
            return None
        return base_mean + float(np.sqrt(base_variance / new_variance)) * (raw - new_mean)

    def through_anchor(new_gamma: float, base_gamma: float) -> Array:
        anchor = new.anchor_mean + (raw - new.mean) / new_gamma
        return base.mean + base_gamma * (anchor - base.anchor_mean)

    lines = {"tucker": observed(new.tucker_gamma(), base.tucker_gamma())}
    # Levine's model has total and anchor measure one trait, so they must correlate.
    if min(new.covariance, base.covariance) > 1e-12:
        gammas = new.levine_gamma(internal), base.levine_gamma(internal)
        lines |= {"levine": observed(*gammas), "levine_true": through_anchor(*gammas)}
    lines["chained_linear"] = through_anchor(new.chained_gamma(), base.chained_gamma())
    return {method: line for method, line in lines.items() if line is not None}


def _synthetic(own: Moments, other: Moments, gamma: float, weight: float) -> tuple[float, float]:
    """The mean and variance of a form's total once the other group is mixed in at `weight`."""
    shift = other.anchor_mean - own.anchor_mean
    widening = other.anchor_variance - own.anchor_variance + (1 - weight) * shift**2
    return own.mean + weight * gamma * shift, own.variance + weight * gamma**2 * widening


def frequency_estimation(
    new: Array, base: Array, smooth_new: Array, smooth_base: Array, new_weight: float
) -> tuple[Array, Mask]:
    """The equivalents, and which of them lie within the data.

    Equipercentile equating in the synthetic population, over anchor scores both groups have.
    """
    shared = smooth_new.any(axis=0) & smooth_base.any(axis=0)
    equated = equipercentile(*synthetic_totals(smooth_new, smooth_base, new_weight))
    supported = within_data(np.arange(len(new), dtype=float), new[:, shared].sum(axis=1))
    supported &= within_data(equated, base[:, shared].sum(axis=1), BASE_MARGIN)
    return equated, supported


def synthetic_totals(new: Array, base: Array, new_weight: float) -> tuple[Array, Array]:
    """Each form's shares by total in the synthetic population, over anchor scores both have."""
    shared = new.any(axis=0) & base.any(axis=0)
    anchor = new_weight * new.sum(axis=0) / new.sum()
    anchor += (1 - new_weight) * base.sum(axis=0) / base.sum()
    new_given, base_given = (t[:, shared] / t[:, shared].sum(axis=0) for t in (new, base))
    return new_given @ anchor[shared], base_given @ anchor[shared]


def chained_equipercentile(
    new: Array, base: Array, smooth_new: Array, smooth_base: Array
) -> tuple[Array, Mask]:
    """The equivalents, and which of them lie within the data.

    From the new total to the anchor in the new group, and on to the base total in the base's.
    """
    anchor = equipercentile(smooth_new.sum(axis=1), smooth_new.sum(axis=0))
    equated = equivalents(anchor, smooth_base.sum(axis=0), smooth_base.sum(axis=1))
    supported = within_data(np.arange(len(new), dtype=float), new.sum(axis=1))
    supported &= within_data(anchor, base.sum(axis=0))
    supported &= within_data(equated, base.sum(axis=1), BASE_MARGIN)
    return equated, supported


def within_data(scores: Array, counts: Array, margin: float = 0.5) -> Mask:
    """Which scores lie less than `margin` beyond the lowest and the highest that anyone earned.

    Beyond them a percentile rank is 0 or 100, or is only the smoothing polynomial's tail.
    """
    earned = np.flatnonzero(counts)
    within: Mask = (scores > earned[0] - margin) & (scores < earned[-1] + margin)
    return within
