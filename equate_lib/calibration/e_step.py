"""The E step: the marginal likelihood, and how many students gave each response at each node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from equate_lib.arrays import Array, Integers
from equate_lib.calibration.sample import Chunk, ResponseBlock, Sample
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population, Quadrature


@dataclass(frozen=True)
class Expectations:
    log_likelihood: float
    nodes: Array
    students: Array  # (node,)
    counts: Array  # (item, node, category)

    def population(self) -> Population:
        """The mean and standard deviation of the students' posteriors, taken together."""
        share = self.students / self.students.sum()
        mean = share @ self.nodes
        return Population(float(mean), float(np.sqrt(share @ np.square(self.nodes - mean))))


def pooled_counts(expectations: Sequence[Expectations], pseudo: Array) -> tuple[Array, Array]:
    """All groups' nodes and counts side by side, with `pseudo` added to the first group's."""
    counts = np.concatenate([e.counts for e in expectations], axis=1)
    counts[:, : pseudo.shape[1]] += pseudo
    return np.concatenate([e.nodes for e in expectations]), counts


def to_posterior(log_joint: Array) -> Array:
    """Turn (node, person) log joint densities into posteriors in place; return log marginals."""
    peak = log_joint.max(axis=0)
    log_joint -= peak
    # Denormal numbers would slow every later product tenfold, and weigh nothing.
    np.maximum(log_joint, -50, out=log_joint)
    total = np.exp(log_joint, out=log_joint).sum(axis=0)
    log_joint *= 1 / total
    log_marginal: Array = peak + np.log(total)
    return log_marginal


def joint_coefficients(block: ResponseBlock, log_curves: Array, grid: Quadrature) -> Array:
    """(node, column), whose product with indicators is each person's log joint density."""
    coefficients = block.coefficients(log_curves)
    coefficients[:, 0] += np.log(grid.weights)
    return coefficients


def chunk_posteriors(
    sample: Sample, items: ItemSet, grid: Quadrature
) -> Iterator[tuple[Integers, Array]]:
    """Each chunk's persons, and their (node, person) posteriors in single precision."""
    log_curves = items.log_probabilities(grid.nodes)
    for block in sample.blocks:
        coefficients = joint_coefficients(block, log_curves, grid).astype(np.float32)

        def work(chunk: Chunk, coefficients: Array = coefficients) -> tuple[Integers, Array]:
            posterior = coefficients @ chunk.as_numbers(np.float32)
            to_posterior(posterior)
            return chunk.persons, posterior

        yield from sample.map(work, block)


def posteriors(sample: Sample, items: ItemSet, grid: Quadrature) -> Array:
    """(person, node)."""
    result = np.empty((len(sample), len(grid.nodes)), np.float32)
    for persons, posterior in chunk_posteriors(sample, items, grid):
        result[persons] = posterior.T
    return result


def e_step(
    sample: Sample, items: ItemSet, grid: Quadrature, dtype: DTypeLike = np.float64
) -> Expectations:
    """counts_iqk = the sum, over students who gave category k on item i, of their posterior at q.

    A posterior is proportional to w_q prod_i P_i(x_i | theta_q). `dtype` is the precision of the
    work within a chunk.
    """
    log_curves = items.log_probabilities(grid.nodes)
    counts, students = np.zeros_like(log_curves), np.zeros(len(grid.nodes))
    log_likelihood = 0.0
    for block in sample.blocks:
        coefficients = joint_coefficients(block, log_curves, grid).astype(dtype)

        def work(chunk: Chunk, coefficients: Array = coefficients) -> tuple[float, Array]:
            indicators = chunk.as_numbers(dtype)
            posterior = coefficients @ indicators
            return float(to_posterior(posterior).sum(dtype=float)), indicators @ posterior.T

        sums = np.zeros(coefficients.shape[::-1])
        for chunk_likelihood, chunk_sums in sample.map(work, block):
            log_likelihood += chunk_likelihood
            sums += chunk_sums
        block.tally(sums, counts)
        students += sums[0]
    # Category 0 is found by subtraction, which can round below zero.
    return Expectations(log_likelihood, grid.nodes, students, np.maximum(counts, 0))
