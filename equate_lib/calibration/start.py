"""Starting values."""

from collections.abc import Sequence

import numpy as np

from equate_lib.arrays import Array
from equate_lib.calibration.sample import Sample
from equate_lib.models.items import ItemSet, Layout


def starting_values(samples: Sequence[Sample], counts: Array) -> ItemSet:
    """Rough parameters for a standard population, from (item, category) counts."""
    layout = samples[0].layout
    rounds = max(block.model.standing_rounds for block in layout.blocks)
    standing = _standing(samples, counts, rounds) if rounds else np.zeros_like(counts)
    values = np.empty(layout.offsets[-1])
    for block in layout.blocks:
        smoothed = counts[block.rows, : block.categories] + 0.5
        values[block.index] = block.model.start(
            smoothed / smoothed.sum(axis=1, keepdims=True), standing[block.rows, : block.categories]
        )
    return ItemSet(layout, values)


def _standing(samples: Sequence[Sample], counts: Array, rounds: int) -> Array:
    """(item, category): the mean standardised ability of each category's choosers.

    Options have no order to score by, so abilities and option values are averaged from each
    other in turn. That finds the main dimension of the data, beside which lies the best optimum.
    """
    layout = samples[0].layout
    merit = _merit(layout, counts)
    standing = merit + 0.1 * _centred(np.arange(layout.width) * np.ones_like(counts), counts)
    for _ in range(rounds):
        abilities = [s.per_person([standing[:, None]], np.asarray, np.float32)[0] for s in samples]
        spread = np.concatenate(abilities).std() or 1.0
        sums = [
            sample.category_sums((ability / spread).astype(np.float32)[:, None])[:, 0]
            for sample, ability in zip(samples, abilities, strict=True)
        ]
        # A student's own choice would vouch for itself, so it is taken out at the end.
        own = standing / spread
        standing = _centred(np.sum(sums, axis=0) / (counts + 2), counts)
    standing -= own * counts / (counts + 2)
    if not layout.points.any():
        merit = _presumed_merit(standing, counts, merit)
    return standing if (counts * merit * standing).sum() >= 0 else -standing


def _merit(layout: Layout, counts: Array) -> Array:
    """(item, category): points where any item has them, else 1 for the most popular option."""
    popular = counts == counts.max(axis=1, keepdims=True)
    return _centred(layout.points if layout.points.any() else popular * 1.0, counts)


def _presumed_merit(standing: Array, counts: Array, popular: Array) -> Array:
    """With no key, the data cannot say which end of the scale is high.

    By convention the higher-numbered categories are the better. The most popular options are
    taken as the best instead when they lie at one end, more clearly than chance would put them.
    """
    order = _centred(np.arange(counts.shape[1]) * np.ones_like(counts), counts)

    def agreement(merit: Array) -> float:
        products = [
            (counts * x * y).sum(axis=1)
            for x, y in ((merit, standing), (merit, merit), (standing, standing))
        ]
        return abs(float(np.mean(products[0] / np.sqrt(products[1] * products[2] + 1e-12))))

    by_chance = 2 / np.sqrt((counts > 0).sum() - len(counts))
    return popular if agreement(popular) > max(agreement(order), min(by_chance, 0.5)) else order


def _centred(values: Array, counts: Array) -> Array:
    students = counts.sum(axis=1, keepdims=True).clip(1e-9)  # A pool's item may have none.
    mean = (values * counts).sum(axis=1, keepdims=True) / students
    result: Array = values - mean
    return result
