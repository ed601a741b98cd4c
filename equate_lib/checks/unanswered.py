"""Whether students left more items unanswered than on the form that this one is linked to.

Calibration takes a blank for a hard item or a weak student, so a change in timing or in the
directions bends the link.
"""

from dataclasses import dataclass, replace

import numpy as np

from equate_lib.arrays import Array
from equate_lib.calibration.separate import FEWEST_STUDENTS
from equate_lib.checks.equated_form import (
    NO_RAW_SCORE,
    EquatedForm,
    doubted_or_largest,
    two_sided_p,
)
from equate_lib.design import Code, Form, Students
from equate_lib.readers.table import number
from equate_lib.results.findings import Finding

KINDS = ("omitted", "not_reached")
BANK_COLUMNS = [f"form_{kind}" for kind in KINDS]


@dataclass(frozen=True)
class BlankRates:
    """(kind,): the mean share of a student's scored items, and its standard error."""

    shares: Array
    errors: Array


def blank_rates(form: Form, students: Students | None, fewest: int) -> BlankRates | None:
    """In the calibration sample. Blanks after a student's last answer are not reached."""
    scored = [id for id, entry in form.entries.items() if entry.counts]
    if students is None or form.is_adaptive:
        return None
    if not scored or students.in_sample.sum() < max(fewest, FEWEST_STUDENTS):
        return None
    given, omitted, not_reached = np.zeros((3, len(students)), np.int16)
    at_the_end = np.ones(len(students), bool)
    for id in reversed(scored):
        answers = students.answers_to(id)
        presented = answers != Code.NOT_PRESENTED.value
        blank = (answers == Code.OMITTED.value) | (answers == Code.NOT_REACHED.value)
        at_the_end &= blank | ~presented
        given += presented
        omitted += blank & ~at_the_end
        not_reached += blank & at_the_end
    shares = (np.stack([omitted, not_reached]) / given.clip(1))[:, students.in_sample]
    return BlankRates(shares.mean(axis=1), shares.std(axis=1) / np.sqrt(shares.shape[1]))


def unanswered(equated: EquatedForm) -> list[Finding]:
    """The size is what the change in each rate takes from the raw score of a student at the cut."""
    test, target = equated.test, equated.target.form
    if not (cuts := equated.cuts):
        return [equated.not_tested("unanswered", NO_RAW_SCORE)]
    now = blank_rates(equated.form, test.students.get(equated.name), test.config.min_cell)
    before = blank_rates(target, test.students.get(target.name), test.config.min_cell)
    if now is None or (before := before or _banked_rates(target, now)) is None:
        return [equated.not_tested("unanswered", "It needs both forms’ rates of blanks")]
    changes = now.shares - before.shares
    p = len(KINDS) * two_sided_p(changes, np.hypot(now.errors, before.errors))
    earned = cuts.raw - cuts.scores[0]
    findings = [
        replace(
            equated.judged("unanswered", cuts, changes[row] * earned, p[row]),
            kind=kind,
            found=100 * now.shares[row],
            expected=100 * before.shares[row],
        )
        for row, kind in enumerate(KINDS)
    ]
    has_blanks = now.shares.any() or before.shares.any()
    if (
        not has_blanks
        and (runs := _closing_zeros(equated))
        and (old := _closing_zeros(equated.target))
    ):
        change = runs.shares - old.shares
        p_of_runs = two_sided_p(change, np.hypot(runs.errors, old.errors))
        finding = equated.judged("unanswered", cuts, change * earned, p_of_runs)
        findings.append(replace(finding, kind="closing_zeros", found=100 * float(change[0])))
    return doubted_or_largest(findings)


def _closing_zeros(equated: EquatedForm) -> BlankRates | None:
    """Where blanks were scored 0: the run of zeros at the end, less the run that the model expects.

    Calibration has already taken some of those zeros for hard items, so this is a lower limit.
    """
    form, ids = equated.form, equated.form.first_booklet()
    if form.is_tailored or not (equated.has_estimated_group and ids):
        return None
    items, grid = equated.scored(equated.linked).items, equated.linked.population.place()
    lowest = np.array([min(form.entries[id].item.points or [0]) for id in ids])
    scores = equated.test.students[form.name].sample().scores([form.entries[id] for id in ids])
    whole = scores.dense().categories[scores.counts_by_person() == len(ids)]
    if len(whole) < max(FEWEST_STUDENTS, equated.test.config.min_cell):
        return None
    runs = np.logical_and.accumulate((whole == lowest)[:, ::-1], axis=1).sum(axis=1)
    is_lowest = (
        items.layout.points == np.array([min(x.points or [0]) for x in items.items])[:, None]
    )
    zeros = np.einsum("iqk,ik->iq", items.probabilities(grid.nodes), is_lowest * 1.0)
    expected = zeros[::-1].cumprod(axis=0).sum(axis=0) @ grid.weights
    excess, error = runs.mean() - expected, runs.std() / np.sqrt(len(runs))
    return BlankRates(np.array([excess / len(ids)]), np.array([error / len(ids)]))


def _banked_rates(bank: Form, now: BlankRates) -> BlankRates | None:
    """Of a bank's latest form. Their errors are taken to be like this year's."""
    if bank.table is None or not set(BANK_COLUMNS) <= set(bank.table):
        return None
    rates = bank.table[BANK_COLUMNS].map(lambda text: number(str(text))).astype(float).dropna()
    return BlankRates(rates.mean().to_numpy(), now.errors) if len(rates) else None
