"""One form on its own scale: what every linking method starts from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from equate_lib.calibration.remedies import Remedy, read_caution, unsound_slopes
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet
from equate_lib.models.tables import tabled_errors
from equate_lib.scales import Link, Population
from equate_lib.uncertainty import Uncertainty

# Fewer students cannot show even the spread of their own abilities.
FEWEST_STUDENTS = 25


@dataclass(frozen=True)
class SeparateCalibration:
    estimates: Estimates
    population: Population = field(default_factory=Population)
    # Items whose estimates must not enter a link, and why.
    remedies: Mapping[str, Remedy] = field(default_factory=dict)
    runs: tuple[dict[str, Any], ...] = ()
    has_students: bool = False  # whether `population` was estimated, rather than assumed

    def students_for(self, anchors: Sequence[str]) -> Population:
        """Where the anchors' curves are compared: among the students, or else where they suit."""
        if self.has_students:
            return self.population
        return self.estimates.items.select(anchors).suited_population()

    def from_standard(self) -> Link:
        """To this scale from that of a free fit: origin at the group's mean, in logits or SDs."""
        items = self.estimates.items
        unit = 1 / items.logits_per_unit if items.in_logits else self.population.sd
        return Link(unit, self.population.mean)

    def reflected(self) -> "SeparateCalibration":
        """With high and low theta exchanged."""
        mirror, items = Link(-1, 0), self.estimates.items
        errors = items.rescale_derivatives(mirror)[0] @ self.estimates.errors
        return replace(
            self,
            estimates=Estimates(items.rescale(mirror), errors),
            population=self.population.rescale(mirror),
        )


def tabled(
    items: ItemSet,
    table: pd.DataFrame,
    source: str,
    *,
    centred: bool,
    banked: bool = False,
    errors_of: Collection[str] | None = None,
) -> SeparateCalibration:
    """A form known only by its parameter table. Its group is `centred` on its items, or N(0, 1).

    With `errors_of`, the other items are taken as exact.
    """
    population = items.suited_population() if centred and len(items) else Population()
    if errors_of is None:
        errors = tabled_errors(items, table, source, population)
    elif ids := [id for id in items.ids if id in errors_of]:
        errors = tabled_errors(items.select(ids), table, source, population)
        errors = errors.scatter(items.layout.index(ids), len(items.values))
    else:
        errors = Uncertainty.unknown(len(items.values))
    return SeparateCalibration(
        Estimates(items, errors), population, cautions(items, table, population, banked=banked)
    )


def cautions(
    items: ItemSet, table: pd.DataFrame, population: Population, *, banked: bool = False
) -> dict[str, Remedy]:
    """Why some items are unfit to link by: what their table says, or else their slopes."""
    noted = {
        id: replace(read_caution(text), banked=banked)
        for id, text in zip(table["item"], table.get("caution", ()), strict=False)
        if id in items and isinstance(text, str) and text
    }
    # Only a run knows whether enough other anchors remain to do without a thin one.
    noted = {id: remedy for id, remedy in noted.items() if banked or remedy.kind != "thin"}
    return unsound_slopes(items, population) | noted
