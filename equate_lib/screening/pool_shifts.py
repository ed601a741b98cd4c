"""How far each item of a pool has moved along theta, without recalibrating any.

Items that have clearly moved are set where they were observed, and the others stay as banked. Each
item's shift is then found against that pool, so drifted items neither hide one another nor bend
the scale.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from equate_lib.arrays import Array, Mask, ratio
from equate_lib.calibration.e_step import Expectations, e_step
from equate_lib.calibration.left_out import SMALLEST_PROBABILITY, Posteriors, grid_for
from equate_lib.calibration.sample import Sample
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population
from equate_lib.screening.parameter_drift import LARGEST_SHIFT, sampling_variances, scoring_steps
from equate_lib.sparse import Column

MOST_ROUNDS, MOST_STEPS = 10, 30
# In SDs of ability: a change that ends the rounds, and the scatter that sound items are allowed
# when the middle of the pool is sought.
SETTLED, SOUND_SCATTER = 0.01, 0.1
# Takes shifts and their sampling variances to the items that have clearly moved.
Rule = Callable[[Array, Array, Population], Mask]


@dataclass(frozen=True)
class Shifts:
    """(item,); positive is harder than banked."""

    shift: Array
    variance: Array  # from sampling; NaN where the likelihood has no peak
    chi2: Array  # the likelihood ratio against no shift


def settle_pool(
    sample: Sample, items: ItemSet, population: Population, has_moved: Rule
) -> tuple[Array, Array, Population, Expectations]:
    """The shifts at which to hold the items, a first estimate of every shift, and the group."""
    held, moved = np.zeros(len(items)), np.zeros(len(items), bool)
    for _ in range(MOST_ROUNDS):
        e = e_step(sample, items.shifted(held), grid_for(sample, items, population), np.float32)
        shifts = held
        for _ in range(4):
            shifts = shifts + scoring_steps(items.shifted(shifts), e, population)
        shifts = shifts.clip(*LARGEST_SHIFT * population.sd * np.array([-1, 1]))
        variances = sampling_variances(items.shifted(held), e, population)
        # The group has taken up part of the drift, which leaves the sound items off centre.
        weights = ~moved / (variances + (SOUND_SCATTER * population.sd) ** 2)
        centre = float(np.quantile(shifts, 0.5, method="inverted_cdf", weights=weights + 1e-12))
        first = not moved.any()
        moved = has_moved(shifts - centre, variances, population)
        offset = centre if first and moved.any() else 0.0
        students, before = e.population(), (held, population.mean)
        sd = max(students.sd, population.sd / 2)
        population = replace(population, mean=students.mean - offset, sd=sd)
        held = np.where(moved, shifts - offset, 0)
        # What a change in one item does to the others is its share of a test.
        change = max(np.abs(held - before[0]).max() / 10, abs(population.mean - before[1]))
        if change < SETTLED * population.sd:
            break
    return held, shifts, population, e


def single_shifts(
    sample: Sample, items: ItemSet, held: Array, start: Array, posteriors: Posteriors, sd: float
) -> Shifts:
    """Each item's shift of highest marginal likelihood, while the others stay where they are held.

    The `posteriors` are those under the held pool. `sd` is the students'.
    """
    responses = sample.responses.select(items.ids).sparse()

    def of_item(row: int) -> tuple[float, float, float]:
        item, params = items[items.ids[row]]

        def curves(theta: Array) -> Array:
            return np.exp(item.model.log_probabilities(params[None], theta))[0, :]

        return _single_shift(curves, responses.columns[row], posteriors, held[row], start[row], sd)

    return Shifts(*np.array(list(sample.each(of_item, range(len(items))))).T)


def _single_shift(
    curves: Callable[[Array], Array],
    column: Column,
    posteriors: Posteriors,
    held: float,
    start: float,
    sd: float,
) -> tuple[float, float, float]:
    """Newton's method on L(s) = sum_j log sum_q posterior_jq P(x_j | q - s) / P(x_j | q - held)."""
    nodes, h, groups = posteriors.nodes, 1e-3 * sd, list(posteriors.by_category(column))
    as_held = curves(nodes - held).clip(SMALLEST_PROBABILITY)

    def likelihood(shift: float) -> Array:
        """L and its first two derivatives."""
        below, at, above = np.split(curves((nodes - shift - h * np.c_[-1:2]).ravel()), 3)
        terms = np.stack([at, (above - below) / (2 * h), (above - 2 * at + below) / h**2], axis=2)
        terms, total = (terms / as_held[..., None]).astype(np.float32), np.zeros(3)
        for category, _, weights in groups:
            value, slope, curvature = (weights @ terms[:, category]).T.astype(float, order="C")
            value = value.clip(1e-30)
            slope /= value
            total += np.log(value).sum(), slope.sum(), (curvature / value - slope**2).sum()
        return total

    shift, largest = start, LARGEST_SHIFT * sd
    for _ in range(MOST_STEPS):
        value, slope, curvature = likelihood(shift)
        step = np.clip(slope / max(-curvature, 1e-9), -sd / 2, sd / 2)
        shift, before = float(np.clip(shift + step, -largest, largest)), shift
        if abs(shift - before) < 2e-4 * sd:
            break
    at_bank = likelihood(0.0)[0] if held else 0.0
    has_peak = curvature < 0 and abs(shift) < largest
    return shift, float(ratio(-1, curvature)) if has_peak else np.nan, max(2 * (value - at_bank), 0)
