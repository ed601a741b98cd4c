"""What the linking of a whole test starts from, and what it yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from equate_lib.arrays import Array
from equate_lib.calibration.remedies import Remedy
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.equating import Test
from equate_lib.linking.estimate import LinkEstimate
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet
from equate_lib.scales import Link, Population
from equate_lib.tables import Tables


@dataclass(frozen=True)
class PoolShifts:
    """What an adaptive form's responses say of its banked items, on the bank's scale."""

    ids: tuple[str, ...]
    drift: Array  # (item,): how much harder each flagged item is than banked; 0 for the others
    population: Population  # with the flagged items as they were observed
    nodes: Array
    shares: Array  # (item, node): its share of the information in the tests taken at that ability
    groups: Mapping[tuple[str, str], list[str]]  # by kind and name, as in pool_drift.csv


@dataclass(frozen=True)
class Screening:
    # Each form's, pointing the same way as the base's; a pre-equated form has its target's.
    calibrations: Mapping[str, SeparateCalibration]
    sound: Mapping[str, tuple[str, ...]]  # each linked form's anchors that have usable estimates
    used: Mapping[str, tuple[str, ...]]
    official: str
    tables: Tables
    pools: Mapping[str, PoolShifts] = field(default_factory=dict)

    def group_is_known(self, test: Test, name: str) -> bool:
        """Whether the form's population was estimated, or is N(0, 1) as the config states.

        That convention is for a parameter file alone. It says nothing of a handful of students.
        """
        stated = test.config.calibration.without_students == "standard"
        return self.calibrations[name].has_students or (stated and name not in test.students)


@dataclass(frozen=True)
class LinkedForm:
    """One form on the base scale."""

    estimates: Estimates
    population: Population
    link: LinkEstimate = field(default_factory=lambda: LinkEstimate.exact(Link()))
    # (anchor, 2): A and B with each anchor left out.
    without: Array | None = None
    # Where a method ties the anchors, what this form's own data would make of them.
    freed_anchors: ItemSet | None = None
    remedies: Mapping[str, Remedy] = field(default_factory=dict)

    @classmethod
    def base(cls, calibration: SeparateCalibration) -> "LinkedForm":
        """The base form, whose own scale is the base scale."""
        return cls(calibration.estimates, calibration.population, remedies=calibration.remedies)


@dataclass
class Solution:
    """The forms that one method linked, why it could not link the others, and its fits."""

    forms: dict[str, LinkedForm]
    reasons: dict[str, str] = field(default_factory=dict)
    runs: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Links:
    solutions: Mapping[str, Solution]
    official: str
    # The official method with no anchor dropped, where that differs and can be had.
    all_anchors: Solution | None

    @property
    def forms(self) -> Mapping[str, LinkedForm]:
        """By the official method."""
        return self.solutions[self.official].forms

    def post_equating(self, name: str) -> str:
        """The method that stands for linking this form, where the official one does not link."""
        if self.official != "pre_equated":
            return self.official
        methods = ("stocking_lord", "haebara", *self.solutions)
        return next(x for x in methods if x in self.solutions and name in self.solutions[x].forms)
