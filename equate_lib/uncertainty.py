"""Errors of estimates, kept by source so that shared calibrations are counted once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from equate_lib.arrays import Array, Integers

# Starts the name of each source that is a choice of anchors. No form's name can.
ANCHORS = "anchors:"
# Starts the name of each source that is an item's distance from the centre of the prior on c.
PRIOR = "prior:"


@dataclass(frozen=True)
class Uncertainty:
    """The error of a vector of estimates, as `matrix @ e` with e ~ N(0, I).

    Each column belongs to a named source, and sources are independent. Two estimates that draw on
    one source are correlated through it, which is what the delta method along a chain needs.
    """

    matrix: Array  # (estimate, column)
    sources: Mapping[str, int]  # how many columns each has, in order

    # Makes numpy hand `jacobian @ uncertainty` to __rmatmul__.
    __array_ufunc__ = None

    @classmethod
    def unknown(cls, size: int) -> "Uncertainty":
        """Of estimates that are exact, or of whose errors nothing is known."""
        return cls(np.zeros((size, 0)), {})

    @classmethod
    def of(cls, source: str, loadings: Array) -> "Uncertainty":
        return cls(loadings, {source: loadings.shape[1]})

    @property
    def size(self) -> int:
        return len(self.matrix)

    @property
    def known(self) -> bool:
        return bool(self.sources)

    def __rmatmul__(self, jacobian: Any) -> "Uncertainty":
        """The delta method. The (result, estimate) derivatives may be a sparse array."""
        return Uncertainty(jacobian @ self.matrix, self.sources)

    def __add__(self, other: "Uncertainty") -> "Uncertainty":
        sources = {**self.sources, **other.sources}
        total = self._loadings_on(sources)
        for theirs, ours in _common_columns(other.sources, sources):
            total[:, ours] += other.matrix[:, theirs]
        return Uncertainty(total, sources)

    def __getitem__(self, rows: Any) -> "Uncertainty":
        return Uncertainty(self.matrix[rows], self.sources)

    def scatter(self, rows: Any, size: int) -> "Uncertainty":
        """These errors at `rows` of a longer vector whose other entries are exact."""
        spread = np.zeros((size, self.matrix.shape[1]))
        spread[rows] = self.matrix
        return Uncertainty(spread, self.sources)

    def only(self, *, anchors: bool) -> "Uncertainty":
        """The part from the choice of anchors, or the part from sampling students."""
        kept = {name: n for name, n in self.sources.items() if name.startswith(ANCHORS) == anchors}
        return self if kept == self.sources else Uncertainty(self._loadings_on(kept), kept)

    def renamed(self, names: Mapping[str, str]) -> "Uncertainty":
        return Uncertainty(self.matrix, {names.get(x, x): n for x, n in self.sources.items()})

    def covariance(self) -> Array:
        return self.matrix @ self.matrix.T

    def covariance_with(self, other: "Uncertainty") -> Array:
        """(estimate, other's estimate)."""
        return self.matrix @ other._loadings_on(self.sources).T

    def block_covariances(self, rows: Integers, other: "Uncertainty", its_rows: Integers) -> Array:
        """(block, row, its row): the covariances within each of some (block, row) positions."""
        result = np.zeros((*rows.shape, its_rows.shape[1]))
        for ours, theirs in _common_columns(self.sources, other.sources):
            result += self.matrix[rows, ours] @ other.matrix[its_rows, theirs].mT
        return result

    def standard_errors(self) -> Array:
        """NaN, not zero, where nothing is known about the error."""
        if not self.known:
            return np.full(self.size, np.nan)
        errors: Array = np.sqrt(np.vecdot(self.matrix, self.matrix))
        return errors

    def _loadings_on(self, sources: Mapping[str, int]) -> Array:
        """A new matrix with these sources' columns; zero for those that play no part here."""
        loadings = np.zeros((self.size, sum(sources.values())))
        for ours, theirs in _common_columns(self.sources, sources):
            loadings[:, theirs] = self.matrix[:, ours]
        return loadings


def _common_columns(
    first: Mapping[str, int], second: Mapping[str, int]
) -> Iterator[tuple[slice, slice]]:
    """Where the sources that both have lie in each. Neighbours are joined, to be copied at once."""
    starts = dict(zip(second, accumulate(second.values(), initial=0), strict=False))
    in_first = in_second = width = 0
    for name, start in zip(first, accumulate(first.values(), initial=0), strict=False):
        if name not in starts:
            continue
        if (start, starts[name]) != (in_first + width, in_second + width):
            yield slice(in_first, in_first + width), slice(in_second, in_second + width)
            in_first, in_second, width = start, starts[name], 0
        width += first[name]
    yield slice(in_first, in_first + width), slice(in_second, in_second + width)


def root_of_inverse(information: Array) -> Array:
    """L with L @ L.T the inverse of `information`, or of each matrix in a stack of them.

    A direction that the data do not determine gets a very large error instead of a failure.
    """
    scale = 1 / np.sqrt(np.maximum(np.diagonal(information, axis1=-2, axis2=-1), 1e-12))
    values, vectors = np.linalg.eigh(information * scale[..., None] * scale[..., None, :])
    root: Array = scale[..., None] * vectors / np.sqrt(np.maximum(values, 1e-9))[..., None, :]
    return root
