"""The precision of the tests that students took, where many were given only part of the items."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from equate_lib.arrays import Array, Integers, ratio
from equate_lib.calibration.e_step import chunk_posteriors
from equate_lib.calibration.sample import Sample
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population, Quadrature
from equate_lib.scoring.classification import quality_of

# With fewer students given every item, the whole table's precision does not describe the scores.
MOSTLY_COMPLETE = 0.9
# Of the normal kernel that picks out the students near an ability, in their SDs.
BANDWIDTH = 0.2


@dataclass(frozen=True)
class TakenPrecision:
    """The scored students' thetas, each with the conditional SEM of the items that were given."""

    theta: Array
    csem: Array
    fewest: int

    @classmethod
    def of(cls, theta: Array, csem: Array, fewest: int) -> "TakenPrecision":
        known = np.isfinite(theta) & np.isfinite(csem)
        return cls(theta[known], csem[known], fewest)

    def csem_at(self, nodes: Array) -> Array:
        """(node,): the root mean square among the students nearby; NaN where they are few."""
        if len(self.theta) < max(self.fewest, 2):
            return np.full(len(nodes), np.nan)
        counts, edges = np.histogram(self.theta, 400)
        variances, _ = np.histogram(self.theta, edges, weights=self.csem**2)
        distances = (nodes[:, None] - (edges[1:] + edges[:-1]) / 2) / (self.theta.std() or 1)
        kernel = np.exp(-0.5 * np.square(distances / BANDWIDTH))
        nearby = kernel @ counts
        return np.sqrt(ratio(kernel @ variances, np.where(nearby < max(self.fewest, 1), 0, nearby)))

    def decision_quality(self, population: Population, theta_cuts: Array) -> Array:
        """(2, cut) accuracy and consistency, with each score normal about the true ability."""
        grid = population.place(Quadrature.standard_normal(0.02, 5))
        csem = self.csem_at(grid.nodes)
        if not (known := np.isfinite(csem)).any():
            return np.full((2, len(theta_cuts)), np.nan)
        csem = np.interp(grid.nodes, grid.nodes[known], csem[known])
        reaches = special.ndtr((grid.nodes - theta_cuts[:, None]) / csem)
        return quality_of(reaches, grid, theta_cuts)


def observed_quality(
    sample: Sample, items: ItemSet, population: Population, levels: Integers, theta_cuts: Array
) -> Array:
    """(2, cut) accuracy and consistency, whatever rule chose the items. `levels` is (person,).

    By Bayes' rule, the chance of reaching a cut at an ability is the share of the students'
    posteriors there that belongs to those who reached it.
    """
    grid = population.place(Quadrature.standard_normal(0.1, 5))
    by_level = np.zeros((len(theta_cuts) + 1, len(grid.nodes)))
    for persons, posterior in chunk_posteriors(sample, items, grid):
        by_level += (levels[persons] == np.arange(len(by_level))[:, None]) @ posterior.T
    students = by_level.sum(axis=0)
    reaches = by_level[::-1].cumsum(axis=0)[-2::-1] / students
    # Between the nodes the chance is nearly straight, and a cut may lie anywhere there.
    fine = np.linspace(grid.nodes[0], grid.nodes[-1], 1001)
    weights = np.interp(fine, grid.nodes, students)
    reaches = np.array([np.interp(fine, grid.nodes, of_cut) for of_cut in reaches])
    return quality_of(reaches, Quadrature(fine, weights / weights.sum()), theta_cuts)
