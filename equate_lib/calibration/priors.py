"""Priors on the parameters as they are tabled: a, b (each step or threshold) and c."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.config.choices import GUESSING_SHAPES, Family
from equate_lib.models.base import jacobian
from equate_lib.models.items import Block

if TYPE_CHECKING:
    from equate_lib.config.settings import PriorSettings


@dataclass(frozen=True)
class Prior:
    """Beta takes its two shapes, the others a mean and a standard deviation.

    The logit-normal density is that of logit(c), as in mirt; the others are of the parameter.
    """

    family: Family
    first: float
    second: float

    def terms(self, x: Array) -> tuple[Array, Array, Array]:
        """The log density up to a constant, its derivative, and a positive curvature."""
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.family == "beta":
                low, high = self.first - 1, self.second - 1
                log_density = low * np.log(x) + high * np.log1p(-x)
                return log_density, low / x - high / (1 - x), low / x**2 + high / (1 - x) ** 2
            if self.family == "normal":
                y, dy = x, np.ones_like(x)
            elif self.family == "lognormal":
                y, dy = np.log(x), 1 / x
            else:
                y, dy = np.log(x / (1 - x)), 1 / (x * (1 - x))
            # Multiplying a normal density in log a by 1/a moves its centre by the variance.
            centre = self.first - self.second**2 if self.family == "lognormal" else self.first
            z = (y - centre) / self.second
            return -0.5 * z**2, -z * dy / self.second, (dy / self.second) ** 2


@dataclass(frozen=True)
class Priors:
    by_parameter: Mapping[str, Prior] = field(default_factory=dict)
    D: float = 1

    @property
    def scale_free(self) -> bool:
        """Whether moving the theta scale leaves the prior density as it is."""
        return set(self.by_parameter) <= {"c"}

    def log_density(self, block: Block, params: Array, free: Mask) -> Array:
        """(item,), over the parameters that are `free`."""
        total = np.zeros(len(params))
        for column, prior, x in self._applicable(block, params):
            total += np.where(free[:, column], prior.terms(x)[0], 0)
        return total

    def derivatives(self, block: Block, params: Array, free: Mask) -> tuple[Array, Array]:
        """The gradient (item, parameter) and a positive information matrix for each item."""
        gradient, information = np.zeros(params.shape), np.zeros((*params.shape, params.shape[1]))
        if applicable := self._applicable(block, params):
            tabled = jacobian(partial(block.model.to_table, D=block.model.metric(self.D)), params)
            for column, prior, x in applicable:
                _, slope, curvature = np.where(free[:, column], prior.terms(x), 0)
                dx = tabled[:, column]
                gradient += slope[:, None] * dx
                information += curvature[:, None, None] * dx[:, :, None] * dx[:, None]
        return gradient, information

    def _applicable(self, block: Block, params: Array) -> list[tuple[int, Prior, Array]]:
        names = block.model.columns(block.categories) if block.model.ordered else []
        columns = [(j, n[0]) for j, n in enumerate(names) if n[0] in self.by_parameter]
        if not columns:
            return []
        table = block.model.to_table(params, block.model.metric(self.D))
        return [(j, self.by_parameter[letter], table[:, j]) for j, letter in columns]


DEFAULT_PRIORS = {"c": Prior("beta", *GUESSING_SHAPES)}


def stated_priors(settings: "PriorSettings") -> dict[str, Prior]:
    """By the letter of the parameter."""
    return {
        letter: Prior(family, *numbers)
        for letter, setting in settings
        for family, numbers in (setting or {}).items()
    }
