"""The chain of links from each form to the base, and one link of it by a pair of constants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.equating import Test
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.constants import estimate_link
from equate_lib.linking.criterion import Criterion, stated_criterion
from equate_lib.linking.jackknife import jackknife, jackknife_units, links_without
from equate_lib.linking.linked_forms import LinkedForm


@dataclass(frozen=True)
class Chain:
    """What every method starts from: each form's calibration, and its anchors to its target."""

    test: Test
    calibrations: Mapping[str, SeparateCalibration]
    anchors: Mapping[str, Sequence[str]]

    def target_of(self, name: str) -> SeparateCalibration:
        return self.calibrations[self.test.config.link_target(name)]

    def anchors_of(self, name: str) -> Anchors:
        """Each side on its own scale."""
        target, new = self.target_of(name).estimates, self.calibrations[name].estimates
        return Anchors.match(target.items, new.items, self.anchors[name])


def link_by_constants(method: str, chain: Chain, name: str, upstream: LinkedForm) -> LinkedForm:
    """The form's link to its target, followed by the link of that `upstream` form to the base."""
    ids, anchors = chain.anchors[name], chain.anchors_of(name)
    target, new = chain.target_of(name), chain.calibrations[name]
    criterion = criterion_between(chain.test, target, new, ids)
    direct = estimate_link(method, target.estimates, new.estimates, ids, criterion)

    singles, units = [[id] for id in ids], jackknife_units(chain.test.forms[name], ids)
    without = replicates = links_without(method, anchors, singles, criterion, direct.link)
    if units != singles:
        replicates = links_without(method, anchors, units, criterion, direct.link)
    direct = replace(direct, errors=direct.errors + jackknife(name, replicates))

    link, onward = direct.then(upstream.link), upstream.link.link
    slopes, intercepts = without.T
    return LinkedForm(
        link.apply(new.estimates),
        new.population.rescale(link.link),
        link,
        without=np.column_stack([onward.slope * slopes, onward(intercepts)]),
        remedies=new.remedies,
    )


def criterion_between(
    test: Test, base: SeparateCalibration, new: SeparateCalibration, anchors: Sequence[str]
) -> Criterion:
    """The test's criterion for the link from `new` to `base`."""
    students = base.students_for(anchors), new.students_for(anchors)
    criterion = stated_criterion(test.config.linking, *students)
    return replace(criterion, category_weights=test.category_weights())
