"""The banked items whose parameters a form's responses contradict."""

import numpy as np

from equate_lib.checks.equated_form import EquatedForm, two_sided_p
from equate_lib.linking.anchors import Anchors
from equate_lib.scales import Link
from equate_lib.screening.curve_drift import Gaps
from equate_lib.screening.trail import DRIFT_RULE


def drifted_items(equated: EquatedForm) -> set[str]:
    """Anchors that were flagged, unless staff kept them, and other items that have moved as far."""
    anchors = equated.rows("anchors")
    if equated.form.is_adaptive:
        return set(anchors["item"][anchors["used"].eq(False)])
    is_flagged = anchors["flagged"].eq(True) & anchors["change"].notna()
    is_kept_by_staff = anchors["used"].eq(True) & (anchors["decided_by"] != DRIFT_RULE)
    flagged = set(anchors["item"][is_flagged & ~is_kept_by_staff])
    return flagged | contradicted_parameters(equated) | _moved(equated, set(anchors["item"]))


def contradicted_parameters(equated: EquatedForm) -> set[str]:
    """Items of the form's own parameter file that its responses do not bear out."""
    screened = equated.rows("parameter_drift")
    return set(screened["item"][screened["flagged"].eq(True)])


def _moved(equated: EquatedForm, anchors: set[str]) -> set[str]:
    """A banked item that is used again without being an anchor has had no other screen."""
    config, fresh = equated.test.config, equated.linked.estimates
    banked = equated.screening.calibrations[config.base].estimates
    ids = [
        id
        for id in equated.form.entries
        if id not in anchors
        and id in banked.items
        and id in fresh.items
        and banked.items[id][0].categories == fresh.items[id][0].categories
    ]
    if not ids or equated.name == config.base:
        return set()
    old, new = banked.select(ids), fresh.select(ids)
    gaps = Gaps.of(Anchors(old.items, new.items), Link(), equated.linked.population)
    errors = gaps.shift_derivatives(new.items, gaps.theta) @ new.errors
    errors += -gaps.shift_derivatives(old.items, gaps.theta) @ old.errors
    # Between two tables without errors, the size alone must do.
    p = two_sided_p(gaps.shift, errors.standard_errors()) if errors.known else 0
    limits = config.anchors.limits
    return set(np.array(ids)[(gaps.size > limits.shift) & (p < limits.p)].tolist())
