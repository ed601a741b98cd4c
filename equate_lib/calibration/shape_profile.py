"""The likelihood along the smooth densities' coefficients, with everything else following them.

Items can mimic much of a change of shape. So a test of normality must allow for their estimation,
and plain EM, which moves shapes and items in turn, creeps. This profile serves both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from equate_lib.arrays import Array, Integers
from equate_lib.calibration import population_step
from equate_lib.calibration.e_step import Expectations, pooled_counts, posteriors
from equate_lib.calibration.problem import Estimate, Problem
from equate_lib.calibration.sample import Sample
from equate_lib.models.items import ItemSet
from equate_lib.responses import Responses
from equate_lib.scales import Population

# The information is taken from this many students of a group, or three for each parameter if more.
ENOUGH_STUDENTS = 1000


@dataclass(frozen=True)
class ShapeProfile:
    entries: Integers  # of the coefficients, in the estimate's vector
    coefficients: Array  # where the profile was found
    directions: Array  # (entry, coefficient): how the best of the whole vector moves with each
    covariance: Array  # of the coefficients

    @classmethod
    def at(
        cls, problem: Problem, estimate: Estimate, expectations: Sequence[Expectations]
    ) -> "ShapeProfile":
        information = _information(problem, estimate, expectations)
        # A shared slope is one parameter in many places, and only sets the unit. It stays put.
        follows = [problem.interior(estimate.items) & ~problem.layout.slopes("shared")]
        is_coefficient = [np.zeros(len(problem.free), bool)]
        for population, free in zip(estimate.populations, problem.free_populations, strict=True):
            terms = len(population_step.to_vector(population)) - 2
            follows.append(np.array([*free, *[False] * terms]))
            is_coefficient.append(np.arange(2 + terms) >= 2)
        others = np.flatnonzero(np.concatenate(follows))
        entries = np.flatnonzero(np.concatenate(is_coefficient))

        directions = np.zeros((len(information), len(entries)))
        directions[entries] = np.eye(len(entries))
        factor = linalg.cho_factor(information[np.ix_(others, others)], check_finite=False)
        directions[others] = -linalg.cho_solve(factor, information[np.ix_(others, entries)])
        covariance = np.linalg.inv(information[entries] @ directions)
        return cls(entries, estimate.vector[entries], directions, covariance)

    def newton_step(
        self,
        problem: Problem,
        estimate: Estimate,
        expectations: Sequence[Expectations],
        pseudo: Array,
    ) -> Array:
        """(coefficient,). `pseudo` has the counts that steady some items."""
        slope = _gradient(problem, estimate, expectations, pseudo) @ self.directions
        step: Array = self.covariance @ slope
        return step


def normality_p(step: Array, covariance: Array) -> float:
    """Rao's score test that one group's coefficients are 0, from the Newton step away from there.

    Skewness, the usual departure, is tested alone and then with the other terms. The result is
    twice the smaller p.
    """
    information = np.linalg.inv(covariance)
    score = information @ step
    skewness_alone = special.chdtrc(1, score[0] ** 2 / information[0, 0])
    all_terms = special.chdtrc(len(score), score @ step)
    return float(min(1, 2 * skewness_alone, 2 * all_terms))


def can_be_tested(problem: Problem, sample: Sample) -> bool:
    """With hardly more students than parameters, items can mimic any shape."""
    return len(sample) >= 1.5 * _parameter_count(problem, sample)


def _parameter_count(problem: Problem, sample: Sample) -> int:
    return int(problem.free[problem.layout.index(_seen(sample))].sum()) + 2


def _seen(sample: Sample) -> list[str]:
    rows = np.unique(np.concatenate([block.rows for block in sample.blocks]))
    return [sample.layout.ids[row] for row in rows]


def _gradient(
    problem: Problem, estimate: Estimate, expectations: Sequence[Expectations], pseudo: Array
) -> Array:
    """Of the log posterior, in the estimate's vector."""
    items = estimate.items
    by_items = items.gradient(*pooled_counts(expectations, pseudo)).sum(axis=1)
    for block in items.layout.blocks:
        params, free = items.values[block.index], problem.free[block.index]
        by_items[block.index] += problem.priors.derivatives(block, params, free)[0]
    parts = [np.where(problem.interior(items), by_items, 0)]
    for population, e in zip(estimate.populations, expectations, strict=True):
        of_prior = population_step.prior_curvature(population) * population_step.to_vector(
            population
        )
        parts.append(population_step.vector_scores(population, e.nodes) @ e.students - of_prior)
    return np.concatenate(parts)


def _information(
    problem: Problem, estimate: Estimate, expectations: Sequence[Expectations]
) -> Array:
    """Sums of products of the students' scores, with the priors' curvature."""
    items, size = estimate.items, len(estimate.vector)
    information, start = np.zeros((size, size)), len(items.values)
    estimated = np.logical_or.reduceat(problem.free, items.layout.offsets[:-1])
    for block in items.layout.blocks:
        information[block.index[:, :, None], block.index[:, None]] = problem.priors.derivatives(
            block, items.values[block.index], problem.free[block.index]
        )[1]
    for sample, population, e in zip(
        problem.samples, estimate.populations, expectations, strict=True
    ):
        parameters, seen = _parameter_count(problem, sample), _seen(sample)
        taken = min(len(sample), max(ENOUGH_STUDENTS, 3 * parameters))
        # Spread over the whole file, which may be sorted by school or by score.
        some = sample.responses.take(np.arange(taken) * len(sample) // taken)
        own = items.select([id for id in seen if estimated[items.layout.row[id]]])
        posterior = posteriors(Sample.of(some, items.layout), items, population.weigh(e.nodes)).T
        scores = _student_scores(some.select(own.ids).dense(), own, population, e.nodes, posterior)
        of_population = start + np.arange(len(scores) - len(own.values))
        at = np.append(items.layout.index(own.ids), of_population)
        # As in a regression, fitting the other parameters uses up one student for each.
        information[np.ix_(at, at)] += (scores @ scores.T) * (
            len(sample) / max(taken - parameters, taken / 3)
        )
        information[of_population, of_population] += population_step.prior_curvature(population)
        start += len(of_population)
    # Keeps it positive definite where an item has too few responses to say anything.
    information[np.diag_indices(size)] += 1e-3 + 1e-4 * np.diag(information)
    return information


def _student_scores(
    responses: Responses, items: ItemSet, population: Population, nodes: Array, posterior: Array
) -> Array:
    """(parameter, person): derivatives of each student's marginal log-likelihood."""
    by_population = population_step.vector_scores(population, nodes).astype(np.float32)
    scores = np.empty((len(items.values) + len(by_population), len(responses)), np.float32)
    scores[len(items.values) :] = by_population @ posterior
    for block in items.layout.blocks:
        dlog = block.model.dlog_dparams(items.values[block.index], nodes).astype(np.float32)
        given = responses.categories.T[block.rows, None]
        total = np.zeros((*block.index.shape, len(responses)), np.float32)
        for category in range(block.categories):
            table = dlog[:, :, category].transpose(0, 2, 1).reshape(-1, len(nodes))
            total += (table @ posterior).reshape(total.shape) * (given == category)
        scores[block.index] = total
    return scores
