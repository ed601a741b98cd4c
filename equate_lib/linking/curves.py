"""Haebara and Stocking-Lord: the link that brings the anchors' curves closest together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equate_lib.arrays import Array
from equate_lib.errors import InputError
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.criterion import Criterion
from equate_lib.scales import Link, Quadrature


@dataclass(frozen=True)
class Comparison:
    """One side's curves on its own grid, and where a link puts that grid on the other's scale."""

    grid: Quadrature
    curves: Array  # (item, node, category)
    on_base: bool

    def across(self, link: Link) -> tuple[Array, Array]:
        """The nodes on the other scale, and their (2, node) derivatives in A and B.

        Moving the nodes rather than the parameters keeps the gradient free of any one model.
        """
        nodes, ones = self.grid.nodes, np.ones_like(self.grid.nodes)
        if not self.on_base:
            return link(nodes), np.stack([nodes, ones])
        theta = link.inverse()(nodes)
        return theta, -np.stack([theta, ones]) / link.slope


@dataclass(frozen=True)
class CurveLoss:
    """Baker's (1993) F: the mean squared gap between category curves or between test curves."""

    anchors: Anchors
    criterion: Criterion
    weights: Array  # (item, category)
    summed: bool  # add the weighted curves into a true score before squaring

    @classmethod
    def haebara(
        cls, anchors: Anchors, criterion: Criterion, by_item: Array | None = None
    ) -> "CurveLoss":
        weights = np.zeros_like(anchors.new.layout.points)
        for row, item in enumerate(anchors.new.items):
            first = int(item.categories == 2 and criterion.dichotomous_curves == 1)
            weights[row, first : item.categories] = 1 if by_item is None else by_item[row]
        return cls(anchors, criterion, weights / weights.sum(), summed=False)

    @classmethod
    def stocking_lord(cls, anchors: Anchors, criterion: Criterion) -> "CurveLoss":
        weights = np.zeros_like(anchors.new.layout.points)
        for row, item in enumerate(anchors.new.items):
            scores = criterion.category_weights.get(item.id, item.points)
            if scores is None:
                raise NotApplicable("nominal anchors without a key have no true score")
            if len(scores) != item.categories:
                raise InputError(
                    f"category_weights gives item {item.id} {len(scores)} weights, but it has "
                    f"{item.categories} categories. Give one weight for each."
                )
            weights[row, : item.categories] = scores
        return cls(anchors, criterion, weights, summed=True)

    def terms(self, link: Link) -> tuple[float, Array, Array]:
        """The loss, its gradient in (A, B) and its Gauss-Newton Hessian."""
        loss, gradient, hessian = 0.0, np.zeros(2), np.zeros((2, 2))
        for comparison in self._comparisons:
            items = self.anchors.new if comparison.on_base else self.anchors.base
            theta, dtheta = comparison.across(link)
            curves = items.probabilities(theta)
            gap, slopes = curves - comparison.curves, curves * items.dlog_dtheta(theta)
            pull = self._weigh(gap, comparison.grid)
            loss += float((pull * gap).sum())
            gradient += 2 * dtheta @ (pull * slopes).sum(axis=(0, 2))
            curvature = (self._weigh(slopes, comparison.grid) * slopes).sum(axis=(0, 2))
            hessian += 2 * (dtheta * curvature) @ dtheta.T
        return loss, gradient, hessian

    def minimise(self, start: Link | None = None, tolerance: float = 1e-9) -> tuple[Link, float]:
        """The best link and its loss. Raises NotApplicable unless the search converges."""
        link, free = start or self._start(), self._free
        loss, gradient, hessian = self.terms(link)
        for _ in range(500):
            system = hessian[np.ix_(free, free)]
            if not np.linalg.cond(system) < 1e12:
                break
            step = np.zeros(2)
            step[free] = -np.linalg.solve(system, gradient[free])
            if np.abs(step).max() < tolerance:
                return link, loss
            step /= max(1, 2 * abs(step[0] / link.slope))
            while (trial := self.terms(Link(*link.constants + step)))[0] > loss * (1 + 1e-12):
                step /= 2
            link, (loss, gradient, hessian) = Link(*map(float, link.constants + step)), trial
        raise NotApplicable("the search for the smallest gap between the curves did not converge")

    def derivatives(self, link: Link) -> tuple[Array, Array]:
        """(2, value) derivatives of the best link in the base and in the new parameters.

        The gradient stays zero as the parameters move. Mixed derivatives commute, so two
        differences in the constants stand in for one in every parameter.
        """
        rows = []
        for step in 1e-5 * np.eye(2)[self._free]:
            above, below = Link(*link.constants + step), Link(*link.constants - step)
            rows.append((self._full_gradient(above) - self._full_gradient(below)) / 2e-5)
        second = np.array(rows)
        result = np.zeros((2, second.shape[1] - 2))
        result[self._free] = -np.linalg.solve(second[:, :2][:, self._free], second[:, 2:])
        by_base, by_new = np.hsplit(result, [len(self.anchors.base.values)])
        return by_base, by_new

    @cached_property
    def _known_slope(self) -> float | None:
        return self.anchors.known_slope(self.criterion.hold_slope)

    @property
    def _free(self) -> list[int]:
        return [0, 1] if self._known_slope is None else [1]

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        sides = (
            (self.criterion.on_base, self.anchors.base, True),
            (self.criterion.on_new, self.anchors.new, False),
        )
        return [
            Comparison(grid, items.probabilities(grid.nodes), on_base)
            for grid, items, on_base in sides
            if grid is not None
        ]

    def _weigh(self, gap: Array, grid: Quadrature) -> Array:
        """Half the derivative of the loss in an (item, node, category) gap."""
        if self.summed:
            gap = np.einsum("iqk,ik->q", gap, self.weights)[:, None]
        return self.weights[:, None] * (gap * grid.weights[:, None])

    def _full_gradient(self, link: Link) -> Array:
        """In A and B, then the base parameters, then the new."""
        sides = self.anchors.base, self.anchors.new
        gradients = [np.zeros(len(items.values)) for items in sides]
        for comparison in self._comparisons:
            still, moved = (0, 1) if comparison.on_base else (1, 0)
            grid, theta = comparison.grid, comparison.across(link)[0]
            curves = sides[moved].probabilities(theta)
            pull = 2 * self._weigh(curves - comparison.curves, grid)
            gradients[still] -= sides[still].gradient(grid.nodes, pull * comparison.curves).sum(1)
            gradients[moved] += sides[moved].gradient(theta, pull * curves).sum(1)
        return np.concatenate([self.terms(link)[1], *gradients])

    def _start(self) -> Link:
        """The slopes give A. B is scanned around what the anchors' median locations give."""
        sides = self.anchors.base, self.anchors.new
        base, new = (np.abs(items.steepness()).sum() for items in sides)
        slope = self._known_slope or float(new / base if base * new else 1)
        slope *= -1 if self.anchors.reversed() else 1
        base_centre, new_centre = (float(np.median(items.locations())) for items in sides)
        candidates = [
            Link(slope, base_centre - slope * (new_centre + shift))
            for shift in (0, -1.5, 1.5, -3, 3)
        ]
        return min(candidates, key=lambda link: self.terms(link)[0])
