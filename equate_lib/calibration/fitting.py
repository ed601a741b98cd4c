"""One calibration from end to end: starting values, remedies, estimation and errors.

Separate, fixed-anchor and concurrent calibration differ only in their groups and in `fixed`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.calibration.em import Outcome, run_em
from equate_lib.calibration.joint import ScoreGroups, joint_precision, run_joint
from equate_lib.calibration.precision import Precision, marginal_precision
from equate_lib.calibration.priors import Priors
from equate_lib.calibration.problem import Estimate, Problem
from equate_lib.calibration.remedies import (
    HELD,
    HELD_SLOPE,
    RUNAWAY,
    Remedy,
    unearned_scores,
    unsound_slopes,
)
from equate_lib.calibration.sample import Sample
from equate_lib.calibration.start import starting_values
from equate_lib.config.choices import Distribution
from equate_lib.errors import EstimationError, InputError, listing
from equate_lib.models.items import Item, ItemSet, Layout
from equate_lib.responses import AnyResponses
from equate_lib.scales import Link, Population, Quadrature
from equate_lib.shapes import Normal


@dataclass(frozen=True)
class Options:
    estimator: Literal["mml", "jml"] = "mml"
    priors: Priors = field(default_factory=Priors)
    tolerance: float = 1e-5
    max_cycles: int = 2000
    grid: Quadrature | None = None  # for N(0, 1); chosen from the data when None
    fixed_guessing: Mapping[str, float] = field(default_factory=dict)
    threads: int = 1
    distribution: Distribution = "normal"


@dataclass(frozen=True)
class Fit:
    problem: Problem
    outcome: Outcome
    remedies: Mapping[str, Remedy]  # by item
    options: Options
    fixed: Collection[str]

    @property
    def items(self) -> ItemSet:
        return self.outcome.estimate.items

    @property
    def populations(self) -> tuple[Population, ...]:
        return self.outcome.estimate.populations

    def precision(self, *, of_fixed: bool = True) -> Precision:
        """Without `of_fixed` the fixed items are left out, which spares a pool's large matrix."""
        if self.options.estimator == "jml":
            return joint_precision(self.problem, self.outcome)
        return marginal_precision(self.problem, self.outcome, () if of_fixed else set(self.fixed))

    @property
    def failure(self) -> str:
        """What to say of a fit that did not converge, after its name."""
        unsettled = [self.items.ids[row] for row in np.flatnonzero(self.outcome.unsettled)]
        return (
            f"did not converge in {self.outcome.iterations} cycles. Still moving: "
            f"{listing(unsettled) or 'the ability distribution'}"
        )

    def require_convergence(self, name: str) -> None:
        if self.outcome.converged:
            return
        advice = (
            "Check for items that repeat or give away one another, then leave them unscored under "
            "interventions, set a prior on a, or raise calibration.max_cycles."
        )
        if _is_shaped(self.outcome):
            advice += " With calibration.population: normal there is less to estimate."
        raise EstimationError(f"{name} {self.failure}. {advice}")


def fit(
    items: Sequence[Item],
    groups: Sequence[AnyResponses],
    options: Options,
    *,
    known: ItemSet | None = None,
    fixed: Collection[str] = (),
    populations: Sequence[Population] | None = None,
    anchored: bool = True,
) -> Fit:
    """Calibrate `items`. Those in `known` start at its values, and those in `fixed` stay there.

    Without fixed items, or unless they are `anchored`, the first group has mean 0 and, unless Rasch
    items set the unit, SD 1.
    `populations` are from earlier fits of these groups, and are not tested for normality again.
    """
    layout = Layout(tuple(items))
    samples = [Sample.of(responses, layout, options.threads) for responses in groups]
    held = set(fixed)
    counts = informative_counts(samples, options, fixed)
    start, free = _start(samples, counts, options, known, fixed, populations)
    remedies = {id: why for id, why in unearned_scores(layout, counts).items() if id not in held}
    constant = [id for id in remedies if np.count_nonzero(counts[layout.row[id]]) < 2]
    for id in constant:
        model = layout.items[layout.row[id]].model
        if model.ordered and model.slope != "shared":
            free[layout.index([id])[0]] = False

    iterations, settled = 0, populations is not None
    while True:
        steadied = np.isin(layout.ids, list(remedies))
        problem = Problem(
            samples,
            free,
            anchored and bool(fixed),
            options.priors,
            steadied,
            options.distribution,
            settled,
        )
        outcome = _estimate(problem, start, options)
        iterations += outcome.iterations
        if outcome.converged or not _items_are_to_blame(outcome, options.max_cycles):
            break
        slopes = layout.offsets[:-1]
        holdable = [item.model.ordered and item.model.slope == "free" for item in layout.items]
        if (fresh := outcome.unsettled & ~steadied).any():
            remedies |= {layout.ids[row]: RUNAWAY for row in np.flatnonzero(fresh)}
        elif (stubborn := outcome.unsettled & holdable & free[slopes]).any():
            remedies |= {layout.ids[row]: HELD for row in np.flatnonzero(stubborn)}
            values, free, at = start.items.values.copy(), free.copy(), slopes[stubborn]
            values[at], free[at] = np.copysign(HELD_SLOPE, outcome.estimate.items.values[at]), False
            start = replace(start, items=start.items.with_values(values))
            # Items that repeat each other would split a free density in two, and bend every curve.
            settled = True
        else:
            break

    reached = outcome.estimate
    estimated = reached.items.select([id for id in layout.ids if id not in held])
    remedies = unsound_slopes(estimated, reached.populations[0]) | remedies
    return Fit(problem, replace(outcome, iterations=iterations), remedies, options, fixed)


def _items_are_to_blame(outcome: Outcome, max_cycles: int) -> bool:
    """For a fit that did not converge."""
    if outcome.iterations < max_cycles:
        return True
    # A limit too low to judge by says nothing against the items.
    if max_cycles < 200:
        return False
    # When many items are still moving, it is the shape of the distribution that moves them.
    return not (_is_shaped(outcome) and outcome.unsettled.mean() > 0.2)


def _is_shaped(outcome: Outcome) -> bool:
    return any(not isinstance(x.shape, Normal) for x in outcome.estimate.populations)


def _estimate(problem: Problem, start: Estimate, options: Options) -> Outcome:
    tolerance, cycles = options.tolerance, options.max_cycles
    if options.estimator == "jml":
        return run_joint(problem, start.items, tolerance=tolerance, max_cycles=cycles)
    return run_em(problem, start, tolerance=tolerance, max_cycles=cycles, grid=options.grid)


def informative_counts(
    samples: Sequence[Sample], options: Options, fixed: Collection[str]
) -> Array:
    """(item, category) responses that the estimator can use; refuses what it cannot estimate."""
    layout = samples[0].layout
    if options.estimator == "jml":
        if others := [item.id for item in layout.items if item.model.slope != "unit"]:
            raise InputError(
                f"The estimator jml is for rasch and pcm items only, and {listing(others)} "
                "have another model. Change the models or use mml."
            )
        counts: Array = np.sum([ScoreGroups.of(s).counts.sum(axis=1) for s in samples], axis=0)
    else:
        counts = np.sum([sample.category_counts() for sample in samples], axis=0)
    unseen = [id for id, n in zip(layout.ids, counts.sum(axis=1), strict=True) if not n]
    if unseen := [id for id in unseen if id not in fixed]:
        raise InputError(
            f"No student in the calibration sample responded to {listing(unseen)}. "
            "Remove these items or check the responses."
        )
    if not fixed and (np.count_nonzero(counts, axis=1) > 1).sum() < 3:
        raise InputError(
            "A calibration needs at least three items on which students differ. "
            "To score these students from known parameters, give the form's parameters too."
        )
    return counts


def _start(
    samples: Sequence[Sample],
    counts: Array,
    options: Options,
    known: ItemSet | None,
    fixed: Collection[str],
    populations: Sequence[Population] | None,
) -> tuple[Estimate, Mask]:
    layout = samples[0].layout
    rough = starting_values(samples, counts)
    if known is not None and fixed:
        # The scale is then the fixed items', wherever its origin lies.
        populations = populations or [known.select(list(fixed)).suited_population()] * len(samples)
        rough = rough.rescale(
            Link(1 if rough.in_logits else populations[0].sd, populations[0].mean)
        )
    values, started = rough.values, np.zeros(len(rough.values), bool)
    if known is not None:
        ids = [id for id in layout.ids if id in known]
        values[layout.index(ids)], started[layout.index(ids)] = known.select(ids).values, True
    free = np.ones(len(values), bool)
    free[layout.index(fixed)] = False

    # Tied slopes follow those of the fixed items, whose scale they are to join.
    unit, shared = layout.slopes("unit"), layout.slopes("shared")
    following = unit & free & ~started if fixed else unit
    values[following] = values[unit & ~free].mean() if (unit & ~free).any() else 1
    free &= ~unit
    if (shared & ~free).any():
        values[shared & free] = values[shared & ~free].mean()
        free &= ~shared
    elif shared.any():
        values[shared] = values[shared].mean()
    for id, c in options.fixed_guessing.items():
        if id in layout.row and id not in fixed:
            position = layout.index([id])[-1]
            values[position], free[position] = c, False
    populations = populations or [Population()] * len(samples)
    return Estimate(ItemSet(layout, values), tuple(populations)), free
