"""The same items as two calibrations describe them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equate_lib.arrays import Array, Mask, ratio
from equate_lib.config.choices import HoldSlope
from equate_lib.errors import EstimationError
from equate_lib.models.items import ItemSet


class NotApplicable(EstimationError):
    """These inputs cannot support the method."""

    @property
    def reason(self) -> str:
        """A clause that says why."""
        return self.problems[0]


@dataclass(frozen=True)
class Anchors:
    """Both sets hold the same items in the same order."""

    base: ItemSet
    new: ItemSet

    @classmethod
    def match(cls, base: ItemSet, new: ItemSet, ids: Sequence[str]) -> "Anchors":
        return cls(base.select(ids), new.select(ids))

    def __len__(self) -> int:
        return len(self.new)

    @property
    def ids(self) -> tuple[str, ...]:
        return self.new.ids

    def without(self, ids: Sequence[str]) -> "Anchors":
        return Anchors.match(self.base, self.new, [id for id in self.ids if id not in ids])

    @property
    def whole(self) -> Mask:
        """(1, anchor): the one subset that keeps them all."""
        return np.ones((1, len(self)), bool)

    @property
    def scored(self) -> bool:
        return all(item.points is not None for item in self.new.items)

    def known_slope(self, rule: HoldSlope) -> float | None:
        """A, where Rasch items fix both units. It is 1 unless a table uses another D."""
        slope = float(self.known_slopes(rule, self.whole)[0])
        return None if np.isnan(slope) else slope

    def known_slopes(self, rule: HoldSlope, subsets: Mask) -> Array:
        """(subset,): the same for each row of the (subset, anchor) mask; NaN where A is free."""
        unit = subsets & self._unit_slopes
        known = (unit == subsets).all(axis=1) if rule == "all_unit" else unit.any(axis=1)
        if not known.any():
            return np.full(len(subsets), np.nan)
        slopes = ratio(unit @ self.new.steepness(), unit @ self.base.steepness())
        return np.where(known, slopes, np.nan)

    @cached_property
    def _unit_slopes(self) -> Mask:
        pairs = zip(self.base.items, self.new.items, strict=True)
        return np.array(
            [base.model.slope == new.model.slope == "unit" for base, new in pairs], bool
        )

    def reversed(self) -> bool:
        """Whether high theta means opposite things, as it can for nominal items without a key."""
        if any(item.model.ordered for item in self.new.items):
            return False
        agreement = 0.0
        slopes = (items.dlog_dtheta(np.zeros(1))[:, 0] for items in (self.base, self.new))
        for item, base, new in zip(self.new.items, *slopes, strict=True):
            agreement += np.cov(base[: item.categories], new[: item.categories])[0, 1]
        return agreement < 0
