"""The least-squares problem that both curve methods pose, its solution and its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.estimate import Constants
from equate_lib.models.items import ItemSet
from equate_lib.scales import Link, Quadrature

# Chebyshev's step in A and B misses by about its cube, so one this short is right to six decimals.
LONGEST_TRUSTED_STEP = 6e-3


@dataclass(frozen=True)
class Direction:
    """One side's curves on a grid of its own scale, to be met by the other side's."""

    grid: Quadrature
    target: ItemSet
    moved: ItemSet
    on_base: bool
    # One search starts at the link where another ended.
    _latest: dict[Link, tuple[Array, Array]] = field(default_factory=dict)

    @cached_property
    def target_curves(self) -> Array:
        return self.target.probabilities(self.grid.nodes)

    def gaps_and_slopes(self, link: Link) -> tuple[Array, Array]:
        """(item, node, category): moved less target curves, and the moved ones' slopes in theta."""
        if link not in self._latest:
            theta = self.moved_nodes(link)
            curves = self.moved.probabilities(theta)
            self._latest.clear()
            self._latest[link] = curves - self.target_curves, curves * self.moved.dlog_dtheta(theta)
        return self._latest[link]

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
class Residuals:
    """What a method squares, given (item, node, category) gaps and the weights u."""

    of: Callable[[Array, Array], Array]  # r
    # (subset, node): sum_i sum_k u_ik r(first) second_ik, over each (subset, item) mask.
    products: Callable[[Array, Array, Array, Mask], Array]


@dataclass(frozen=True)
class CurveLoss:
    """F = sum_q w_q sum_i sum_k u_ik gap_ik r, added over the directions.

    A gap is that between two category curves at theta_q. The residual r is either the gap itself,
    which gives Haebara's F, or sum_i sum_k u_ik gap_ik, which gives Stocking and Lord's.
    """

    anchors: Anchors
    criterion: Criterion
    residuals: Residuals
    weights: Array  # u, (item, category)
    directions: list[Direction]

    @classmethod
    def of(
        cls, anchors: Anchors, criterion: Criterion, residuals: Residuals, weights: Array
    ) -> "CurveLoss":
        base, new, directions = anchors.base, anchors.new, []
        if criterion.on_base is not None:
            directions.append(Direction(criterion.on_base, base, new, on_base=True))
        if criterion.on_new is not None:
            directions.append(Direction(criterion.on_new, new, base, on_base=False))
        return cls(anchors, criterion, residuals, weights, directions)

    def reweighted(self, item_weights: Array) -> "CurveLoss":
        """With each anchor's u in proportion to its weight, and their sum as it was."""
        weights = item_weights[:, None] * self.weights
        return replace(self, weights=weights * (self.weights.sum() / weights.sum()))

    def at(self, link: Link) -> Quadratic:
        loss, gradient, hessian = 0.0, np.zeros(2), np.zeros((2, 2))
        products = partial(self._products, subsets=self.anchors.whole)
        for direction in self.directions:
            gaps, slopes = direction.gaps_and_slopes(link)
            by_link = direction.node_derivatives(link)
            loss += float(products(direction, gaps, gaps).sum())
            gradient += 2 * by_link @ products(direction, gaps, slopes)[0]
            hessian += 2 * (by_link * products(direction, slopes, slopes)) @ by_link.T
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
                return Constants(
                    link, partial(self.derivatives, link), partial(self.of_subsets, link), here.loss
                )
            # No step changes A by more than half, so that it cannot pass through zero.
            step /= max(1, 2 * abs(step[0] / link.slope))
            while (there := self.at(Link(*link.constants + step))).loss > here.loss * (1 + 1e-12):
                step /= 2
            link, here = Link(*(link.constants + step).tolist()), there
        raise NotApplicable("the search for the smallest gap between the curves did not converge")

    def of_subsets(self, link: Link, subsets: Mask) -> Array:
        """(subset, 2): the best link for each (subset, anchor) mask, one step from `link`.

        With g, H and T the first three derivatives of a subset's F, Newton's step is s = -H^-1 g,
        and Chebyshev's, which is taken here, is s - H^-1 T[s, s] / 2. The result is NaN where that
        is too long to trust, or where the subset changes what is known of A.
        """
        axes = np.eye(2)[self._free]
        gradients = cache(lambda moved: self._subset_gradients(moved, subsets) @ axes.T)

        def derivative(order: int, move: Array) -> Array:
            """(subset, constant, ...): of F, by central differences of its gradient."""
            if order == 1:
                return gradients(Link(*link.constants + move))
            changes = [
                derivative(order - 1, move + h) - derivative(order - 1, move - h)
                for h in 1e-4 * axes
            ]
            return np.stack(changes, axis=-1) / 2e-4

        g, H, T = (derivative(order, np.zeros(2)) for order in (1, 2, 3))
        curvatures = np.linalg.eigvalsh(H)
        has_minimum = curvatures[:, 0] > 1e-6 * curvatures[:, -1]
        slopes = self.anchors.known_slopes(self.criterion.hold_slope, subsets)
        same_slope = np.isclose(slopes, self._known_slope or np.nan, rtol=1e-9, equal_nan=True)

        inverse = np.linalg.pinv(H)
        newton = -np.einsum("uab,ub->ua", inverse, g)
        bend = -np.einsum("uab,ubcd,uc,ud->ua", inverse, T, newton, newton) / 2
        is_short = (np.abs(newton) + np.abs(bend)).max(axis=1) <= LONGEST_TRUSTED_STEP
        trusted = has_minimum & same_slope & is_short
        return np.where(trusted[:, None], link.constants + (newton + bend) @ axes, np.nan)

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

    def _products(self, direction: Direction, first: Array, second: Array, subsets: Mask) -> Array:
        """(subset, node), times w_q."""
        products = self.residuals.products(first, second, self.weights, subsets)
        return products * direction.grid.weights

    def _subset_gradients(self, link: Link, subsets: Mask) -> Array:
        """(subset, 2): of each subset's F, in A and B."""
        gradients = np.zeros((len(subsets), 2))
        for direction in self.directions:
            by_node = self._products(direction, *direction.gaps_and_slopes(link), subsets)
            gradients += 2 * by_node @ direction.node_derivatives(link).T
        return gradients

    def _weighted_residuals(self, gaps: Array, direction: Direction) -> Array:
        """(item, node, category): w_q u_ik r, which is half the derivative of F in each gap."""
        residuals = self.residuals.of(gaps, self.weights)
        return self.weights[:, None] * (residuals * direction.grid.weights[:, None])

    def _gradient(self, link: Link) -> Array:
        """Of F: in A and B, then in the base parameters, then in the new."""
        gradients = []
        for direction in self.directions:
            grid, theta = direction.grid, direction.moved_nodes(link)
            gaps, slopes = direction.gaps_and_slopes(link)
            curves = direction.target_curves + gaps
            by_gap = 2 * self._weighted_residuals(gaps, direction)
            by_node = (by_gap * slopes).sum(axis=(0, 2))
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
