"""Runs every check on every form that it applies to."""

from collections.abc import Callable, Sequence

from equate_lib.checks.anchor_groups import anchor_group, anchor_spread
from equate_lib.checks.anchors import anchor_agreement, flagged_anchors, too_few_anchors
from equate_lib.checks.cross_check import cross_check
from equate_lib.checks.equated_form import EquatedForm
from equate_lib.checks.given_form import parameter_drift, untaken_table
from equate_lib.checks.items import doubtful_items
from equate_lib.checks.link_precision import link_error, other_method, post_equating
from equate_lib.checks.pool import pool_drift, pool_groups
from equate_lib.checks.routing import routing
from equate_lib.checks.unanswered import unanswered
from equate_lib.results.findings import PASSED, Finding

Check = Callable[[EquatedForm], list[Finding]]

# A fault that would explain the others comes before them.
OF_EVERY_FORM: list[Check] = [doubtful_items, parameter_drift, untaken_table, routing]
OF_A_LINK: list[Check] = [
    anchor_agreement,
    too_few_anchors,
    flagged_anchors,
    unanswered,
    anchor_group,
    link_error,
    cross_check,
    anchor_spread,
]
OF_A_POOL: list[Check] = [pool_drift, pool_groups]
OF_TWO_CALIBRATIONS = (
    "anchor_agreement",
    "flagged_anchors",
    "anchor_group",
    "anchor_spread",
    "link_error",
    "other_method",
)


def run_checks(forms: Sequence[EquatedForm]) -> list[Finding]:
    findings = []
    for equated in forms:
        checks = list(OF_EVERY_FORM)
        if equated.form.is_adaptive:
            checks = [doubtful_items, *(OF_A_POOL if equated.name in equated.test.pools else ())]
        elif equated.name in equated.test.linked_forms:
            checks += [*OF_A_LINK, post_equating if equated.is_pre_equated else other_method]
        elif equated.form.pre_equated:
            checks.append(link_error)
        found = [finding for check in checks for finding in check(equated)]
        if equated.name in equated.test.linked_forms and equated.is_linked_to_itself:
            found = [_without_a_comparison(equated, finding) for finding in found]
        findings += found
    return findings


def _without_a_comparison(equated: EquatedForm, finding: Finding) -> Finding:
    """A check that set the same parameters side by side has tested nothing."""
    if finding.check in OF_TWO_CALIBRATIONS and finding.outcome == PASSED:
        return equated.not_tested(finding.check, "Both forms were given the same parameters")
    return finding
