"""Observed information of one group, by Louis's identity: complete less missing information."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from equate_lib.arrays import Array, Integers
from equate_lib.calibration import population_step
from equate_lib.calibration.complete_scores import CompleteScores, SparseScores
from equate_lib.calibration.e_step import Expectations, joint_coefficients, to_posterior
from equate_lib.calibration.sample import Chunk, ResponseBlock, Sample, SparseBlock
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population, Quadrature
from equate_lib.uncertainty import root_of_inverse

# The series for the missing information stops at a term this small beside its first.
NEGLIGIBLE_TERM = 2e-3
MOST_TERMS = 10


@dataclass(frozen=True)
class GroupInformation:
    """Derivatives of a group's log-likelihood in its items' values, then its mean and SD."""

    index: Integers  # those values' positions among all items' values
    gradient: Array
    information: Array


@dataclass(frozen=True)
class ShapedInformation:
    """The same, with the information's last rows and columns for the shape of the distribution."""

    with_shape: GroupInformation
    complete: Array  # about the shape, were the abilities known

    def profiled(self, assumed: float) -> GroupInformation:
        """What is left for the others when the shape is estimated too.

        The share `assumed` of the complete information about the shape is added to the observed.
        """
        information, kept = self.with_shape.information, len(self.with_shape.gradient)
        if kept == len(information):
            return self.with_shape
        of_shape = information[kept:, kept:] + assumed * self.complete
        lost = information[:kept, kept:] @ root_of_inverse(of_shape)
        return replace(self.with_shape, information=information[:kept, :kept] - lost @ lost.T)


def complete_information(items: ItemSet, nodes: Array, counts: Array) -> Array:
    """(value, value): minus the Hessian of the expected log-likelihood. Items do not interact."""
    result = np.zeros((len(items.values), len(items.values)))
    for block in items.layout.blocks:
        params, block_counts = items.values[block.index], counts[block.rows, :, : block.categories]
        for column, step in enumerate(1e-8 * np.eye(params.shape[1])):
            change = block.model.dlog_dparams(params - step, nodes) - block.model.dlog_dparams(
                params + step, nodes
            )
            result[block.index, block.index[:, column, None]] = (
                np.einsum("iqk,iqkp->ip", block_counts, change) / 2e-8
            )
    return (result + result.T) / 2


def group_information(
    sample: Sample,
    items: ItemSet,
    about: ItemSet,
    population: Population,
    standard: Quadrature,
    e: Expectations,
) -> ShapedInformation:
    """E(-Hessian | responses) - Cov(score | responses), of the complete-data log-likelihood.

    It is `about` these among the items, in their order, and takes the others as known.
    """
    seen = np.unique(np.concatenate([block.rows for block in sample.blocks]))
    seen = np.intersect1d(seen, items.layout.rows(about.ids))
    own = items.select([items.ids[row] for row in seen])
    counts = e.counts[seen, :, : own.layout.width]
    index, size = about.layout.index(own.ids), len(own.values)
    population_scores = population_step.scores(population, e.nodes)
    of_population = size + np.arange(len(population_scores))

    complete = population_step.complete_information(population, e)
    information = linalg.block_diag(complete_information(own, e.nodes, counts), complete)
    position = np.zeros(len(items.values), int)
    position[items.layout.index(own.ids)] = np.arange(size)
    for block in sample.blocks:
        values, missing = _missing_information(
            sample, block, items, seen, population.place(standard), population_scores
        )
        at = np.append(position[values], of_population)
        information[np.ix_(at, at)] -= missing
    gradient = np.append(
        own.gradient(e.nodes, counts).sum(axis=1), population_scores[:2] @ e.students
    )
    return ShapedInformation(GroupInformation(index, gradient, information), complete[2:, 2:])


def _missing_information(
    sample: Sample,
    block: ResponseBlock,
    items: ItemSet,
    rows: Integers,
    grid: Quadrature,
    population_scores: Array,
) -> tuple[Integers, Array]:
    """The sum over students of the posterior covariance of their complete-data scores.

    Done node by node this costs students x nodes x parameters^2. But a score is smooth in theta,
    so its covariance is a short series in the polynomials that are orthonormal under the
    student's posterior, and each term is two matrix products.
    """
    log_curves = items.log_probabilities(grid.nodes)
    coefficients = joint_coefficients(block, log_curves, grid).astype(np.float32)
    kind = SparseScores if isinstance(block, SparseBlock) else CompleteScores
    scores = kind.of(block, items, np.intersect1d(rows, block.rows), grid.nodes, population_scores)
    shape = (len(scores.values) + len(population_scores),) * 2

    def of_chunk(chunk: Chunk) -> Array:
        indicators = chunk.as_numbers(np.float32)
        posterior = coefficients @ indicators
        to_posterior(posterior)
        total, first = np.zeros(shape), 0.0
        for term in scores.series(indicators, _weighted_polynomials(grid.nodes, posterior)):
            total += term
            first = first or float(np.trace(term))
            if np.trace(term) <= NEGLIGIBLE_TERM * first:
                break
        return total

    return scores.values, sum(sample.map(of_chunk, block), np.zeros(shape))


def _weighted_polynomials(nodes: Array, posterior: Array) -> Iterator[Array]:
    """(node, person): each student's orthonormal polynomials from degree 1, times the posterior.

    They come from the three-term recurrence, for every student at once.
    """
    theta = nodes.astype(np.float32)
    previous, current = np.zeros_like(posterior), np.ones_like(posterior)
    weighted, norm = posterior, np.float32(0)
    for _ in range(MOST_TERMS):
        centre = (weighted * current).T @ theta
        following = (theta[:, None] - centre) * current - norm * previous
        weighted = posterior * following
        norm = np.sqrt(np.einsum("qn,qn->n", weighted, following)) + np.float32(1e-6)
        previous, current, weighted = current, following / norm, weighted / norm
        yield weighted
