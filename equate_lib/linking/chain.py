"""Puts every form on the base scale by one method, following the chain of links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from equate_lib.arrays import Array
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.anchors import Anchors, Estimates
from equate_lib.linking.constants import LinkEstimate, estimate_link, jackknife, links_without
from equate_lib.linking.separate import Calibration
from equate_lib.models.items import ItemSet
from equate_lib.scales import Link, Population
from equate_lib.uncertainty import Uncertainty


@dataclass(frozen=True)
class LinkedForm:
    """One form on the base scale."""

    estimates: Estimates
    population: Population
    link: LinkEstimate = field(default_factory=lambda: LinkEstimate(Link(), Uncertainty.unknown(2)))
    # (anchor, 2): A and B with each anchor left out.
    without: Array | None = None
    # Where a method ties the anchors, what this form's own data would make of them.
    released: ItemSet | None = None
    remedies: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Solution:
    """One method's placements, and why the other forms have none."""

    placements: dict[str, LinkedForm]
    reasons: dict[str, str] = field(default_factory=dict)
    runs: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Linking:
    """What every method starts from."""

    test: Test
    calibrations: Mapping[str, Calibration]
    anchors: Mapping[str, Sequence[str]]

    def start(self) -> Solution:
        base = self.calibrations[self.test.config.base]
        return Solution(
            {
                self.test.config.base: LinkedForm(
                    base.estimates, base.population, remedies=base.remedies
                )
            }
        )

    def by_constants(self, method: str, name: str, upstream: LinkedForm) -> LinkedForm:
        ids, own = self.anchors[name], self.calibrations[name]
        onto = self.calibrations[self.test.config.link_target(name)]
        criterion, target = self.test.criterion(onto, own, ids), onto.estimates
        direct = estimate_link(method, target, own.estimates, ids, criterion)
        anchors = Anchors.match(target.items, own.estimates.items, ids)
        singles, units = [[id] for id in ids], jackknife_units(self.test.forms[name], ids)
        without = links_without(method, anchors, singles, criterion, direct.link)
        replicates = (
            without
            if units == singles
            else links_without(method, anchors, units, criterion, direct.link)
        )
        link = replace(direct, errors=direct.errors + jackknife(name, replicates)).then(
            upstream.link
        )
        onward = upstream.link.link
        return LinkedForm(
            link.apply(own.estimates),
            own.population.rescale(link.link),
            link,
            without=np.column_stack([onward.slope * without[:, 0], onward(without[:, 1])]),
            remedies=own.remedies,
        )


def jackknife_units(form: Form, ids: Sequence[str]) -> list[list[str]]:
    """Anchors of one passage were chosen together, so they are left out together."""
    units: dict[tuple[str, str], list[str]] = {}
    for id in ids:
        passage = form.entries[id].passage.casefold()
        units.setdefault((passage, "" if passage else id), []).append(id)
    return list(units.values())
