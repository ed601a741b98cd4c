"""Observed information of one group, by Louis's identity: complete less missing information."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from equate_lib.arrays import Array, Integers
from equate_lib.calibration import population_step
from equate_lib.calibration.e_step import Expectations, joint_coefficients, to_posterior
from equate_lib.calibration.sample import Chunk, ResponseBlock, Sample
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
    sample: Sample, items: ItemSet, population: Population, standard: Quadrature, e: Expectations
) -> ShapedInformation:
    seen = np.unique(np.concatenate([block.rows for block in sample.blocks]))
    own = items.select([items.ids[row] for row in seen])
    index, size = items.layout.index(own.ids), len(own.values)
    population_scores = population_step.scores(population, e.nodes)
    of_population = size + np.arange(len(population_scores))

    complete = population_step.complete_information(population, e)
    information = linalg.block_diag(complete_information(own, e.nodes, e.counts[seen]), complete)
    position = np.zeros(len(items.values), int)
    position[index] = np.arange(size)
    for block in sample.blocks:
        values, missing = _missing_information(
            sample, block, items, population.place(standard), population_scores
        )
        at = np.append(position[values], of_population)
        information[np.ix_(at, at)] -= missing
    gradient = np.append(
        own.gradient(e.nodes, e.counts[seen]).sum(axis=1), population_scores[:2] @ e.students
    )
    return ShapedInformation(GroupInformation(index, gradient, information), complete[2:, 2:])


def _missing_information(
    sample: Sample, block: ResponseBlock, items: ItemSet, grid: Quadrature, population_scores: Array
) -> tuple[Integers, Array]:
    """The sum over students of the posterior covariance of their complete-data scores.

    Done node by node this costs students x nodes x parameters^2. But a score is smooth in theta,
    so its covariance is a short series in the polynomials that are orthonormal under the
    student's posterior, and each term is two matrix products.
    """
    coefficients = joint_coefficients(block, items.log_probabilities(grid.nodes), grid).astype(
        np.float32
    )
    # The indicator column of each item's categories. Those of category 0 are appended.
    column = np.zeros((len(items), items.layout.width + 1), int)
    column[block.column_rows, block.column_categories] = np.arange(1, len(block.column_rows) + 1)
    # For each model block: the values, indicator rows (category, item), and the score's
    # dependence on theta for category 0 and for each indicator.
    parts, values = [], []
    for kind in items.layout.blocks:
        shown = np.isin(kind.rows, block.rows)
        if shown.any():
            dlog = kind.model.dlog_dparams(items.values[kind.index[shown]], grid.nodes)
            # A constant has no covariance, and would only bring rounding error.
            dlog = dlog - dlog[:, len(grid.nodes) // 2, None]
            columns = column[kind.rows[shown]]
            lowest = dlog[:, :, 0]
            changes = [(columns[:, k], dlog[:, :, k] - lowest) for k in range(1, kind.categories)]
            if columns[:, -1].any():
                changes.append((columns[:, -1], -lowest * (columns[:, -1] > 0)[:, None, None]))
            parts.append((lowest, changes))
            values.append(kind.index[shown].ravel())

    def by_value(table: Array) -> Array:
        return table.transpose(0, 2, 1).reshape(-1, table.shape[1])

    constant = np.vstack([*(by_value(lowest) for lowest, _ in parts), population_scores]).astype(
        np.float32
    )
    terms, start = [], 0
    for lowest, changes in parts:
        for columns, change in changes:
            table = by_value(change)
            # Most of these rows are zero in the divide-by-total models.
            live = np.flatnonzero(np.abs(table).max(axis=1) > 1e-9)
            terms.append(
                (
                    start + live,
                    np.repeat(columns, change.shape[2])[live],
                    table[live].astype(np.float32),
                )
            )
        start += lowest.shape[0] * lowest.shape[2]
    nodes = grid.nodes.astype(np.float32)[:, None]

    def work(chunk: Chunk) -> Array:
        indicators = chunk.indicators.astype(np.float32)
        posterior = coefficients @ indicators
        to_posterior(posterior)
        chosen = [indicators[columns] for _, columns, _ in terms]
        total, first = np.zeros((len(constant), len(constant))), 0.0
        previous = 0 * posterior
        current = np.ones_like(posterior)
        weighted = posterior
        norm = np.float32(0)
        for _ in range(MOST_TERMS):
            # Stieltjes's recurrence, for every student at once.
            following = (nodes - (weighted * current).T @ nodes[:, 0]) * current - norm * previous
            weighted = posterior * following
            norm = np.sqrt(np.einsum("qn,qn->n", weighted, following)) + np.float32(1e-6)
            previous, current, weighted = current, following / norm, weighted / norm
            scores = constant @ weighted
            for (rows, _, table), indicator in zip(terms, chosen, strict=True):
                scores[rows] += (table @ weighted) * indicator
            term = scores @ scores.T
            total += term
            first = first or float(np.trace(term))
            if np.trace(term) <= NEGLIGIBLE_TERM * first:
                break
        return total

    missing = sum(sample.map(work, block), np.zeros((len(constant), len(constant))))
    return np.concatenate([np.empty(0, int), *values]), missing
