"""The distribution of raw scores at each ability (Lord and Wingersky's recursion)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equate_lib.arrays import Array, Integers
from equate_lib.models.items import ItemSet, Layout
from equate_lib.scales import Quadrature

# Weighted points are whole numbers of this fraction.
POINT_RESOLUTION = 100


@dataclass(frozen=True)
class RawScale:
    """Raw scores are lowest + unit * step. Under weights, no responses add up to some steps."""

    lowest: float
    unit: float
    steps: Integers  # (item, category): how many units each category adds

    @classmethod
    def of(cls, layout: Layout) -> "RawScale":
        least = np.array([min(item.points or [0]) for item in layout.items])
        fine = np.rint(POINT_RESOLUTION * (layout.points - least[:, None]).clip(0)).astype(int)
        unit = int(np.gcd.reduce(np.append(fine, POINT_RESOLUTION)))
        return cls(float(least.sum()), unit / POINT_RESOLUTION, fine // unit)

    @property
    def step_count(self) -> int:
        """From the lowest score to the highest, attainable or not."""
        return int(self.steps.max(axis=1).sum()) + 1

    @cached_property
    def attainable(self) -> Integers:
        """(score,): the steps that some pattern of responses adds up to, in order."""
        reached = np.arange(self.step_count) == 0
        for item_steps in self.steps:
            totals = np.flatnonzero(reached)[:, None] + item_steps
            reached[:] = False
            reached[totals] = True
        return np.flatnonzero(reached)

    @property
    def scores(self) -> Array:
        """(score,): the attainable raw scores, which are the rows of every table."""
        return np.round(self.lowest + self.unit * self.attainable, 6)

    def step_of(self, raw: Array) -> Integers:
        return np.rint((raw - self.lowest) / self.unit).astype(int)


def lord_wingersky(distribution: Array, curves: Array, steps: Integers) -> Array:
    """f_i(x) = sum_k f_(i-1)(x - step_ik) P_ik, for each item i in turn."""
    for item_curves, item_steps in zip(curves, steps, strict=True):
        longer = np.zeros((len(distribution) + item_steps.max(), distribution.shape[1]))
        for curve, step in zip(item_curves.T, item_steps, strict=True):
            if curve.any():
                longer[step : step + len(distribution)] += distribution * curve
        distribution = longer
    return distribution


def rest_distributions(
    curves: Array, steps: Integers, others: Array | None = None
) -> Iterator[Array]:
    """For each item in turn, the distribution of the score on all the other items.

    Halving the set shares the work, so that n items take n log n additions rather than n^2.
    """
    others = np.ones((1, curves.shape[1])) if others is None else others
    if len(curves) == 1:
        yield others
        return
    first, second = slice(len(curves) // 2), slice(len(curves) // 2, None)
    for own, rest in ((first, second), (second, first)):
        yield from rest_distributions(
            curves[own], steps[own], lord_wingersky(others, curves[rest], steps[rest])
        )


def raw_distribution(items: ItemSet, theta: Array) -> Array:
    """(step, node), with zeros at the steps that are not attainable."""
    no_items = np.ones((1, len(theta)))
    return lord_wingersky(no_items, items.probabilities(theta), RawScale.of(items.layout).steps)


def summed_score_eap(items: ItemSet, prior: Quadrature) -> tuple[Array, Array]:
    """The posterior mean and SD of theta given only the raw score, for each attainable score.

    A score so unlikely that its probability underflows takes the values between its neighbours'.
    """
    joint = raw_distribution(items, prior.nodes) * prior.weights
    possible = np.flatnonzero(joint.sum(axis=1) > 0)
    posterior = joint[possible] / joint[possible].sum(axis=1, keepdims=True)
    mean = posterior @ prior.nodes
    sd = np.sqrt((posterior * np.square(prior.nodes - mean[:, None])).sum(axis=1))
    attainable = RawScale.of(items.layout).attainable
    return np.interp(attainable, possible, mean), np.interp(attainable, possible, sd)
