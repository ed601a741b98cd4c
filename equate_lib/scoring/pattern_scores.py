"""Official scores from the whole pattern of responses, with the rules for its extremes."""

import numpy as np

from equate_lib.arrays import Array, Integers
from equate_lib.calibration.sample import Sample
from equate_lib.models.items import ItemSet
from equate_lib.responses import MISSING, AnyResponses
from equate_lib.scales import Population
from equate_lib.scoring.abilities import abilities, highest_peak, search_nodes
from equate_lib.scoring.csem import PERSONS_AT_ONCE
from equate_lib.scoring.standards import Standards


def theta_limits(standards: Standards, otherwise: Array) -> tuple[float, float]:
    """The lowest and highest obtainable theta: as stated, or LOSS and HOSS, or else these two."""
    if standards.rules.theta_limits:
        return standards.rules.theta_limits
    lowest, highest = otherwise
    if (scale := standards.scale) and scale.loss is not None:
        lowest = scale.theta(scale.loss)
    if scale and scale.hoss is not None:
        highest = scale.theta(scale.hoss)
    return lowest, highest


def pattern_scores(
    responses: AnyResponses,
    items: ItemSet,
    population: Population,
    standards: Standards,
    limits: tuple[float, float],
    threads: int = 1,
) -> Array:
    """(2, person): theta and its error. NaN for a student without a response.

    A finite estimate beyond the limits stands, though its scale score is held and its error is
    taken at the limit.
    """
    sample = Sample.of(responses, items.layout, threads)
    estimates = abilities(sample, items, population, standards.rules.ability)
    return with_extremes(estimates, responses, items, population, standards, limits)


def with_extremes(
    estimates: Array,
    responses: AnyResponses,
    items: ItemSet,
    population: Population,
    standards: Standards,
    limits: tuple[float, float],
) -> Array:
    """(2, person) `estimates`, after the rules for those that have no peak or pass the limits."""
    theta, errors = estimates.copy()
    unbounded = np.flatnonzero(np.isnan(theta) & (responses.counts_by_person() > 0))
    for start in range(0, len(unbounded), PERSONS_AT_ONCE):
        persons = unbounded[start : start + PERSONS_AT_ONCE]
        categories = responses.take(persons).dense().categories
        if standards.rules.extreme_patterns == "half_point":
            theta[persons], errors[persons] = _half_a_point_inward(categories, items, population)
        at_an_end = np.where(_fits_the_top_better(categories, items), *limits[::-1])
        theta[persons] = np.where(np.isnan(theta[persons]), at_an_end, theta[persons])
    held = np.flatnonzero((theta <= limits[0]) | (theta >= limits[1]))
    if standards.rules.ability != "eap" and len(held):
        table = items.information(np.array(limits))[..., None] * np.ones(items.layout.width)
        low, high = Sample.of(responses.take(held), items.layout).per_person([table], np.asarray)
        errors[held] = 1 / np.sqrt(np.where(theta[held] <= limits[0], low, high).clip(1e-12))
    return np.stack([theta, errors])


def _fits_the_top_better(categories: Integers, items: ItemSet) -> Array:
    """(person,): whether the likelihood is higher far above the items than far below them."""
    suited = items.suited_population()
    far = items.log_probabilities(suited.mean + suited.sd * np.array([-15.0, 15.0]))
    low, high = _summed(far, categories)
    result: Array = high > low
    return result


def _half_a_point_inward(categories: Integers, items: ItemSet, population: Population) -> Array:
    """(2, person): for all-wrong and all-right patterns; NaN for others, or if it does not help.

    Half of the response to the flattest item is moved to the next category inward.
    """
    categories, person = np.unique(categories, axis=0, return_inverse=True)
    seen, tops = categories != MISSING, np.array([item.categories - 1 for item in items.items])
    all_wrong = ((categories == 0) | ~seen).all(axis=1)
    all_right = ((categories == tops) | ~seen).all(axis=1)
    flattest = np.where(seen, np.abs(items.steepness()), np.inf).argmin(axis=1)
    given = categories[np.arange(len(categories)), flattest]
    inward = np.where(all_wrong, 1, (given - 1).clip(0))

    nodes = search_nodes(items, population)
    dlog = items.dlog_dtheta(nodes)
    slope = _summed(dlog, categories) + (dlog[flattest, :, inward] - dlog[flattest, :, given]).T / 2
    found = highest_peak(nodes, slope, (seen @ items.information(nodes)).T.clip(1e-30))
    return np.where(all_wrong | all_right, found, np.nan)[:, person]


def _summed(table: Array, categories: Integers) -> Array:
    """(node, person): the sum of an (item, node, category) table over each student's responses."""
    total = np.zeros((table.shape[1], len(categories)))
    for of_item, given in zip(table, categories.T, strict=True):
        total += of_item[:, given] * (given != MISSING)
    return total
