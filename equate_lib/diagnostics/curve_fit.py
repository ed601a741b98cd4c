"""Fit as an effect size: the gap between an item's curves and the responses along theta."""

import numpy as np

from equate_lib.arrays import Array, ratio
from equate_lib.calibration.e_step import Expectations
from equate_lib.models.items import ItemSet, fit_scores


def rmsd(items: ItemSet, e: Expectations) -> Array:
    """(item,): the root mean squared gap in category probability, over students and categories."""
    students = e.counts.sum(axis=2, keepdims=True)
    gaps = np.square(e.counts - students * items.probabilities(e.nodes)) / students.clip(1e-9)
    categories = np.array([item.categories for item in items.items])
    return np.sqrt(ratio(gaps.sum(axis=(1, 2)), categories * students.sum(axis=(1, 2))))


def score_curves(items: ItemSet, e: Expectations, fewest: float) -> tuple[Array, Array]:
    """(item, node) observed and expected mean scores; observed is NaN under `fewest` students."""
    scores, students = fit_scores(items)[..., None], e.counts.sum(axis=2)
    observed = ratio((e.counts @ scores)[..., 0], np.where(students < fewest, 0, students))
    return observed, (items.probabilities(e.nodes) @ scores)[..., 0]
