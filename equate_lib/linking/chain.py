"""Puts every form on the base scale by one method, following the chain of links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.constants import estimate_link, jackknife, links_without
from equate_lib.linking.criterion import Criterion, stated_criterion
from equate_lib.linking.linked_forms import LinkedForm, Solution


@dataclass(frozen=True)
class Linking:
    """What every method starts from."""

    test: Test
    calibrations: Mapping[str, SeparateCalibration]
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
        criterion, target = criterion_between(self.test, onto, own, ids), onto.estimates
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


def criterion_between(
    test: Test, base: SeparateCalibration, new: SeparateCalibration, anchors: Sequence[str]
) -> Criterion:
    """The test's criterion for the link from `new` to `base`."""
    students = base.students_for(anchors), new.students_for(anchors)
    criterion = stated_criterion(test.config.linking, *students)
    return replace(criterion, category_weights=test.category_weights())


def jackknife_units(form: Form, ids: Sequence[str]) -> list[list[str]]:
    """Anchors of one passage were chosen together, so they are left out together."""
    units: dict[tuple[str, str], list[str]] = {}
    for id in ids:
        passage = form.entries[id].passage.casefold()
        units.setdefault((passage, "" if passage else id), []).append(id)
    return list(units.values())
