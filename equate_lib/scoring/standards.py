"""How a program reports: its score scale, its cuts and its levels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers
from equate_lib.config.schema import TestConfig


def round_half_up(values: Array) -> Array:
    """A half that binary arithmetic has left a hair short still goes up."""
    rounded: Array = np.floor(np.round(values, 8) + 0.5)
    return rounded


@dataclass(frozen=True)
class ReportingScale:
    """Scale score = slope * theta + intercept, rounded half up and held within LOSS and HOSS."""

    slope: float
    intercept: float
    loss: float | None = None
    hoss: float | None = None

    def scores(self, theta: Array) -> Array:
        return np.clip(round_half_up(self.slope * theta + self.intercept), self.loss, self.hoss)

    def theta(self, score: float) -> float:
        return (score - self.intercept) / self.slope


@dataclass(frozen=True)
class Standards:
    """How a program reports. Cuts are scale scores, or thetas if there is no scale."""

    scale: ReportingScale | None = None
    cuts: Mapping[str, float] = field(default_factory=dict)
    lowest_level: str = ""
    summed_eap: bool = False
    adjustment: float = 0.3

    @property
    def levels(self) -> list[str]:
        return [self.lowest_level, *self.cuts] if self.cuts else []

    @property
    def theta_cuts(self) -> Array:
        return np.array([self.scale.theta(x) if self.scale else x for x in self.cuts.values()])

    @property
    def points_per_theta(self) -> float:
        """Errors are reported in scale-score points where there is a scale."""
        return self.scale.slope if self.scale else 1.0

    def level_numbers(self, theta: Array) -> Integers:
        """From 0. A student whose reported score equals a cut has reached it."""
        reported = self.scale.scores(theta) if self.scale else theta
        return np.searchsorted(np.array(list(self.cuts.values())), reported, side="right")

    def report(self, theta: Array, csem: Array) -> dict[str, Any]:
        """The reported columns, from thetas and their conditional SEMs on theta."""
        numbers = self.level_numbers(theta) if self.cuts else np.full(len(theta), -1)
        return {
            "theta": theta,
            "scale_score": self.scale.scores(theta) if self.scale else np.full(len(theta), np.nan),
            "csem": self.points_per_theta * csem,
            "level": pd.Categorical.from_codes(numbers, pd.Index(self.levels, dtype=str)),
        }


def stated_standards(config: TestConfig) -> Standards:
    scale = ReportingScale(**config.scale.model_dump()) if config.scale else None
    cuts = config.cuts or config.theta_cuts
    if scale and config.theta_cuts:
        cuts = {
            level: float(round_half_up(np.array(scale.slope * theta + scale.intercept)))
            for level, theta in cuts.items()
        }
    return Standards(
        scale,
        cuts,
        lowest_level=config.lowest_level or _level_below(next(iter(cuts), "")),
        summed_eap=config.scoring.table_theta == "summed_eap",
        adjustment=config.scoring.extreme_adjustment,
    )


def _level_below(first: str) -> str:
    """Level 1 lies below Level 2, and Below Basic below Basic."""
    if re.search(r"\b2$", first):
        return first.removesuffix("2") + "1"
    return f"Below {first}"
