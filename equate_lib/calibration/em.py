"""Marginal maximum likelihood by accelerated EM, for any items, groups and fixed parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from equate_lib.arrays import Array, Mask
from equate_lib.calibration import population_step
from equate_lib.calibration.acceleration import Anderson
from equate_lib.calibration.e_step import Expectations, e_step, pooled_counts
from equate_lib.calibration.m_step import m_step
from equate_lib.calibration.problem import Estimate, Problem
from equate_lib.calibration.remedies import pseudo_counts, runaways
from equate_lib.calibration.shape_search import ShapeSearch
from equate_lib.scales import Link, Population, Quadrature
from equate_lib.shapes import Histogram, Smooth

# Single precision halves the cost of a cycle. Its rounding shows only in steps shorter than this,
# and convergence is always judged in double precision.
SINGLE_PRECISION_FLOOR = 3e-5
# Steps longer than this come from too far away to say anything about the final approach.
EXTRAPOLATE_WITHIN = 0.5
# In standard deviations of the group, as the customary 41 nodes from -5 to 5 have them.
HISTOGRAM_SPACING, HISTOGRAM_REACH = 0.25, 5.0


@dataclass(frozen=True)
class Outcome:
    estimate: Estimate
    log_likelihood: float
    iterations: int
    converged: bool
    grid: Quadrature  # for N(0, 1): the first group's nodes, before they are moved onto it
    expectations: tuple[Expectations, ...]
    unsettled: Mask  # (item,) running away, or still moving when the cycles ran out
    normality: tuple[float, ...]  # each group's p; NaN where it was not tested


def run_em(
    problem: Problem,
    start: Estimate,
    *,
    tolerance: float,
    max_cycles: int,
    grid: Quadrature | None = None,
) -> Outcome:
    """Converged means that the scoring step, which is the gradient scaled by the information,
    and the extrapolated distance to the optimum are both under `tolerance` in every parameter.

    A histogram's likelihood is too flat to extrapolate that closely, so there the step decides.
    """
    adaptive = grid is None
    grid = grid or _suitable_grid(problem, start, None, ())
    anderson, shapes = Anderson(), ShapeSearch(problem)
    estimate, fallback, best, when_freed = start, None, -np.inf, -np.inf
    dtype: DTypeLike = np.float32
    for cycle in range(1, max_cycles + 1):
        expectations = tuple(
            e_step(sample, estimate.items, population.place(grid), dtype)
            for sample, population in zip(problem.samples, estimate.populations, strict=True)
        )
        log_likelihood = sum(e.log_likelihood for e in expectations)
        pseudo = pseudo_counts(problem.layout, problem.steadied, _standard(estimate, grid))
        objective = log_likelihood + _log_prior(problem, estimate, expectations[0].nodes, pseudo)
        noise = 1e-3 + abs(best) * (2e-7 if dtype is np.float32 else 1e-9)
        if fallback is not None and not objective >= best - noise and cycle < max_cycles:
            anderson.forget()
            shapes.shorten()
            estimate, fallback = fallback, None
            continue

        plain = _maximise(problem, estimate, expectations, pseudo, steps=2 if cycle == 1 else 1)
        if shapes.is_due(estimate.distance(plain).max()) and cycle < max_cycles:
            bars = _histogram_grid(grid) if adaptive else grid
            if (freed := shapes.choose(estimate, expectations, pseudo, bars)) is not estimate:
                anderson.forget()
                estimate, fallback, when_freed = freed, None, log_likelihood
                if problem.distribution == "histogram":
                    continue  # Its nodes are not those of this E step.
                plain = _maximise(problem, estimate, expectations, pseudo, steps=1)
        image, same_rule = plain, True
        if shapes.leads:
            vector, same_rule = shapes.lead(estimate, plain, expectations, pseudo)
            image = _admissible(problem, plain, vector)
        if not same_rule or np.abs(image.vector - estimate.vector).max() > EXTRAPOLATE_WITHIN:
            anderson.forget()
        guess = _admissible(problem, image, anderson.extrapolate(estimate.vector, image.vector))

        moves = estimate.distance(image)
        if problem.distribution != "histogram":
            moves = np.maximum(moves, estimate.distance(guess))
        unsettled = runaways(plain.items, plain.populations[0], problem.free)
        suitable = _suitable_grid(problem, plain, grid, expectations) if adaptive else grid
        converged = bool(dtype is np.float64 and moves.max() < tolerance and suitable is grid)
        if converged or unsettled.any() or cycle == max_cycles:
            break
        estimate, fallback, best = guess, plain, objective
        finishing = dtype is np.float32 and (moves.max() < SINGLE_PRECISION_FLOOR or cycle >= 40)
        if finishing or suitable is not grid:
            # The next likelihood is summed another way, and may differ a little for that alone.
            grid, best = suitable, best - 1e-6 * abs(best)
        if finishing:
            dtype = np.float64

    # A freer shape that fits worse than the normal one did has gone astray.
    converged &= log_likelihood >= when_freed * (1 + 1e-4) - 1
    if not converged and not unsettled.any():
        item_moves = np.maximum.reduceat(moves[: len(problem.free)], problem.layout.offsets[:-1])
        unsettled = item_moves > max(tolerance, moves.max() / 3)
    grid, normality = _standard(estimate, grid), tuple(shapes.p_values)
    return Outcome(
        estimate, log_likelihood, cycle, converged, grid, expectations, unsettled, normality
    )


def _standard(estimate: Estimate, grid: Quadrature) -> Quadrature:
    """The first group's nodes in its own SDs, with normal weights."""
    shape = estimate.populations[0].shape
    return Population().weigh(shape.nodes) if isinstance(shape, Histogram) else grid


def _histogram_grid(grid: Quadrature) -> Quadrature:
    spacing = float(grid.nodes[1] - grid.nodes[0])
    return Quadrature.standard_normal(min(spacing, HISTOGRAM_SPACING), HISTOGRAM_REACH)


def _log_prior(problem: Problem, estimate: Estimate, nodes: Array, pseudo: Array) -> float:
    items = estimate.items
    total = float((pseudo * items.log_probabilities(nodes)).sum()) if pseudo.any() else 0.0
    total += sum(map(population_step.log_prior, estimate.populations))
    for block in problem.layout.blocks:
        params, free = items.values[block.index], problem.free[block.index]
        total += problem.priors.log_density(block, params, free).sum()
    return total


def _maximise(
    problem: Problem,
    estimate: Estimate,
    expectations: Sequence[Expectations],
    pseudo: Array,
    steps: int,
) -> Estimate:
    nodes, counts = pooled_counts(expectations, pseudo)
    items = m_step(estimate.items, nodes, counts, problem.free, problem.priors, steps)
    # Parameter expansion: plain EM creeps along the scale's origin and unit, so let the first
    # group move too and then carry everything back to where that group is standard.
    # A histogram's nodes stay where they are.
    expand = (
        problem.scale_free
        and not problem.anchored
        and not isinstance(estimate.populations[0].shape, Histogram)
    )
    free = problem.free_populations | expand
    populations = tuple(map(population_step.maximise, estimate.populations, expectations, free))
    if not expand:
        return Estimate(items, populations)
    first, sd_is_free = populations[0], problem.free_populations[0, 1]
    back = Link(1 if sd_is_free else first.sd, first.mean).inverse()
    return Estimate(
        items.with_values(np.where(problem.free, items.rescale(back).values, items.values)),
        (
            replace(first, mean=0.0, sd=first.sd if sd_is_free else 1.0),
            *(population.rescale(back) for population in populations[1:]),
        ),
    )


def _admissible(problem: Problem, image: Estimate, vector: Array) -> Estimate:
    """The extrapolated point, kept near `image` and in bounds; `image` if it is no model."""
    leap = vector - image.vector
    vector = image.vector + leap / max(1, np.abs(leap).max())
    size = len(problem.free)
    vector[:size] = np.where(
        problem.free, np.clip(vector[:size], *problem.bounds), image.items.values
    )
    guess = image.at(vector)
    has_curves = np.isfinite(guess.items.log_probabilities(np.zeros(1))).all()
    has_density = np.isfinite(sum(map(population_step.log_prior, guess.populations)))
    return guess if has_curves and has_density else image


def _suitable_grid(
    problem: Problem,
    estimate: Estimate,
    current: Quadrature | None,
    expectations: Sequence[Expectations],
) -> Quadrature:
    """`current` if it resolves the sharpest posterior and holds the most extreme, else a better.

    Equal spacing integrates a normal posterior with relative error 2 exp(-2 (pi sd / spacing)^2),
    which is under 1e-4 at 1.4 standard deviations.
    """
    widest = 0.4
    for sample, population in zip(problem.samples, estimate.populations, strict=True):
        information = estimate.items.information(
            population.mean + population.sd * np.arange(-3, 3.1, 0.5)
        )
        peak = max(information[block.rows].sum(axis=0).max() for block in sample.blocks)
        # One steep item also needs nodes on its rise, however short the test.
        steepest = np.abs(estimate.items.steepness()).max() * population.sd
        precision = population.shape.sharpness + peak * population.sd**2
        widest = min(widest, 1.4 / np.sqrt(precision), 1.4 / max(steepest, 1))
    widest = max(widest, 0.02)
    if current is None:
        return Quadrature.standard_normal(0.88 * widest, 5.6)
    spacing, reach = current.nodes[1] - current.nodes[0], current.nodes[-1]
    cramped = reach < 12 and any(
        _share_at_the_ends(population, e, reach) > 1e-6
        for population, e in zip(estimate.populations, expectations, strict=True)
    )
    if spacing <= widest and not cramped:
        return current
    return Quadrature.standard_normal(min(spacing, 0.92 * widest), reach + 1.5 * cramped)


def _share_at_the_ends(population: Population, e: Expectations, reach: float) -> float:
    """Of the students, at the grid's ends or beyond. A histogram's own nodes never change."""
    if isinstance(population.shape, Histogram):
        return 0.0
    beyond = population.shape.share_beyond(reach) if isinstance(population.shape, Smooth) else 0.0
    return float(e.students[[0, -1]].sum() / e.students.sum()) + beyond
