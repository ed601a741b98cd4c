"""Marginal maximum likelihood by accelerated EM, for any items, groups and fixed parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.calibration import population_step
from equate_lib.calibration.acceleration import Anderson
from equate_lib.calibration.e_step import Expectations, e_step, pooled_counts
from equate_lib.calibration.grid import histogram_grid, standard_grid, suitable_grid
from equate_lib.calibration.m_step import m_step
from equate_lib.calibration.problem import Estimate, Problem
from equate_lib.calibration.remedies import pseudo_counts, runaways
from equate_lib.calibration.shape_search import ShapeSearch
from equate_lib.scales import Link, Quadrature
from equate_lib.shapes import Histogram

# Single precision halves the cost of a cycle. Its rounding shows only in steps shorter than this,
# and convergence is always judged in double precision.
SINGLE_PRECISION_FLOOR = 3e-5
SINGLE_PRECISION_CYCLES = 40
# Steps longer than this come from too far away to say anything about the final approach.
EXTRAPOLATE_WITHIN = 0.5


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


@dataclass(frozen=True)
class Evaluation:
    """The E step of every group at one estimate."""

    expectations: tuple[Expectations, ...]
    pseudo: Array  # (item, node, category) counts that steady some items
    log_likelihood: float
    log_posterior: float


def run_em(
    problem: Problem,
    start: Estimate,
    *,
    tolerance: float,
    max_cycles: int,
    grid: Quadrature | None = None,
) -> Outcome:
    """Maximises the marginal log-likelihood plus the log priors. Without `grid` it chooses one.

    Converged means that the scoring step, which is the gradient scaled by the information, and the
    extrapolated distance to the optimum are both under `tolerance` in every parameter.
    """
    search = _Search(problem, start, grid)
    for cycle in range(1, max_cycles + 1):
        evaluation = search.e_step()
        if cycle < max_cycles and search.overshot(evaluation):
            search.retreat()
            continue
        plain = search.m_step(evaluation, steps=2 if cycle == 1 else 1)
        if cycle < max_cycles and search.free_shapes(evaluation, plain):
            if problem.distribution == "histogram":
                continue  # Its nodes are not those of this E step.
            plain = search.m_step(evaluation, steps=1)
        guess, moves = search.extrapolate(evaluation, plain)

        unsettled = runaways(plain.items, plain.populations[0], problem.free)
        next_grid = search.next_grid(evaluation, plain)
        converged = bool(search.exact and moves.max() < tolerance and next_grid is search.grid)
        if converged or unsettled.any() or cycle == max_cycles:
            break
        finishing = moves.max() < SINGLE_PRECISION_FLOOR or cycle >= SINGLE_PRECISION_CYCLES
        search.advance(evaluation, guess, plain, next_grid, exact=search.exact or finishing)

    # A freer shape that fits worse than the normal one did has gone astray.
    converged &= evaluation.log_likelihood >= search.likelihood_when_freed * (1 + 1e-4) - 1
    if not converged and not unsettled.any():
        item_moves = np.maximum.reduceat(moves[: len(problem.free)], problem.layout.offsets[:-1])
        unsettled = item_moves > max(tolerance, moves.max() / 3)
    return search.outcome(evaluation, cycle, converged, unsettled)


class _Search:
    """Where the EM stands, and what it remembers of the cycles before."""

    def __init__(self, problem: Problem, start: Estimate, grid: Quadrature | None) -> None:
        self.grid = grid or suitable_grid(problem, start, None, ())
        self.exact = False  # whether the E step is in double precision yet
        self.likelihood_when_freed = -np.inf
        self._problem, self._estimate = problem, start
        self._adapts_grid = grid is None
        self._anderson, self._shapes = Anderson(), ShapeSearch(problem)
        self._fallback: Estimate | None = None  # plain EM's estimate, if this one is extrapolated
        self._best = -np.inf  # the log posterior that the next estimate must reach

    def e_step(self) -> Evaluation:
        problem, estimate = self._problem, self._estimate
        dtype = np.float64 if self.exact else np.float32
        expectations = tuple(
            e_step(sample, estimate.items, population.place(self.grid), dtype)
            for sample, population in zip(problem.samples, estimate.populations, strict=True)
        )
        log_likelihood = sum(e.log_likelihood for e in expectations)
        pseudo = pseudo_counts(problem.layout, problem.steadied, standard_grid(estimate, self.grid))
        log_prior = _log_prior(problem, estimate, expectations[0].nodes, pseudo)
        return Evaluation(expectations, pseudo, log_likelihood, log_likelihood + log_prior)

    def m_step(self, evaluation: Evaluation, steps: int) -> Estimate:
        expectations, pseudo = evaluation.expectations, evaluation.pseudo
        return _maximise(self._problem, self._estimate, expectations, pseudo, steps)

    def overshot(self, evaluation: Evaluation) -> bool:
        """Whether extrapolation lowered the log posterior by more than rounding could."""
        noise = 1e-3 + abs(self._best) * (1e-9 if self.exact else 2e-7)
        return self._fallback is not None and not evaluation.log_posterior >= self._best - noise

    def retreat(self) -> None:
        assert self._fallback is not None
        self._anderson.forget()
        self._shapes.shorten()
        self._estimate, self._fallback = self._fallback, None

    def free_shapes(self, evaluation: Evaluation, plain: Estimate) -> bool:
        """Lets groups leave the normal once the fit has settled; says whether any did."""
        estimate = self._estimate
        if not self._shapes.is_due(estimate.distance(plain).max()):
            return False
        bars = histogram_grid(self.grid) if self._adapts_grid else self.grid
        freed = self._shapes.choose(estimate, evaluation.expectations, evaluation.pseudo, bars)
        if freed is estimate:
            return False
        self._anderson.forget()
        self._estimate, self._fallback = freed, None
        self.likelihood_when_freed = evaluation.log_likelihood
        return True

    def extrapolate(self, evaluation: Evaluation, plain: Estimate) -> tuple[Estimate, Array]:
        """The best guess at the optimum, and how far each parameter has still to move."""
        problem, estimate = self._problem, self._estimate
        image, same_rule = plain, True
        if self._shapes.leads:
            expectations, pseudo = evaluation.expectations, evaluation.pseudo
            vector, same_rule = self._shapes.lead(estimate, plain, expectations, pseudo)
            image = _admissible(problem, plain, vector)
        if not same_rule or np.abs(image.vector - estimate.vector).max() > EXTRAPOLATE_WITHIN:
            self._anderson.forget()
        vector = self._anderson.extrapolate(estimate.vector, image.vector)
        guess = _admissible(problem, image, vector)
        if problem.distribution == "histogram":
            # Its likelihood is too flat to extrapolate that closely, so the step alone decides.
            return guess, estimate.distance(image)
        return guess, np.maximum(estimate.distance(image), estimate.distance(guess))

    def next_grid(self, evaluation: Evaluation, plain: Estimate) -> Quadrature:
        if not self._adapts_grid:
            return self.grid
        return suitable_grid(self._problem, plain, self.grid, evaluation.expectations)

    def advance(
        self,
        evaluation: Evaluation,
        guess: Estimate,
        plain: Estimate,
        grid: Quadrature,
        *,
        exact: bool,
    ) -> None:
        self._estimate, self._fallback, self._best = guess, plain, evaluation.log_posterior
        if exact != self.exact or grid is not self.grid:
            # The next likelihood is summed another way, and may differ a little for that alone.
            self._best -= 1e-6 * abs(self._best)
        self.grid, self.exact = grid, exact

    def outcome(
        self, evaluation: Evaluation, cycles: int, converged: bool, unsettled: Mask
    ) -> Outcome:
        return Outcome(
            self._estimate,
            evaluation.log_likelihood,
            cycles,
            converged,
            standard_grid(self._estimate, self.grid),
            evaluation.expectations,
            unsettled,
            tuple(self._shapes.p_values),
        )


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
