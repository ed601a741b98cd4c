"""The customary drift statistics, for anchors that have been put on the base scale."""

from functools import partial

import numpy as np
from scipy import special

from equate_lib.arrays import Array, ratio
from equate_lib.linking.anchors import Anchors
from equate_lib.models.base import jacobian
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population


def slopes_and_difficulties(items: ItemSet) -> Array:
    """(2, item) on the logistic metric. A difficulty is the mean step; a nominal item has none."""
    ordered = [item.model.ordered for item in items.items]
    return np.stack([items.steepness(), np.where(ordered, items.locations(), np.nan)])


def identity_distances(anchors: Anchors) -> Array:
    """(2, item): the signed perpendicular distance from the identity line in the a-a and b-b plots.

    For a nominal item they are the root mean square distances of its slopes and its intercepts.
    """
    gaps = slopes_and_difficulties(anchors.new) - slopes_and_difficulties(anchors.base)
    for row, id in enumerate(anchors.ids):
        (item, new), (base_item, base) = anchors.new[id], anchors.base[id]
        if not item.model.ordered and not base_item.model.ordered:
            gap = item.model.to_table((new - base)[None], 1).reshape(2, -1)
            gaps[:, row] = np.sqrt(np.square(gap).mean(axis=1))
    result: Array = gaps / np.sqrt(2)
    return result


def robust_z(differences: Array) -> Array:
    """(item,): (d - median) / (0.74 IQR) of each difference d; NaN with fewer than three."""
    known = differences[~np.isnan(differences)]
    if len(known) < 3:
        return np.full(len(differences), np.nan)
    low, median, high = np.percentile(known, [25, 50, 75])
    return ratio(differences - median, np.round(0.74 * (high - low), 9))


def in_standard_deviations(distances: Array) -> Array:
    known = distances[~np.isnan(distances)]
    return ratio(distances, np.round(known.std(ddof=1), 9) if len(known) > 2 else 0)


def weighted_rmsd(anchors: Anchors, population: Population) -> Array:
    """(item,): the root mean squared gap in expected score; in probability if there is no score."""
    grid = population.place()
    gaps = anchors.new.probabilities(grid.nodes) - anchors.base.probabilities(grid.nodes)
    in_score = np.square(gaps @ anchors.new.layout.points[..., None])[..., 0]
    scored = anchors.new.layout.points.any(axis=1, keepdims=True)
    return np.sqrt(np.where(scored, in_score, np.square(gaps).sum(axis=2) / 2) @ grid.weights)


def lord_chi_square(base: Estimates, new: Estimates) -> Array:
    """(2, item): d' (C_base + C_new)^-1 d and its p, taking the link as known.

    d is the difference between an anchor's tabled parameters, and C their covariance.
    """
    result = np.full((2, len(new.items)), np.nan)
    if not (base.errors.known and new.errors.known):
        return result
    covariances = base.item_covariances(), new.item_covariances()
    for row, id in enumerate(new.items.ids):
        if (model := new.items[id][0].model) != base.items[id][0].model:
            continue
        convert, tabled, spread = partial(model.to_table, D=1), [], []
        for side, covariance in zip((base, new), covariances, strict=True):
            params = side.items[id][1][None]
            own = covariance[row, : params.size, : params.size]
            derivatives = jacobian(convert, params)[0]
            tabled.append(convert(params)[0])
            spread.append(derivatives @ own @ derivatives.T)
        variances, directions = np.linalg.eigh(spread[0] + spread[1])
        # Fixed parameters, and the sums that a nominal item holds at zero, do not vary.
        varies = variances > 1e-10 * variances.max()
        result[0, row] = np.sum(
            np.square((tabled[1] - tabled[0]) @ directions)[varies] / variances[varies]
        )
        result[1, row] = special.chdtrc(varies.sum(), result[0, row])
    return result


def raju_areas(base: Estimates, new: Estimates) -> Array:
    """(4, item): the signed area between the score curves, its z, and the same unsigned.

    Positive is harder on the new form. There is no area if the curves level off apart.
    """
    steps = np.linspace(-6, 6, 1201)
    theta, widths = np.sinh(steps), np.cosh(steps) * (steps[1] - steps[0])
    points = new.items.layout.points[:, None]
    weighted = [side.items.probabilities(theta) * points for side in (base, new)]
    gaps = (weighted[0] - weighted[1]).sum(axis=2)
    gradients = [
        side.items.gradient(theta, w) for side, w in zip((base, new), weighted, strict=True)
    ]
    rows = []
    # Where the curves cross within a node's interval, its sign is the balance of the two parts.
    side_of = (2 * gaps / np.abs(np.gradient(gaps, axis=1)).clip(1e-300)).clip(-1, 1)
    for sign in (np.ones_like(gaps), side_of):
        variance = np.zeros(len(gaps))
        for side, gradient in zip((base, new), gradients, strict=True):
            layout = side.items.layout
            by_item = layout.by_item((gradient * sign[layout.owner]) @ widths)
            variance += (by_item @ side.errors).standard_errors() ** 2
        area = (sign * gaps) @ widths
        rows += [area, ratio(area, np.sqrt(variance))]
    finite = (np.abs(gaps[:, [0, -1]]).max(axis=1) < 1e-6) & points.any(axis=(1, 2))
    return np.where(finite, rows, np.nan)
