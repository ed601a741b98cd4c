"""One group's students, counted by one score or by two, with their sampling weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array, Integers
from equate_lib.errors import InputError, listing


@dataclass(frozen=True)
class Frequencies:
    """Each axis has a place for every score that can be earned, whether or not anyone did."""

    scales: tuple[Array, ...]  # the scores along each axis, rising, in any steps
    weights: Array  # the sum of the students' weights in each cell
    squared_weights: Array  # the sum of their squares

    @classmethod
    def of(cls, counts: Array, *scales: Array) -> "Frequencies":
        """From counts of unweighted students. Without `scales`, scores run 0, 1, ..."""
        counts = np.asarray(counts, float)
        axes = tuple(np.asarray(scale, float) for scale in scales or map(np.arange, counts.shape))
        return cls(axes, counts, counts)

    @classmethod
    def tally(
        cls, scales: Sequence[Array], scores: Sequence[Array], weights: Array | None = None
    ) -> "Frequencies":
        """From the students' own `scores`, one (person,) array for each scale."""
        axes = tuple(np.asarray(scale, float) for scale in scales)
        shape = tuple(map(len, axes))
        places = [_places(np.asarray(own), axis) for own, axis in zip(scores, axes, strict=True)]
        cells = np.ravel_multi_index(places, shape)
        weights = np.ones(len(cells)) if weights is None else np.asarray(weights, float)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("A sampling weight is missing or negative. Give each student one.")
        sums, squares = (
            np.bincount(cells, power, int(np.prod(shape))).reshape(shape).astype(float)
            for power in (weights, weights**2)
        )
        return cls(axes, sums, squares)

    @property
    def effective_n(self) -> float:
        """Kish's (sum w)^2 / sum w^2, which without weights is the number of students."""
        squares = self.squared_weights.sum()
        return float(self.weights.sum() ** 2 / squares) if squares else 0.0

    @property
    def counts(self) -> Array:
        """The weighted frequencies, scaled to sum to the effective n."""
        counts: Array = self.weights * (self.effective_n / (self.weights.sum() or 1))
        return counts

    @property
    def weighted(self) -> bool:
        """Whether the students' weights differ from cell to cell."""
        typical = self._typical_weights()
        return not np.allclose(typical, typical[0], rtol=1e-9, atol=0)

    def resample(self, rng: np.random.Generator) -> Array:
        """`counts` of a bootstrap sample of the students, at a cost that is free of their number.

        A cell stands for as many equally weighted students as give its sum the same variance.
        """
        occupied, typical = self.weights > 0, self._typical_weights()
        students = self.weights[occupied] / typical
        n, drawn = students.sum(), np.zeros(self.weights.shape)
        drawn[occupied] = typical * rng.multinomial(round(n), students / n)
        counts: Array = drawn * (self.effective_n / drawn.sum())
        return counts

    def _typical_weights(self) -> Array:
        """(occupied cell,): sum w^2 / sum w."""
        occupied = self.weights > 0
        return self.squared_weights[occupied] / self.weights[occupied]


def _places(scores: Array, scale: Array) -> Integers:
    places = np.searchsorted((scale[:-1] + scale[1:]) / 2, scores)
    stray = ~np.isclose(scale[places], scores, rtol=0, atol=1e-5)
    if stray.any():
        raise InputError(
            f"These scores are not on the scale from {scale[0]:g} to {scale[-1]:g}: "
            f"{listing(f'{score:g}' for score in np.unique(scores[stray]))}. "
            "Count only students who took the same items."
        )
    return places
