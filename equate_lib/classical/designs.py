"""The three ways of collecting scores for an equating, and the settings of its methods.

A design's `tables` hold counts for each of its `groups`: as observed, smoothed or resampled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from equate_lib.arrays import Array
from equate_lib.classical.frequencies import Frequencies
from equate_lib.errors import InputError

Tables = Sequence[Array]


@dataclass(frozen=True)
class RandomGroups:
    """Two groups from one population, each counted by its total on its own form."""

    new: Frequencies
    base: Frequencies

    name: ClassVar[str] = "random_groups"

    @property
    def groups(self) -> dict[str, Frequencies]:
        return {"new": self.new, "base": self.base}

    @property
    def scales(self) -> tuple[Array, Array]:
        """The totals that can be earned on the new form, and on the base."""
        return self.new.scales[0], self.base.scales[0]

    def totals(self, tables: Tables) -> tuple[Array, Array]:
        """The counts by those totals."""
        return tables[0], tables[1]


@dataclass(frozen=True)
class SingleGroup:
    """One group that took both forms, counted by (new total, base total)."""

    both: Frequencies

    name: ClassVar[str] = "single_group"

    @property
    def groups(self) -> dict[str, Frequencies]:
        return {"both": self.both}

    @property
    def scales(self) -> tuple[Array, Array]:
        return self.both.scales[0], self.both.scales[1]

    def totals(self, tables: Tables) -> tuple[Array, Array]:
        return tables[0].sum(axis=1), tables[0].sum(axis=0)


@dataclass(frozen=True)
class CommonItems:
    """Two groups that may differ, each counted by (total, anchor score).

    An internal anchor is part of the total, and is counted in the total's points.
    """

    new: Frequencies
    base: Frequencies
    internal: bool

    name: ClassVar[str] = "common_items"

    def __post_init__(self) -> None:
        if not np.array_equal(self.new.scales[1], self.base.scales[1]):
            raise InputError("The two groups' anchor scales differ. Score the anchors alike.")

    @property
    def groups(self) -> dict[str, Frequencies]:
        return {"new": self.new, "base": self.base}

    @property
    def scales(self) -> tuple[Array, Array]:
        return self.new.scales[0], self.base.scales[0]

    def totals(self, tables: Tables) -> tuple[Array, Array]:
        return tables[0].sum(axis=1), tables[1].sum(axis=1)


Design = RandomGroups | SingleGroup | CommonItems


@dataclass(frozen=True)
class MethodSettings:
    """Each method reads those that concern it."""

    # Of the log-linear presmoothing; 0 for none.
    degree: int | Literal["auto"] = "auto"
    # Of the kernel, in score points. A very wide one gives the linear conversion.
    bandwidth: float | Literal["auto"] = "auto"
    # How the kernel method uses common items.
    kernel_anchor: Literal["chained", "poststratified"] = "chained"
    # The new group's share of the synthetic population.
    new_weight: float = 0.5
    # Base points for each anchor point, for `mean` and `circle_arc` with common items.
    anchor_slope: float | Literal["chained_linear", "tucker", "nominal_weights"] = "chained_linear"
    # The (new, base) scores where a circle-arc starts, such as chance; else the lowest of each.
    arc_start: tuple[float, float] | None = None
    # One circle through the three points, in place of a line with an arc added to it.
    symmetric_arc: bool = False
    # Of each group whose error needs the bootstrap.
    resamples: int = 400
