"""What a calibration estimates from what, and a point in the space that it searches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.calibration import population_step
from equate_lib.calibration.priors import Priors
from equate_lib.calibration.sample import Sample
from equate_lib.config.choices import Distribution
from equate_lib.models.items import ItemSet, Layout
from equate_lib.scales import Population


@dataclass(frozen=True)
class Problem:
    """What is estimated from what."""

    samples: Sequence[Sample]
    free: Mask  # (value,)
    anchored: bool  # fixed items set the scale; otherwise the first group does
    priors: Priors
    steadied: Mask  # (item,) given pseudo-responses
    distribution: Distribution = "normal"
    # Under `auto`, whether the groups keep the kind of shape that they start with.
    shapes_settled: bool = False

    @property
    def layout(self) -> Layout:
        return self.samples[0].layout

    @cached_property
    def free_populations(self) -> Mask:
        """(group, 2): which means and standard deviations are estimated."""
        free = np.ones((len(self.samples), 2), bool)
        if not self.anchored:
            free[0] = False, self.layout.slopes("unit").any()
        return free

    @cached_property
    def scale_free(self) -> bool:
        """Whether moving the scale costs nothing: no prior and no held slope resists it."""
        return self.priors.scale_free and bool(self.free[self.layout.slopes("free")].all())

    @cached_property
    def bounds(self) -> Array:
        bounds = np.empty((2, len(self.free)))
        for block in self.layout.blocks:
            bounds[:, block.index] = block.model.bounds(block.categories)[:, None]
        return np.where(self.free, bounds, [[-np.inf], [np.inf]])

    def interior(self, items: ItemSet) -> Mask:
        """(value,): those that are estimated and do not rest on a bound."""
        low, high = self.bounds
        result: Mask = self.free & (items.values > low) & (items.values < high)
        return result


@dataclass(frozen=True)
class Estimate:
    items: ItemSet
    populations: tuple[Population, ...]

    @cached_property
    def vector(self) -> Array:
        return np.concatenate(
            [self.items.values, *map(population_step.to_vector, self.populations)]
        )

    def at(self, vector: Array) -> "Estimate":
        sizes = [len(population_step.to_vector(x)) for x in self.populations]
        values, *parts = np.split(vector, np.cumsum([len(self.items.values), *sizes[:-1]]))
        populations = map(population_step.from_vector, self.populations, parts)
        return Estimate(self.items.with_values(values), tuple(populations))

    def distance(self, other: "Estimate") -> Array:
        """In each item value, and then in each group's mean and log SD.

        A shape is judged through these. Parts of it that move neither may be all but undetermined.
        """
        moments = [
            (ours.mean - theirs.mean, np.log(ours.sd / theirs.sd))
            for ours, theirs in zip(self.populations, other.populations, strict=True)
        ]
        result: Array = np.abs(np.append(self.items.values - other.items.values, moments))
        return result
