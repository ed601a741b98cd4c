"""The EM's quadrature: equally spaced nodes for N(0, 1), which each group moves onto itself."""

from collections.abc import Sequence

import numpy as np

from equate_lib.calibration.e_step import Expectations
from equate_lib.calibration.problem import Estimate, Problem
from equate_lib.scales import Population, Quadrature
from equate_lib.shapes import Histogram, Smooth

# In standard deviations of the group, as the customary 41 nodes from -5 to 5 have them.
HISTOGRAM_SPACING, HISTOGRAM_REACH = 0.25, 5.0


def suitable_grid(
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
        peak = max(block.peak(information) for block in sample.blocks)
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
    return Quadrature.standard_normal(
        min(spacing, 0.92 * widest), reach + 1.5 if cramped else reach
    )


def _share_at_the_ends(population: Population, e: Expectations, reach: float) -> float:
    """Of the students, at the grid's ends or beyond. A histogram's own nodes never change."""
    if isinstance(population.shape, Histogram):
        return 0.0
    beyond = population.shape.share_beyond(reach) if isinstance(population.shape, Smooth) else 0.0
    return float(e.students[[0, -1]].sum() / e.students.sum()) + beyond


def standard_grid(estimate: Estimate, grid: Quadrature) -> Quadrature:
    """The first group's nodes in its own SDs, with normal weights."""
    shape = estimate.populations[0].shape
    return Population().weigh(shape.nodes) if isinstance(shape, Histogram) else grid


def histogram_grid(grid: Quadrature) -> Quadrature:
    spacing = float(grid.nodes[1] - grid.nodes[0])
    return Quadrature.standard_normal(min(spacing, HISTOGRAM_SPACING), HISTOGRAM_REACH)
