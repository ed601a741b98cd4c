"""The least-squares problem that both curve methods pose, its solution and its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from equate_lib.arrays import Array
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.estimate import Constants
from equate_lib.models.items import ItemSet
from equate_lib.scales import Link, Quadrature


@dataclass(frozen=True)
class Direction:
    """One side's curves on a grid of its own scale, to be met by the other side's."""

    grid: Quadrature
    target: ItemSet
    moved: ItemSet
    on_base: bool

    @cached_property
    def target_curves(self) -> Array:
        return self.target.probabilities(self.grid.nodes)

    def moved_nodes(self, link: Link) -> Array:
        """The nodes on the other scale. Moving them, not the parameters, suits every model."""
        return link.inverse()(self.grid.nodes) if self.on_base else link(self.grid.nodes)

    def node_derivatives(self, link: Link) -> Array:
        """(2, node): of the moved nodes, in A and B."""
        ones = np.ones_like(self.grid.nodes)
        if self.on_base:
            return -np.stack([self.moved_nodes(link), ones]) / link.slope
        return np.stack([self.grid.nodes, ones])


@dataclass(frozen=True)
class Quadratic:
    """F at one link, with its gradient and its Gauss-Newton Hessian in (A, B)."""

    loss: float
    gradient: Array
    hessian: Array


@dataclass(frozen=True)
class CurveLoss:
    """F = sum_q w_q sum_i sum_k u_ik gap_ik r, added over the directions.

    A gap is that between two category curves at theta_q. The residual r is either the gap itself,
    which gives Haebara's F, or sum_i sum_k u_ik gap_ik, which gives Stocking and Lord's.
    """

    anchors: Anchors
    criterion: Criterion
    residuals: Callable[[Array, Array], Array]  # r, from the (item, node, category) gaps and u
    weights: Array  # u, (item, category)

    def at(self, link: Link) -> Quadratic:
        loss, gradient, hessian = 0.0, np.zeros(2), np.zeros((2, 2))
        for direction in self._directions:
            theta, by_link = direction.moved_nodes(link), direction.node_derivatives(link)
            curves = direction.moved.probabilities(theta)
            gaps = curves - direction.target_curves
            slopes = curves * direction.moved.dlog_dtheta(theta)
            weighted = self._weighted_residuals(gaps, direction)
            curvature = (self._weighted_residuals(slopes, direction) * slopes).sum(axis=(0, 2))
            loss += float((weighted * gaps).sum())
            gradient += 2 * by_link @ (weighted * slopes).sum(axis=(0, 2))
            hessian += 2 * (by_link * curvature) @ by_link.T
        return Quadratic(loss, gradient, hessian)

    def minimise(self, start: Link | None = None, tolerance: float = 1e-9) -> Constants:
        """By Gauss-Newton steps, until one is under `tolerance`; else raises NotApplicable.

        `calibrate` needs this search, and scipy.optimize would add a quarter to its import time.
        """
        link, free = start or self._start(), self._free
        here = self.at(link)
        for _ in range(500):
            hessian = here.hessian[np.ix_(free, free)]
            if not np.linalg.cond(hessian) < 1e12:
                break
            step = np.zeros(2)
            step[free] = -np.linalg.solve(hessian, here.gradient[free])
            if np.abs(step).max() < tolerance:
                return Constants(link, partial(self.derivatives, link), here.loss)
            # No step changes A by more than half, so that it cannot pass through zero.
            step /= max(1, 2 * abs(step[0] / link.slope))
            while (there := self.at(Link(*link.constants + step))).loss > here.loss * (1 + 1e-12):
                step /= 2
            link, here = Link(*(link.constants + step).tolist()), there
        raise NotApplicable("the search for the smallest gap between the curves did not converge")

    def derivatives(self, link: Link) -> tuple[Array, Array]:
        """(2, value) derivatives of the best link in the base and in the new parameters.

        The gradient stays zero as the parameters move. Mixed derivatives commute, so two
        differences in the constants stand in for one in every parameter.
        """
        rows = []
        for step in 1e-5 * np.eye(2)[self._free]:
            above, below = Link(*link.constants + step), Link(*link.constants - step)
            rows.append((self._gradient(above) - self._gradient(below)) / 2e-5)
        in_constants, mixed = np.hsplit(np.array(rows), [2])
        result = np.zeros((2, mixed.shape[1]))
        result[self._free] = -np.linalg.solve(in_constants[:, self._free], mixed)
        by_base, by_new = np.hsplit(result, [len(self.anchors.base.values)])
        return by_base, by_new

    @cached_property
    def _free(self) -> list[int]:
        """Which of (A, B) are estimated."""
        return [0, 1] if self._known_slope is None else [1]

    @cached_property
    def _known_slope(self) -> float | None:
        return self.anchors.known_slope(self.criterion.hold_slope)

    @cached_property
    def _directions(self) -> list[Direction]:
        base, new, directions = self.anchors.base, self.anchors.new, []
        if self.criterion.on_base is not None:
            directions.append(Direction(self.criterion.on_base, base, new, on_base=True))
        if self.criterion.on_new is not None:
            directions.append(Direction(self.criterion.on_new, new, base, on_base=False))
        return directions

    def _weighted_residuals(self, gaps: Array, direction: Direction) -> Array:
        """(item, node, category): w_q u_ik r, which is half the derivative of F in each gap."""
        residuals = self.residuals(gaps, self.weights)
        return self.weights[:, None] * (residuals * direction.grid.weights[:, None])

    def _gradient(self, link: Link) -> Array:
        """Of F: in A and B, then in the base parameters, then in the new."""
        gradients = []
        for direction in self._directions:
            grid, theta = direction.grid, direction.moved_nodes(link)
            curves = direction.moved.probabilities(theta)
            by_gap = 2 * self._weighted_residuals(curves - direction.target_curves, direction)
            by_node = (by_gap * curves * direction.moved.dlog_dtheta(theta)).sum(axis=(0, 2))
            by_link = direction.node_derivatives(link) @ by_node
            by_target = -direction.target.gradient(grid.nodes, by_gap * direction.target_curves)
            by_moved = direction.moved.gradient(theta, by_gap * curves)
            by_base, by_new = (by_target, by_moved) if direction.on_base else (by_moved, by_target)
            gradients.append(np.concatenate([by_link, by_base.sum(axis=1), by_new.sum(axis=1)]))
        total: Array = np.sum(gradients, axis=0)
        return total

    def _start(self) -> Link:
        """The slopes give A. B is scanned around what the anchors' median locations give."""
        sides = self.anchors.base, self.anchors.new
        base, new = (np.abs(items.steepness()).sum() for items in sides)
        slope = self._known_slope or float(new / base if base * new else 1)
        if self.anchors.reversed():
            slope = -slope
        base_centre, new_centre = (float(np.median(items.locations())) for items in sides)
        candidates = [
            Link(slope, base_centre - slope * (new_centre + shift))
            for shift in (0, -1.5, 1.5, -3, 3)
        ]
        return min(candidates, key=lambda link: self.at(link).loss)
