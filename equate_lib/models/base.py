"""The interface that every item model offers to the rest of the package."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from equate_lib.arrays import Array
from equate_lib.scales import Link

MAX_CATEGORIES = 21


@dataclass(frozen=True)
class Model(ABC):
    """Curves and derivatives for a block of items with the same number of categories.

    `params` is (item, parameter) in slope-intercept form on the logistic metric, and `theta`
    is (node,). The defaults here suit one slope followed by an intercept for each step.
    """

    name: str
    # Estimated for each item, estimated once for all such items, or 1 with the variance estimated.
    slope: Literal["free", "shared", "unit"] = "free"
    dichotomous: bool = False

    # Whether categories are scores, so that an item has one slope and located steps.
    ordered: ClassVar[bool] = True
    # Whether the weakest students still answer correctly now and then.
    has_guessing: ClassVar[bool] = False
    # Rounds of averaging that `start` needs behind its `standing`; 0 if it uses none.
    standing_rounds: ClassVar[int] = 0

    @abstractmethod
    def log_probabilities(self, params: Array, theta: Array) -> Array:
        """(item, node, category)."""

    @abstractmethod
    def dlog_dtheta(self, params: Array, theta: Array) -> Array:
        """(item, node, category)."""

    @abstractmethod
    def dlog_dparams(self, params: Array, theta: Array) -> Array:
        """(item, node, category, parameter)."""

    @abstractmethod
    def start(self, proportions: Array, standing: Array) -> Array:
        """Rough parameters from each category's share and its choosers' mean ability."""

    def parameter_count(self, categories: int) -> int:
        return categories

    def bounds(self, categories: int) -> Array:
        """(2, parameter): the lowest and highest value that estimation may reach."""
        return np.outer([-np.inf, np.inf], np.ones(self.parameter_count(categories)))

    def steepness(self, params: Array) -> Array:
        """(item,): the slope that says how sharply, and in which direction, an item measures."""
        return params[:, 0]

    def location(self, params: Array) -> Array:
        """(item,): the ability at which an item is aimed, which is the mean of its steps."""
        steps = [
            name[0] == "b" for name in self.columns(2 if self.dichotomous else params.shape[1])
        ]
        result: Array = self.to_table(params, 1)[:, steps].mean(axis=1)
        return result

    def rescale(self, params: Array, link: Link) -> Array:
        """The same curves on the scale that `link` leads to."""
        table = self.to_table(params, 1)
        return self.from_table(np.column_stack([table[:, 0] / link.slope, link(table[:, 1:])]), 1)

    def metric(self, D: float) -> float:
        """The D of this model's rows in a table kept with `D`. Logits stay logits."""
        return 1.0 if self.slope == "unit" else D

    def columns(self, categories: int) -> list[str]:
        """The parameter table's columns, in the order of `to_table`."""
        return ["a", "b"] if self.dichotomous else ["a", *(f"b{k}" for k in range(1, categories))]

    def to_table(self, params: Array, D: float) -> Array:
        return np.column_stack([params[:, 0] / D, -params[:, 1:] / params[:, :1]])

    def from_table(self, table: Array, D: float) -> Array:
        slope = D * table[:, :1]
        return np.column_stack([slope, -slope * table[:, 1:]])

    def fault(self, table_row: Array) -> str | None:
        """Why one item's tabled parameters describe no curves, with the remedy."""
        return "a is 0, so b has no meaning. Give the item's slope." if table_row[0] == 0 else None


def jacobian(function: Callable[[Any], Any], params: Array) -> Array:
    """(item, output, parameter): derivatives of an item-wise arithmetic function.

    A step along the imaginary axis gives them without rounding error.
    """
    steps = 1e-30j * np.eye(params.shape[1])
    return np.stack([function(params + step).imag * 1e30 for step in steps], axis=-1)


def log_logistic(logit: Array) -> Array:
    """scipy.special.log_expit at a third of its cost. The EM calls this in every cycle."""
    return np.minimum(logit, 0) - np.log1p(np.exp(-np.abs(logit)))


def logistic(logit: Array) -> Array:
    return np.exp(log_logistic(logit))
