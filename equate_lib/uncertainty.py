"""Errors of estimates, kept by source so that shared calibrations are counted once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from equate_lib.arrays import Array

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

    def __rmatmul__(self, jacobian: Array) -> "Uncertainty":
        return Uncertainty(jacobian @ self.matrix, self.sources)

    def __add__(self, other: "Uncertainty") -> "Uncertainty":
        sources = {**self.sources, **other.sources}
        total = Uncertainty(np.zeros((self.size, sum(sources.values()))), sources)
        total.matrix[:, : self.matrix.shape[1]] = self.matrix
        total.matrix[:, total._columns(other.sources)] += other.matrix
        return total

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
        return Uncertainty(self.matrix[:, self._columns(kept)], kept)

    def renamed(self, names: Mapping[str, str]) -> "Uncertainty":
        return Uncertainty(self.matrix, {names.get(x, x): n for x, n in self.sources.items()})

    def covariance(self) -> Array:
        return self.matrix @ self.matrix.T

    def standard_errors(self) -> Array:
        """NaN, not zero, where nothing is known about the error."""
        if not self.known:
            return np.full(self.size, np.nan)
        errors: Array = np.linalg.norm(self.matrix, axis=1)
        return errors

    def _columns(self, names: Iterable[str]) -> list[int]:
        ends = dict(zip(self.sources, accumulate(self.sources.values()), strict=True))
        return [k for name in names for k in range(ends[name] - self.sources[name], ends[name])]


def root_of_inverse(information: Array) -> Array:
    """L with L @ L.T the inverse of `information`, or of each matrix in a stack of them.

    A direction that the data do not determine gets a very large error instead of a failure.
    """
    scale = 1 / np.sqrt(np.maximum(np.diagonal(information, axis1=-2, axis2=-1), 1e-12))
    values, vectors = np.linalg.eigh(information * scale[..., None] * scale[..., None, :])
    root: Array = scale[..., None] * vectors / np.sqrt(np.maximum(values, 1e-9))[..., None, :]
    return root
