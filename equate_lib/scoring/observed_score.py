"""IRT observed-score equating."""

import numpy as np

from equate_lib.arrays import Array
from equate_lib.classical.equipercentile import equipercentile
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population, Quadrature
from equate_lib.scoring.summed import RawScale, raw_distribution
from equate_lib.shapes import Normal


def synthetic_population(new: Population, base: Population, new_weight: float) -> Quadrature:
    """The two groups mixed: on the customary 81 points from -4 to 4, if both are normal.

    The points reach further when those would cut off more than about 1% of either group. Groups of
    other shapes keep their own nodes.
    """
    if all(isinstance(x.shape, Normal) and abs(x.mean) + 2.4 * x.sd <= 4 for x in (new, base)):
        nodes = np.linspace(-4, 4, 81)
    elif isinstance(new.shape, Normal) and isinstance(base.shape, Normal):
        low = min(group.mean - 4 * group.sd for group in (new, base))
        nodes = np.linspace(low, max(group.mean + 4 * group.sd for group in (new, base)), 161)
    else:
        ours, theirs = new.place(), base.place()
        return Quadrature(
            np.append(ours.nodes, theirs.nodes),
            np.append(new_weight * ours.weights, (1 - new_weight) * theirs.weights),
        )
    weights = new_weight * new.weigh(nodes).weights + (1 - new_weight) * base.weigh(nodes).weights
    return Quadrature(nodes, weights)


def observed_score_equivalents(new: ItemSet, base: ItemSet, population: Quadrature) -> Array:
    """The base raw score with the percentile rank of each attainable new score, by the model."""
    shares = [raw_distribution(x, population.nodes) @ population.weights for x in (new, base)]
    new_scale, base_scale = RawScale.of(new.layout), RawScale.of(base.layout)
    return base_scale.lowest + base_scale.unit * equipercentile(*shares)[new_scale.attainable]
