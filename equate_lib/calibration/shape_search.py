"""The EM's search for each group's shape: choosing it, and leading a smooth one to its optimum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equate_lib.arrays import Array
from equate_lib.calibration.e_step import Expectations
from equate_lib.calibration.problem import Estimate, Problem
from equate_lib.calibration.shape_profile import ShapeProfile, can_be_tested, normality_p
from equate_lib.scales import Population, Quadrature
from equate_lib.shapes import Normal, Smooth

# Under `auto`, a group whose p is below this makes the densities smooth.
SIGNIFICANCE = 0.01
# The share of Newton's step that is taken at first, and the longest step in any coefficient.
STRIDE, LONGEST_STEP = 0.7, 0.6
# The profile is found again once a coefficient has moved this far.
PROFILE_HOLDS_WITHIN = 0.4


class ShapeSearch:
    """Every fit starts with the shapes that it is given, and frees the normal ones once settled."""

    def __init__(self, problem: Problem) -> None:
        self.p_values = [np.nan] * len(problem.samples)  # for normality; NaN where not tested
        self._problem = problem
        self._chosen = problem.distribution == "normal"
        self._profile: ShapeProfile | None = None
        self._stride = STRIDE

    def is_due(self, longest_move: float) -> bool:
        """Whether what is left to move is as small as its standard error, so a test can be made."""
        students = sum(map(len, self._problem.samples))
        return not self._chosen and longest_move < min(0.03, 3 / np.sqrt(students))

    def choose(
        self,
        estimate: Estimate,
        expectations: Sequence[Expectations],
        pseudo: Array,
        bars: Quadrature,
    ) -> Estimate:
        """The estimate to go on from; the same one if no shape is freed.

        `bars` is a histogram's grid for N(0, 1).
        """
        self._chosen, distribution = True, self._problem.distribution
        if distribution == "histogram":
            populations = (Population.histogram(x.place(bars)) for x in estimate.populations)
            return replace(estimate, populations=tuple(populations))
        normal = [isinstance(population.shape, Normal) for population in estimate.populations]
        # Groups are all normal or all smooth. Each shape bends the items' curves in its own way,
        # and with two kinds that would pass for a difference between the groups.
        may_stay = distribution == "auto" and all(normal)
        if may_stay and (
            self._problem.shapes_settled or not self._rejects(estimate, expectations, pseudo)
        ):
            self._profile = None
            return estimate
        if any(normal):
            estimate = _made_smooth(estimate, normal)
        if self._profile is None or len(self._profile.directions) != len(estimate.vector):
            self._profile = ShapeProfile.at(self._problem, estimate, expectations)
        return estimate

    @property
    def leads(self) -> bool:
        return self._profile is not None

    def lead(
        self,
        estimate: Estimate,
        image: Estimate,
        expectations: Sequence[Expectations],
        pseudo: Array,
    ) -> tuple[Array, bool]:
        """The vector of the EM's `image`, with Newton's step for the shapes in place of the EM's.

        The second result is whether this step was made by the same rule as the one before it.
        """
        assert self._profile is not None
        entries, same_rule = self._profile.entries, True
        coefficients = estimate.vector[entries]
        if np.abs(coefficients - self._profile.coefficients).max() > PROFILE_HOLDS_WITHIN:
            self._profile = ShapeProfile.at(self._problem, estimate, expectations)
            self._stride, same_rule = STRIDE, False
        step = self._profile.newton_step(self._problem, estimate, expectations, pseudo)
        if (length := np.abs(step).max()) > LONGEST_STEP:
            step, same_rule = step * LONGEST_STEP / length, False
        beyond_em = step - (image.vector[entries] - coefficients)
        return image.vector + self._stride * self._profile.directions @ beyond_em, same_rule

    def shorten(self) -> None:
        """After a step that lowered the likelihood."""
        if self.leads:
            self._stride /= 2

    def _rejects(
        self, estimate: Estimate, expectations: Sequence[Expectations], pseudo: Array
    ) -> bool:
        """Whether the data of any group reject its normal distribution."""
        problem = self._problem
        tested = [can_be_tested(problem, sample) for sample in problem.samples]
        if not any(tested):
            return False
        widened = _made_smooth(estimate, tested)
        self._profile = profile = ShapeProfile.at(problem, widened, expectations)
        step, start = profile.newton_step(problem, widened, expectations, pseudo), 0
        for group, population in enumerate(widened.populations):
            if isinstance(population.shape, Smooth):
                own = slice(start, start + len(population.shape.coefficients))
                self.p_values[group] = normality_p(step[own], profile.covariance[own, own])
                start = own.stop
        return any(p < SIGNIFICANCE for p in self.p_values)


def _made_smooth(estimate: Estimate, groups: Sequence[bool]) -> Estimate:
    """The same densities, with these normal groups free to leave the normal."""
    populations = (
        replace(population, shape=Smooth.normal()) if chosen else population
        for population, chosen in zip(estimate.populations, groups, strict=True)
    )
    return replace(estimate, populations=tuple(populations))
