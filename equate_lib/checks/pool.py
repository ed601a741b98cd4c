"""Whether drift in an adaptive form's pool moves enough students across a cut to matter.

A student's theta is off by the shifts of the items taken, each times its share of the information.
"""

from dataclasses import replace

import numpy as np

from equate_lib.arrays import Array
from equate_lib.checks.cut_size import STAND_IN_CUTS
from equate_lib.checks.equated_form import EquatedForm, doubted_or_largest
from equate_lib.linking.linked_forms import PoolShifts
from equate_lib.results.findings import DOUBTED, Finding
from equate_lib.scoring.standards import stated_standards

TOO_FEW = "The form has too few students or items"
MOST_NAMED = 10


def pool_drift(equated: EquatedForm) -> list[Finding]:
    """Where the pool was recalibrated for the scores, only the number of flagged items counts."""
    if not (pool := equated.screening.pools.get(equated.name)):
        return [equated.not_tested("parameter_drift", TOO_FEW)]
    config, anchors = equated.test.config, equated.rows("anchors")
    flagged, tested = np.flatnonzero(pool.drift), int(anchors["change"].notna().sum())
    largest = flagged[np.argsort(-np.abs(pool.drift * pool.shares.mean(axis=1))[flagged])]
    finding = replace(
        equated.finding("parameter_drift", doubted=False),
        kind="pool",
        subject=", ".join(pool.ids[row] for row in largest[:MOST_NAMED]),
        found=len(flagged),
        expected=tested,
    )
    finding = _sized(equated, pool, finding, pool.drift)
    is_scored_by_bank = equated.name not in equated.test.linked_forms or equated.is_pre_equated
    matters = is_scored_by_bank and finding.percent > config.checks.students
    many = len(flagged) > max(1, config.anchors.max_dropped * tested)
    return [replace(finding, outcome=DOUBTED) if many or matters else finding]


def pool_groups(equated: EquatedForm) -> list[Finding]:
    """A group can drift by less than any one item is flagged for, and still move the scores."""
    pool, limits = equated.screening.pools.get(equated.name), equated.test.config.checks
    groups = equated.rows("pool_drift").dropna(subset="p")
    if not pool or groups.empty:
        return [equated.not_tested("anchor_group", "No two groups of items could be compared")]
    findings = []
    for row in groups.to_dict("records"):
        shifts = row["displacement"] * np.isin(pool.ids, pool.groups[row["kind"], row["group"]])
        finding = replace(
            equated.finding("anchor_group", doubted=False),
            kind=f"pool_{row['kind']}",
            subject=row["group"],
            found=row["displacement"],
            p=min(1, len(groups) * row["p"]),
        )
        finding = _sized(equated, pool, finding, shifts)
        doubted = finding.p < limits.p and finding.percent > limits.students
        findings.append(replace(finding, outcome=DOUBTED) if doubted else finding)
    return doubted_or_largest(findings)


def _sized(equated: EquatedForm, pool: PoolShifts, finding: Finding, shifts: Array) -> Finding:
    """At the cut where items that are harder by these shifts would carry most students across."""
    standards, group = stated_standards(equated.test.config), pool.population
    theta = standards.theta_cuts if standards.cuts else group.mean + group.sd * STAND_IN_CUTS
    moves = np.interp(theta, pool.nodes, shifts @ pool.shares)
    percents = 100 * np.abs(moves) * np.exp(group.log_density(theta + moves / 2))
    cut = int(percents.argmax())
    return replace(
        finding,
        level=list(standards.cuts)[cut] if standards.cuts else "",
        percent=float(percents[cut]),
        students=float(np.round(len(equated.test.students[equated.name]) * percents[cut] / 100)),
    )
