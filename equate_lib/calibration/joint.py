"""Joint maximum likelihood for Rasch and partial credit items, as Winsteps programs use."""

from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array
from equate_lib.calibration.acceleration import Anderson
from equate_lib.calibration.e_step import Expectations
from equate_lib.calibration.em import Outcome
from equate_lib.calibration.information import GroupInformation, complete_information
from equate_lib.calibration.m_step import m_step
from equate_lib.calibration.precision import Precision, assemble
from equate_lib.calibration.problem import Estimate, Problem
from equate_lib.calibration.remedies import pseudo_counts
from equate_lib.calibration.sample import Sample
from equate_lib.errors import InputError
from equate_lib.models.items import ItemSet
from equate_lib.responses import MISSING
from equate_lib.scales import Link, Population, Quadrature


@dataclass(frozen=True)
class ScoreGroups:
    """Students who saw the same items and earned the same score, and so have one ability."""

    students: Array  # (group,)
    counts: Array  # (item, group, category)

    @classmethod
    def of(cls, sample: Sample) -> "ScoreGroups":
        """Zero and perfect scores have no finite ability and are left out."""
        layout, responses = sample.layout, sample.responses.dense()
        rows = layout.rows(responses.items)
        total, most = np.zeros((2, len(responses)), np.int64)
        for row, column in zip(rows, responses.categories.T, strict=True):
            total += column.clip(0)
            most += (column != MISSING) * (layout.items[row].categories - 1)
        finite = (total > 0) & (total < most)
        if not finite.any():
            raise InputError(
                "Every student has a zero or a perfect score, so nothing can be estimated."
            )
        items_and_score = responses.patterns() * most.max() + total
        _, group = np.unique(items_and_score[finite], return_inverse=True)
        size, width = group.max() + 1, layout.width + 1
        counts = np.zeros((len(layout.items), size, layout.width))
        for row, column in zip(rows, responses.take(finite).categories.T, strict=True):
            cells = np.bincount(group * width + column + 1, minlength=size * width)
            counts[row] = cells.reshape(size, width)[:, 1:]
        return cls(np.bincount(group).astype(float), counts)

    def information(self, items: ItemSet, theta: Array) -> Array:
        total: Array = (self.counts.sum(axis=2) * items.information(theta)).sum(axis=0)
        return total

    def improve(self, items: ItemSet, theta: Array) -> Array:
        gradient = (self.counts * items.dlog_dtheta(theta)).sum(axis=(0, 2))
        result: Array = theta + np.clip(gradient / self.information(items, theta), -1, 1)
        return result


def run_joint(problem: Problem, start: ItemSet, *, tolerance: float, max_cycles: int) -> Outcome:
    """Alternate between abilities and items. Without anchors the first group's steps average 0.

    No correction is made for the estimator's outward bias, and each population has the mean of
    its ability estimates and their spread net of measurement error.
    """
    groups = [ScoreGroups.of(sample) for sample in problem.samples]
    pooled = ScoreGroups(
        np.concatenate([g.students for g in groups]),
        np.concatenate([g.counts for g in groups], axis=1),
    )
    grid = Quadrature.standard_normal(0.5, 4)
    counts = np.concatenate(
        [pooled.counts, pseudo_counts(problem.layout, problem.steadied, grid)], axis=1
    )
    items, anderson = start, Anderson()
    theta: Array = np.zeros(len(pooled.students))
    for cycle in range(1, max_cycles + 1):  # noqa: B007
        point = np.append(items.values, theta)
        theta = pooled.improve(items, theta)
        items = m_step(items, np.append(theta, grid.nodes), counts, problem.free, problem.priors)
        if not problem.anchored:
            centring = Link(1, -float(_step_mean(items, problem) @ items.values))
            items, theta = items.rescale(centring), centring(theta)
        image = np.append(items.values, theta)
        if np.abs(image - point).max() > 0.2:
            anderson.forget()
        guess = anderson.extrapolate(point, image)
        moves = np.maximum(np.abs(image - point), np.abs(guess - point))
        if converged := bool(moves.max() < tolerance):
            break
        values, theta = np.split(image + np.clip(guess - image, -0.5, 0.5), [len(items.values)])
        items = items.with_values(values)

    abilities = np.split(theta, np.cumsum([len(g.students) for g in groups])[:-1])
    expectations = tuple(
        Expectations(
            float((g.counts * items.log_probabilities(nodes)).sum()), nodes, g.students, g.counts
        )
        for g, nodes in zip(groups, abilities, strict=True)
    )
    item_moves = np.maximum.reduceat(moves[: len(items.values)], items.layout.offsets[:-1])
    return Outcome(
        Estimate(items, tuple(_population(items, e) for e in expectations)),
        sum(e.log_likelihood for e in expectations),
        cycle,
        converged,
        grid,
        expectations,
        item_moves > max(tolerance, item_moves.max() / 3),
        (np.nan,) * len(groups),
    )


def _population(items: ItemSet, e: Expectations) -> Population:
    observed = e.population()
    information = ScoreGroups(e.students, e.counts).information(items, e.nodes)
    error_variance = np.average(e.students / information, weights=e.students)
    return Population(observed.mean, float(np.sqrt(max(observed.sd**2 - error_variance, 0.01))))


def joint_precision(problem: Problem, outcome: Outcome) -> Precision:
    """Information about the items with the abilities profiled out."""
    items = outcome.estimate.items
    size = len(items.values)
    groups = [_group_information(items, e) for e in outcome.expectations]
    pseudo = pseudo_counts(items.layout, problem.steadied, outcome.grid)
    extra = complete_information(items, outcome.grid.nodes, pseudo)
    if not problem.anchored:
        # The mean step is zero by definition: give that direction overwhelming information.
        centre = _step_mean(items, problem)
        extra += 1e4 * len(items) * sum(map(len, problem.samples)) * np.outer(centre, centre)
    free = np.append(problem.free, np.ones(2 * len(groups), bool))
    return assemble(items, problem.priors, groups, free, extra[:size, :size])


def _group_information(items: ItemSet, e: Expectations) -> GroupInformation:
    """The group's mean and SD follow the items through the abilities, and vary with the sample."""
    expected = e.counts.sum(axis=2, keepdims=True) * items.probabilities(e.nodes)
    cross = items.gradient(e.nodes, expected * items.dlog_dtheta(e.nodes))  # (value, score group)
    follow = -cross / ScoreGroups(e.students, e.counts).information(items, e.nodes)
    population, n = e.population(), e.students.sum()
    z = (e.nodes - population.mean) / (population.sd or 1)
    moments = np.stack([e.students, e.students * z]) / n @ follow.T
    residual = np.hstack([-moments, np.eye(2)])
    information = residual.T @ (np.diag([n, 2 * n]) / (population.sd or 1) ** 2) @ residual
    information[:-2, :-2] += complete_information(items, e.nodes, e.counts) + follow @ cross.T
    gradient = np.append(items.gradient(e.nodes, e.counts).sum(axis=1), [0, 0])
    return GroupInformation(np.arange(len(items.values)), gradient, information)


def _step_mean(items: ItemSet, problem: Problem) -> Array:
    """(value,) weights for the first group's mean step: steps sum to minus an item's last value."""
    seen = np.isin(items.ids, problem.samples[0].responses.items)
    counted = seen & ~problem.steadied if (seen & ~problem.steadied).any() else seen
    weights = np.zeros(len(items.values))
    weights[items.layout.offsets[1:][counted] - 1] = -1
    result: Array = weights / (np.diff(items.layout.offsets)[counted] - 1).sum()
    return result
