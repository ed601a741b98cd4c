"""Each student's posterior, and what it would be without one response.

Where items are chosen by the responses, an item can be judged only against the ability that the
student's other responses show.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array, Integers
from equate_lib.calibration.e_step import posteriors
from equate_lib.calibration.sample import Sample
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population, Quadrature
from equate_lib.sparse import Column

SMALLEST_PROBABILITY = 1e-12


def grid_for(sample: Sample, items: ItemSet, population: Population) -> Quadrature:
    """Nodes no further apart than 1.2 SDs of the sharpest posterior."""
    information = items.information(population.mean + population.sd * np.arange(-3, 3.1, 0.5))
    peak = max(block.peak(information) for block in sample.blocks) * population.sd**2
    return population.place(
        Quadrature.standard_normal(np.clip(1.2 / np.sqrt(1 + peak), 0.05, 0.3), 5)
    )


@dataclass(frozen=True)
class Posteriors:
    nodes: Array
    weights: Array  # (person, node)

    @classmethod
    def of(cls, sample: Sample, items: ItemSet, grid: Quadrature) -> "Posteriors":
        return cls(grid.nodes, posteriors(sample, items, grid))

    def by_category(self, column: Column) -> Iterator[tuple[int, Integers, Array]]:
        """Each category that was given, its places in an item's column, and those posteriors."""
        persons, categories = column
        for category in np.flatnonzero(np.bincount(categories)).tolist():
            places = np.flatnonzero(categories == category)
            yield category, places, self.weights.take(persons[places], axis=0)

    def means_without(self, column: Column, curves: Array, values: Array) -> Array:
        """(response, value): posterior means of (node, value) `values`, given the other items.

        Dividing by the item's (node, category) `curves` takes its response out of the posterior.
        """
        result = np.empty((len(column[0]), values.shape[1]))
        with_ones = np.column_stack([np.ones(len(values)), values])
        for category, places, weights in self.by_category(column):
            divided = with_ones / curves[:, category, None].clip(SMALLEST_PROBABILITY)
            sums = weights @ divided.astype(weights.dtype)
            result[places] = sums[:, 1:] / sums[:, :1]
        return result
