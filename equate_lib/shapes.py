"""Shapes of an ability distribution, each with mean 0 and SD 1: normal, smooth or a histogram."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from equate_lib.arrays import Array

# The smooth density's polynomial has terms from degree 3, which skews it, up to this one.
DEGREE = 6
# The polynomial is in REACH * tanh(x / REACH), which is close to x where the students are and
# levels off beyond them. The far tails, of which the data say nothing, therefore stay normal.
REACH = 3.0
# The SD of each term. A unit of its coefficient then matters about as much as one of an item's
# intercept, which the EM's extrapolation needs.
TERM_SPREAD = 0.25
# The points on which a smooth density's area and moments are summed.
SUPPORT = np.linspace(-10, 10, 321)


@dataclass(frozen=True)
class Normal:
    name = "normal"
    sharpness = 1.0

    def log_density(self, z: Array) -> Array:
        result: Array = -0.5 * (np.square(z) + np.log(2 * np.pi))
        return result

    def reflected(self) -> "Normal":
        return self


@dataclass(frozen=True)
class Smooth:
    """The density of x is proportional to exp(-x^2 / 2 + coefficients . terms(x)).

    z is x less its mean, over its SD. With every coefficient 0 the density is normal.
    """

    coefficients: Array
    name = "smooth"

    @classmethod
    def normal(cls) -> "Smooth":
        return cls(np.zeros(DEGREE - 2))

    def log_density(self, z: Array) -> Array:
        _, log_area, mean, sd = self._on_support
        result: Array = self._log_kernel(mean + sd * z) - log_area + np.log(sd)
        return result

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        """Of the log density: (node,) in z, and (coefficient, node) in the coefficients."""
        weights, _, mean, sd = self._on_support
        x = mean + sd * z
        by_x = self.coefficients @ _term_slopes(x) - x
        # A coefficient also moves the area, the mean and the SD by which x is standardised.
        on_support = _terms_on_support()
        log_area_rates = on_support @ weights
        weighted = (on_support - log_area_rates[:, None]) * weights
        mean_rates = weighted @ SUPPORT
        sd_rates = weighted @ np.square(SUPPORT - mean) / (2 * sd)
        by_coefficients = (
            terms(x)
            + by_x * (mean_rates[:, None] + sd_rates[:, None] * z)
            + (sd_rates / sd - log_area_rates)[:, None]
        )
        return sd * by_x, by_coefficients

    @property
    def proper(self) -> bool:
        """Whether it dies out within the points on which its area is summed."""
        weights = self._on_support[0]
        return bool(weights[0] + weights[-1] < 1e-9)

    def share_beyond(self, reach: float) -> float:
        weights, _, mean, sd = self._on_support
        return float(weights[np.abs(SUPPORT - mean) > reach * sd].sum())

    @property
    def sharpness(self) -> float:
        """The precision of a normal density that would need as fine a grid.

        It is twice the log density's greatest curvature where there are students, since a lopsided
        peak is harder to sum than a normal one.
        """
        weights, _, _, sd = self._on_support
        curvature = -np.diff(np.log(weights.clip(1e-300)), 2) / (SUPPORT[1] - SUPPORT[0]) ** 2
        return 2 * sd**2 * float(curvature[weights[1:-1] > 1e-3 * weights.max()].max())

    def reflected(self) -> "Smooth":
        return Smooth(self.coefficients * (-1.0) ** np.arange(3, DEGREE + 1))

    def _log_kernel(self, x: Array) -> Array:
        return -0.5 * np.square(x) + self.coefficients @ terms(x)

    @cached_property
    def _on_support(self) -> tuple[Array, float, float, float]:
        """The weights of the support's points, the log of the kernel's area, and x's moments."""
        log_kernel = -0.5 * np.square(SUPPORT) + self.coefficients @ _terms_on_support()
        kernel = np.exp(log_kernel - log_kernel.max())
        weights = kernel / kernel.sum()
        log_area = log_kernel.max() + np.log(kernel.sum() * (SUPPORT[1] - SUPPORT[0]))
        mean = weights @ SUPPORT
        return weights, log_area, float(mean), float(np.sqrt(weights @ np.square(SUPPORT - mean)))


@dataclass(frozen=True)
class Histogram:
    """A free share of the students at each of some equally spaced nodes."""

    nodes: Array
    weights: Array
    name = "histogram"
    sharpness = 1.0  # It keeps its own nodes, whatever the grid.

    def log_density(self, z: Array) -> Array:
        """Of the polygon that joins the tops of the bars."""
        heights = self.weights / (self.nodes[1] - self.nodes[0])
        result: Array = np.log(np.interp(z, self.nodes, heights, left=1e-300, right=1e-300))
        return result

    def reflected(self) -> "Histogram":
        return Histogram(-self.nodes[::-1], self.weights[::-1])


Shape = Normal | Smooth | Histogram


def terms(x: Array) -> Array:
    """(term, node): the smooth density's polynomials, uncorrelated under N(0, 1)."""
    return TERM_SPREAD * _orthonormal_coefficients()[3:] @ _powers(x)


def _term_slopes(x: Array) -> Array:
    """(term, node): the derivatives of `terms`."""
    of_powers = np.arange(1, DEGREE + 1)[:, None] * _powers(x)[:-1] / np.square(np.cosh(x / REACH))
    result: Array = TERM_SPREAD * _orthonormal_coefficients()[3:, 1:] @ of_powers
    return result


@cache
def term_heights() -> Array:
    """(term,): the furthest that each term gets from 0."""
    heights: Array = np.abs(_terms_on_support()).max(axis=1)
    return heights


def _powers(x: Array) -> Array:
    return np.vander(REACH * np.tanh(x / REACH), DEGREE + 1, increasing=True).T


@cache
def _orthonormal_coefficients() -> Array:
    """(polynomial, power), by Gram and Schmidt's process."""
    weights = np.exp(-0.5 * np.square(SUPPORT))
    products = _powers(SUPPORT) * (weights / weights.sum()) @ _powers(SUPPORT).T
    return np.linalg.inv(np.linalg.cholesky(products))


@cache
def _terms_on_support() -> Array:
    return terms(SUPPORT)
