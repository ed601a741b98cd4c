"""The error that comes from the choice of anchors."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from equate_lib.arrays import Array
from equate_lib.design import Form
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.constants import METHODS, find_link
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
    """(unit, 2): A and B with each unit of anchors left out; NaN where there are none.

    `link` is that of all the anchors.
    """
    subsets = np.ones((len(units), len(anchors)), bool)
    for kept, unit in zip(subsets, units, strict=True):
        kept[anchors.new.layout.rows(unit)] = False
    result, some_left = np.full((len(units), 2), np.nan), subsets.any(axis=1)
    result[some_left] = METHODS[method](anchors, criterion, link).of_subsets(subsets[some_left])
    for number in np.flatnonzero(some_left & np.isnan(result[:, 0])).tolist():
        with suppress(NotApplicable):
            others = anchors.without(units[number])
            result[number] = find_link(method, others, criterion, link).constants
    return result
