"""Each student's ability from the whole response pattern: EAP, maximum likelihood and WLE."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.calibration.e_step import Expectations, to_posterior
from equate_lib.calibration.sample import Sample
from equate_lib.models.items import ItemSet
from equate_lib.responses import SparseResponses
from equate_lib.scales import Population, Quadrature

Estimator = Literal["eap", "ml", "wle"]


def abilities(
    sample: Sample, items: ItemSet, population: Population, estimator: Estimator
) -> Array:
    """(2, person): the estimate and its standard error.

    Both are NaN for a student without a response. ML is also NaN where the likelihood has no peak,
    as for zero and perfect scores. Its error and the WLE's are one over the root of the
    information; the EAP's is the posterior SD.
    """
    if estimator == "eap":
        estimates = eap(sample, items, population)
    else:
        estimates = ml_or_wle(sample, items, population, estimator)
    return np.where(sample.responses.counts_by_person() > 0, estimates, np.nan)


def ml_or_wle(
    sample: Sample, items: ItemSet, population: Population, estimator: Estimator
) -> Array:
    """(2, person): the root of dlogL/dtheta, plus J / (2 I) for the WLE, and 1 / sqrt(I) there."""
    nodes = search_nodes(items, population)
    # Information and its kin depend on which items a student saw, but not on the responses.
    seen = np.ones(items.layout.width)
    tables = [items.dlog_dtheta(nodes), items.information(nodes)[..., None] * seen]
    if estimator == "wle":
        tables.append(_warm_term(items, nodes)[..., None] * seen)

    def solve(slope: Array, information: Array, warm: Array | None = None) -> Array:
        slope, information = np.asarray(slope, float), np.maximum(information, 1e-30)
        return highest_peak(
            nodes, slope if warm is None else slope + warm / (2 * information), information
        )

    # A pool's tables are too large for the processor's cache in double precision.
    is_a_pool = isinstance(sample.responses, SparseResponses)
    return sample.per_person(tables, solve, np.float32 if is_a_pool else np.float64)


def search_nodes(items: ItemSet, population: Population) -> Array:
    """Far beyond any student, and close enough together that no peak lies between two unseen."""
    sd = max(population.sd, 1)
    spacing = min(0.2 * sd, 0.4 / np.abs(items.steepness()).max())
    return population.mean + sd * np.linspace(-10, 10, 2 + int(20 * sd / spacing))


def eap(sample: Sample, items: ItemSet, population: Population) -> Array:
    """(2, person): the mean and SD of the posterior, with `population` as the prior."""
    information = items.information(population.place().nodes)
    if sample.is_sparse:
        # No student's items tell more than as many of the pool's best.
        information = np.sort(information, axis=0)[-sample.responses.counts_by_person().max() :]
    peak = information.sum(axis=0).max() * population.sd**2
    grid = population.place(Quadrature.standard_normal(min(0.25, 1 / np.sqrt(1 + peak)), 7))
    log_prior = np.log(grid.weights)[:, None]
    powers = np.vander(grid.nodes - population.mean, 3, increasing=True).T

    def moments(log_joint: Array) -> Array:
        log_joint += log_prior
        to_posterior(log_joint)
        _, mean, square = powers @ log_joint
        return np.stack([population.mean + mean, np.sqrt(np.maximum(square - mean**2, 0))])

    return sample.per_person([items.log_probabilities(grid.nodes)], moments)


def _warm_term(items: ItemSet, theta: Array) -> Array:
    """(item, node): Warm's J, the sum over categories of P' P'' / P."""
    above, below = (
        items.probabilities(x) * items.dlog_dtheta(x) for x in (theta + 1e-5, theta - 1e-5)
    )
    result: Array = (items.dlog_dtheta(theta) * (above - below) / 2e-5).sum(axis=2)
    return result


def highest_peak(nodes: Array, slope: Array, information: Array) -> Array:
    """Where the function with these (node, person) slopes is highest, and the error there.

    The highest node settles which of several peaks it is; a cubic through the four nearest
    slopes then places it.
    """
    persons = np.arange(slope.shape[1])
    highest = (2 * slope.cumsum(axis=0) - slope).argmax(axis=0)
    left = highest - (slope[highest, persons] < 0)
    found = (left >= 1) & (left <= len(nodes) - 3)
    around = np.clip(left, 1, len(nodes) - 3) + np.arange(-1, 3)[:, None]
    to_cubic = np.linalg.inv(np.vander([-1.0, 0, 1, 2], increasing=True))
    near = slope[around, persons]
    found &= near[1] - near[2] > 1e-9
    c0, c1, c2, c3 = to_cubic @ near
    x = np.where(found, near[1], 0) / np.where(found, near[1] - near[2], 1)
    for _ in range(3):
        rate = np.minimum(c1 + x * (2 * c2 + 3 * c3 * x), -1e-12)
        x = np.clip(x - (c0 + x * (c1 + x * (c2 + x * c3))) / rate, 0, 1)
    i0, i1, i2, i3 = to_cubic @ np.log(information[around, persons])
    theta = nodes[around[1]] + x * (nodes[1] - nodes[0])
    return np.where(found, [theta, np.exp(-0.5 * (i0 + x * (i1 + x * (i2 + x * i3))))], np.nan)


def marginal_reliability(
    items: ItemSet, population: Population, given: Callable[[Array], Array] | None = None
) -> float:
    """The population's mean of information / (information + prior information).

    `given` takes abilities to the (item, node) share of such students who were given each item.
    """
    grid = population.place()
    shares = given(grid.nodes) if given else 1
    information = (shares * items.information(grid.nodes)).sum(axis=0)
    return float(grid.weights @ (information / (information + population.sd**-2)))


def taken_reliability(
    items: ItemSet, population: Population, e: Expectations, rows: Mask | Integers
) -> float:
    """The same for the tests that were taken. `rows` are those of the items in `e`."""
    shares = (e.counts[rows].sum(axis=2) / e.students.clip(1e-30)).clip(0, 1)

    def given(theta: Array) -> Array:
        return np.array([np.interp(theta, e.nodes, share) for share in shares])

    return marginal_reliability(items, population, given)
