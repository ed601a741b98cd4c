"""The error that comes from the choice of anchors."""

from collections.abc import Sequence

import numpy as np

from equate_lib.arrays import Array
from equate_lib.design import Form
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.constants import find_link
from equate_lib.linking.criterion import Criterion
from equate_lib.scales import Link
from equate_lib.uncertainty import ANCHORS, Uncertainty


def jackknife(form: str, replicates: Array) -> Uncertainty:
    """Var = (n - 1) / n * sum_u (x_u - mean x)^2, from (unit, estimate) leave-one-out estimates."""
    units, size = replicates.shape
    if units < 2 or np.isnan(replicates).any():
        return Uncertainty.unknown(size)
    deviations = replicates - replicates.mean(axis=0)
    return Uncertainty.of(ANCHORS + form, np.sqrt(1 - 1 / units) * deviations.T)


def jackknife_units(form: Form, ids: Sequence[str]) -> list[list[str]]:
    """Anchors of one passage were chosen together, so they are left out together."""
    units: dict[tuple[str, str], list[str]] = {}
    for id in ids:
        passage = form.entries[id].passage.casefold()
        units.setdefault((passage, "" if passage else id), []).append(id)
    return list(units.values())


def links_without(
    method: str, anchors: Anchors, units: Sequence[Sequence[str]], criterion: Criterion, link: Link
) -> Array:
    """(unit, 2): A and B with each unit of anchors left out; NaN where there are none."""
    result = np.full((len(units), 2), np.nan)
    for number, unit in enumerate(units):
        if len(unit) < len(anchors):
            try:
                result[number] = find_link(method, anchors.without(unit), criterion, link).constants
            except NotApplicable:
                continue
    return result
