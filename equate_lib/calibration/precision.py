"""From the groups' information to the errors of a fit, and to what would move it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.calibration.em import Outcome
from equate_lib.calibration.information import (
    GroupInformation,
    complete_information,
    group_information,
)
from equate_lib.calibration.priors import Priors
from equate_lib.calibration.problem import Problem
from equate_lib.calibration.remedies import pseudo_counts
from equate_lib.models.items import ItemSet
from equate_lib.uncertainty import PRIOR, Uncertainty, root_of_inverse

# The data can leave part of a shape, such as a far tail, with less information than the error of
# computing it. The least of these shares that makes the fit a peak is taken to be there.
ASSUMED_SHAPE_INFORMATION = (1e-3, 1e-2, 1e-1, 1, 100)


@dataclass(frozen=True)
class Precision:
    """The log posterior's curvature at a fit.

    Its vectors hold the items' values and then each group's mean and standard deviation.
    """

    items: ItemSet
    priors: Priors
    groups: Sequence[GroupInformation]
    loadings: Array  # (entry, free parameter); zero rows for what was fixed
    determined: bool  # whether the log posterior curves down in every direction

    def errors(self, source: str) -> Uncertainty:
        """From sampling these students, with the fixed parameters taken as exact.

        With H the data's information and P the prior's, the covariance C = (H + P)^-1 is the sum
        of C H C, from sampling, and C P C, from how far each true c lies from the prior's centre.
        The second part is the same in every calibration of an item, and so cancels in a link.
        """
        items, prior = self.items, self.priors.by_parameter.get("c")
        guessing = [item.id for item in items.items if item.model.has_guessing]
        at = items.layout.offsets[items.layout.rows(guessing) + 1] - 1
        estimated = self.loadings[at].any(axis=1)
        if prior is None or not estimated.any():
            return Uncertainty.of(source, self.loadings)
        at, prior_roots = at[estimated], np.sqrt(prior.terms(items.values[at[estimated]])[2])
        # Along each of these directions the prior holds the share `held` squared of the variance.
        directions, held, by_item = np.linalg.svd(self.loadings[at].T * prior_roots, False)
        along, held = self.loadings @ directions, held.clip(max=1)
        sampling = self.loadings - (along * (1 - np.sqrt(1 - held**2))) @ directions.T
        of_items = {PRIOR + id: 1 for id in compress(guessing, np.ravel(estimated))}
        return Uncertainty.of(source, sampling) + Uncertainty((along * held) @ by_item, of_items)

    def response_to(self, values: Integers) -> Array:
        """(entry, fixed value): how the whole vector moves with values that were held fixed."""
        coupling = sum(self._coupling(group, values) for group in range(len(self.groups)))
        response: Array = -self.loadings @ (self.loadings.T @ coupling)
        response[values, np.arange(len(values))] = 1
        return response

    def freeing_step(self, group: int, ids: Sequence[str]) -> tuple[Array, Array]:
        """One Newton step to the fit in which `group` has its own parameters for these items.

        Returns the change in the whole vector, and in that group's copy of the items' values.
        """
        layout, own = self.items.layout, self.items.select(ids)
        values = layout.index(ids)
        loose = ~(own.layout.slopes("unit") | own.layout.slopes("shared"))
        prior_gradient, prior_information = _prior_derivatives(own, self.priors, own.values != 0)
        coupling = self._coupling(group, values[loose])
        gradient = np.zeros(len(self.loadings))
        gradient[self._entries(group)] = self.groups[group].gradient
        pull = self.loadings.T @ coupling
        curvature = (
            coupling[values[loose]] + prior_information[np.ix_(loose, loose)] - pull.T @ pull
        )
        root = root_of_inverse(curvature)
        step = np.zeros(len(values))
        step[loose] = root @ (root.T @ (gradient[values] + prior_gradient)[loose])
        change = -self.loadings @ (pull @ step[loose])
        return change, change[values] + step

    def _entries(self, group: int) -> Integers:
        return np.append(
            self.groups[group].index, len(self.items.values) + 2 * group + np.arange(2)
        )

    def _coupling(self, group: int, values: Integers) -> Array:
        """(entry, value): the columns of one group's information for these values."""
        index = self.groups[group].index
        seen = np.isin(values, index)
        result = np.zeros((len(self.loadings), len(values)))
        columns = self.groups[group].information[:, np.searchsorted(index, values[seen])]
        result[np.ix_(self._entries(group), seen)] = columns
        return result


def marginal_precision(
    problem: Problem, outcome: Outcome, known: Collection[str] = ()
) -> Precision:
    """The `known` items, which were fixed, are left out of the result as if they were exact."""
    all_items, populations = outcome.estimate.items, outcome.estimate.populations
    items = all_items.select([id for id in all_items.ids if id not in known])
    groups = [
        group_information(sample, all_items, items, population, outcome.grid, expectations)
        for sample, population, expectations in zip(
            problem.samples, populations, outcome.expectations, strict=True
        )
    ]
    # An estimate that rests on its bound is not a turning point, and has no standard error.
    free = problem.interior(all_items)[all_items.layout.index(items.ids)]
    extra = _prior_derivatives(items, problem.priors, free)[1]
    if problem.steadied.any():
        steadied = problem.steadied[all_items.layout.rows(items.ids)]
        pseudo = pseudo_counts(items.layout, steadied, outcome.grid)
        extra += complete_information(items, outcome.expectations[0].nodes, pseudo)
    estimated = np.append(free, problem.free_populations)
    for assumed in ASSUMED_SHAPE_INFORMATION:
        profiled = [group.profiled(assumed) for group in groups]
        precision = assemble(items, problem.priors, profiled, estimated, extra)
        if precision.determined or not any(len(group.complete) for group in groups):
            break
    return precision


def assemble(
    items: ItemSet, priors: Priors, groups: Sequence[GroupInformation], free: Mask, extra: Array
) -> Precision:
    """Add the groups' information and the (value, value) `extra`, and invert over `free`."""
    size = len(items.values)
    information = np.zeros((len(free), len(free)))
    information[:size, :size] = extra
    for number, group in enumerate(groups):
        entries = np.append(group.index, size + 2 * number + np.arange(2))
        information[np.ix_(entries, entries)] += group.information
    # Shared slopes are one parameter: gather their information on the first of them.
    shared = np.flatnonzero(items.layout.slopes("shared") & free[:size])
    distinct = free.copy()
    if len(shared):
        information[shared[0]] = information[shared].sum(axis=0)
        information[:, shared[0]] = information[:, shared].sum(axis=1)
        distinct[shared[1:]] = False
    loadings = np.zeros((len(free), distinct.sum()))
    about_free = information[np.ix_(distinct, distinct)]
    loadings[distinct] = root = root_of_inverse(about_free)
    loadings[shared] = loadings[shared[:1]]
    # The root's first column is the least determined direction.
    determined = not root.size or bool(root[:, 0] @ about_free @ root[:, 0] > 0.5)
    return Precision(items, priors, groups, loadings, determined)


def _prior_derivatives(items: ItemSet, priors: Priors, free: Mask) -> tuple[Array, Array]:
    """The log prior's gradient and minus its exact Hessian, in the items' values."""
    gradient, information = np.zeros(len(free)), np.zeros((len(free), len(free)))
    for block in items.layout.blocks:
        params, block_free = items.values[block.index], free[block.index]
        gradient[block.index] = priors.derivatives(block, params, block_free)[0]
        for column, step in enumerate(1e-8 * np.eye(params.shape[1])):
            below, above = (
                priors.derivatives(block, params + s, block_free)[0] for s in (-step, step)
            )
            information[block.index, block.index[:, column, None]] = (below - above) / 2e-8
    return gradient, (information + information.T) / 2
