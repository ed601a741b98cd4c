"""The theta scale: links between scales, populations on them, and grids over them."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from equate_lib.arrays import Array
from equate_lib.shapes import Histogram, Normal, Shape

NORMAL = Normal()
Theta = TypeVar("Theta", float, Array)


@dataclass(frozen=True)
class Link:
    """theta_base = slope * theta_new + intercept; A and B in the literature."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, theta: Theta) -> Theta:
        return self.slope * theta + self.intercept

    @property
    def constants(self) -> Array:
        return np.array([self.slope, self.intercept])

    def inverse(self) -> "Link":
        return Link(1 / self.slope, -self.intercept / self.slope)

    def then(self, outer: "Link") -> "Link":
        """This link followed by `outer`."""
        return Link(outer.slope * self.slope, outer(self.intercept))


@dataclass(frozen=True)
class Quadrature:
    """Points on theta with weights that sum to one."""

    nodes: Array
    weights: Array

    @classmethod
    def uniform(cls, low: float = -4, high: float = 4, points: int = 81) -> "Quadrature":
        return cls(np.linspace(low, high, points), np.full(points, 1 / points))

    @classmethod
    def gauss_hermite(cls, points: int) -> "Quadrature":
        nodes, weights = np.polynomial.hermite_e.hermegauss(points)
        return cls(nodes, weights / weights.sum())

    @classmethod
    def standard_normal(cls, spacing: float = 0.1, reach: float = 6) -> "Quadrature":
        """Equally spaced nodes, one of them at zero, out to at least `reach` on either side."""
        side = int(np.ceil(reach / spacing - 1e-9))
        return Population().weigh(spacing * np.arange(-side, side + 1.0))


@dataclass(frozen=True)
class Population:
    """A distribution of ability: theta = mean + sd * z, where z has the given shape."""

    mean: float = 0.0
    sd: float = 1.0
    shape: Shape = NORMAL

    @classmethod
    def histogram(cls, grid: Quadrature) -> "Population":
        mean = float(grid.weights @ grid.nodes)
        sd = float(np.sqrt(grid.weights @ np.square(grid.nodes - mean)))
        return cls(mean, sd, Histogram((grid.nodes - mean) / sd, grid.weights))

    def rescale(self, link: Link) -> "Population":
        shape = self.shape if link.slope > 0 else self.shape.reflected()
        return Population(link(self.mean), abs(link.slope) * self.sd, shape)

    def log_density(self, theta: Array) -> Array:
        result: Array = self.shape.log_density((theta - self.mean) / self.sd) - np.log(self.sd)
        return result

    def weigh(self, nodes: Array) -> Quadrature:
        """The given equally spaced nodes, weighted by this density."""
        log_density = self.log_density(nodes)
        # No weight is quite zero, so that each has a logarithm.
        weights = np.exp(np.maximum(log_density - log_density.max(), -600))
        return Quadrature(nodes, weights / weights.sum())

    def place(self, standard: Quadrature | None = None) -> Quadrature:
        """An equally spaced grid for N(0, 1), moved onto this population and weighted by it.

        A histogram has nodes of its own.
        """
        if isinstance(self.shape, Histogram):
            return Quadrature(self.mean + self.sd * self.shape.nodes, self.shape.weights)
        standard = standard or Quadrature.standard_normal()
        nodes = self.mean + self.sd * standard.nodes
        if isinstance(self.shape, Normal):
            return Quadrature(nodes, standard.weights)
        return self.weigh(nodes)

    @property
    def skewness(self) -> float:
        return 0.0 if isinstance(self.shape, Normal) else self._moment(3)

    @property
    def kurtosis(self) -> float:
        """In excess of a normal distribution's."""
        return 0.0 if isinstance(self.shape, Normal) else self._moment(4) - 3

    def _moment(self, order: int) -> float:
        grid = self.place(Quadrature.standard_normal(0.1, 10))
        return float(grid.weights @ ((grid.nodes - self.mean) / self.sd) ** order)
