"""Haebara's and Stocking and Lord's link of many forms, after Battauz (2017).

An item's pooled parameters are the means of its forms' a, b and c on the base scale. They are put
back on each form's own scale, and the squared gaps to that form's curves are summed over forms.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.appearances import Appearances, form_effects
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.curves import category_scores, haebara_loss
from equate_lib.linking.many_moments import FreeSlopes, ManyConstants
from equate_lib.scales import Quadrature

# Of a difference quotient.
STEP = 1e-7


def haebara(common: Appearances, free_slopes: FreeSlopes, criterion: Criterion) -> ManyConstants:
    """Minimises sum_f sum_q w_q sum_i sum_k (P_ik,pooled - P_ik,f)^2."""
    counted = haebara_loss(Anchors(common.items, common.items), criterion).weights > 0
    return PooledCurves(common, free_slopes, _grid(criterion), counted * 1.0, False).minimise()


def stocking_lord(
    common: Appearances, free_slopes: FreeSlopes, criterion: Criterion
) -> ManyConstants:
    """Minimises sum_f sum_q w_q (T_pooled - T_f)^2, with T the true score on f's common items."""
    scores = category_scores(common.items.items, criterion.category_weights)
    return PooledCurves(common, free_slopes, _grid(criterion), scores, True).minimise()


def _grid(criterion: Criterion) -> Quadrature:
    grid = criterion.on_new or criterion.on_base
    assert grid is not None
    return grid


@dataclass(frozen=True)
class PooledCurves:
    """The least-squares problem. Its `unknowns` are the free log slopes, then B of forms 1, ..."""

    common: Appearances
    free_slopes: FreeSlopes
    grid: Quadrature  # on each form's own scale
    weights: Array  # (appearance, category)
    summed: bool  # whether a form's gaps are added up before they are squared

    def minimise(self) -> ManyConstants:
        """By Gauss-Newton steps, halved until they lower the loss."""
        unknowns = self._start()
        residuals = self.residuals(unknowns)
        for _ in range(100):
            moved = [self.residuals(unknowns + step) for step in STEP * np.eye(len(unknowns))]
            jacobian = (np.array(moved) - residuals) / STEP  # (unknown, residual)
            hessian = jacobian @ jacobian.T
            if not np.linalg.cond(hessian) < 1e12:
                break
            by_residuals = -np.linalg.solve(hessian, jacobian)
            step = by_residuals @ residuals
            step /= max(1, np.abs(step).max())
            while np.abs(step).max() > STEP:
                trial = self.residuals(unknowns + step)
                if trial @ trial < residuals @ residuals:
                    break
                step /= 2
            else:
                return self._solution(unknowns, by_residuals)
            unknowns, residuals = unknowns + step, trial
        raise NotApplicable("the search for the smallest gap between the curves did not converge")

    def constants(self, unknowns: Array) -> tuple[Array, Array]:
        """(form,) A and B."""
        free, intercepts = np.split(unknowns, [self.free_slopes.design.shape[1]])
        return self.free_slopes.slopes(free), np.append(0.0, intercepts)

    def pooled(self, values: Array, unknowns: Array) -> Array:
        """(value,): the pooled parameters, on the scale of each form."""
        common, (slopes, intercepts) = self.common, self.constants(unknowns)
        on_base = common.tabled(common.rescaled(values, slopes, intercepts))
        pooled = common.untabled(common.averaged(on_base))
        return common.rescaled(pooled, 1 / slopes, -intercepts / slopes)

    def residuals(self, unknowns: Array) -> Array:
        """The loss is the sum of their squares."""
        items = self.common.items
        pooled = items.with_values(self.pooled(items.values, unknowns))
        gaps = (pooled.probabilities(self.grid.nodes) - self._own_curves) * self._scaling
        if self.summed:
            on_form = np.eye(len(self.common.names))[self.common.form]
            return np.ravel(on_form.T @ np.einsum("iqk->iq", gaps))
        return np.ravel(gaps[self._in_loss])

    @cached_property
    def _own_curves(self) -> Array:
        return self.common.items.probabilities(self.grid.nodes)

    @cached_property
    def _scaling(self) -> Array:
        """(appearance, node, category): what each gap is multiplied by."""
        return self.weights[:, None] * np.sqrt(self.grid.weights)[:, None]

    @cached_property
    def _in_loss(self) -> Mask:
        return self._scaling.astype(bool)

    def _start(self) -> Array:
        """Haberman's link, on the one steepness and location that an item of any model has."""
        common = self.common
        free = self.free_slopes.least_squares(common, np.abs(common.items.steepness()).clip(0.01))
        stretched = self.free_slopes.slopes(free)[common.form] * common.items.locations()
        on_form = np.eye(len(common.names))[common.form]
        return np.concatenate([free, -form_effects(on_form[:, 1:], common.item) @ stretched])

    def _solution(self, unknowns: Array, by_residuals: Array) -> ManyConstants:
        """With the derivatives of a Gauss-Newton step, which are exact where the curves meet."""
        items, nodes = self.common.items, self.grid.nodes
        pooled = items.with_values(self.pooled(items.values, unknowns))
        pooled_curves = pooled.probabilities(nodes)
        by_own, by_pooled = [], []
        for row in by_residuals:
            by_gaps = self._by_gaps(row)
            by_own.append(-items.gradient(nodes, by_gaps * self._own_curves).sum(axis=1))
            by_pooled.append(pooled.gradient(nodes, by_gaps * pooled_curves).sum(axis=1))
        by_values = np.array(by_own) + self._through_pooling(np.array(by_pooled), unknowns)

        slopes, intercepts = self.constants(unknowns)
        d_free, d_intercepts = np.split(by_values, [self.free_slopes.design.shape[1]])
        d_slopes = slopes[:, None] * (self.free_slopes.design @ d_free)
        return ManyConstants(slopes, intercepts, d_slopes, np.pad(d_intercepts, ((1, 0), (0, 0))))

    def _by_gaps(self, by_residuals: Array) -> Array:
        """(appearance, node, category): derivatives in the gaps, from those in the residuals."""
        if self.summed:
            by_form = by_residuals.reshape(len(self.common.names), -1, 1)
            return self._scaling * by_form[self.common.form]
        by_gaps = np.zeros(self._scaling.shape)
        by_gaps[self._in_loss] = by_residuals
        return self._scaling * by_gaps

    def _through_pooling(self, by_pooled: Array, unknowns: Array) -> Array:
        """(unknown, value): derivatives in the forms' values, from those in the pooled ones.

        Items are pooled apart, so one difference serves for one parameter of all a form's items.
        """
        common, values = self.common, self.common.items.values
        item, form = common.item[common.owner], common.form[common.owner]
        here, result = self.pooled(values, unknowns), np.empty_like(by_pooled)
        for moved_form, place in np.unique(np.column_stack([form, common.place]), axis=0):
            moved = (form == moved_form) & (common.place == place)
            change = (self.pooled(values + STEP * moved, unknowns) - here) / STEP
            by_item = np.array([np.bincount(item, row * change) for row in by_pooled])
            result[:, moved] = by_item[:, item[moved]]
        return result
