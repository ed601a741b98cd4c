"""A row for each form, and the few forms that get more than a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

from equate_lib.report.results import Record, Results
from equate_lib.report.sections.finding import FormFinding

MOST_FINDINGS = 2
MOST_OTHER_FORMS = 3


@dataclass(frozen=True)
class Overview:
    """Which forms the report describes in full, and the others in brief."""

    found: list[str]
    """The forms whose finding is on the first page: of more than two, the main one."""
    lead: str
    """The linked form that the body describes; empty if none is linked."""
    focus: list[str]
    """The main form, `lead`, and the forms that they are set against."""
    attention: list[str]
    """The other linked forms with an open decision, a doubt or a flagged anchor, in that order."""
    detailed: list[str]
    """The first few of them, which the appendix describes."""
    rows: list[Record]
    """For each form of `finding`: `form`, `is_open`, `n_scored`, `raw_cuts`, `max_raw`, and the
    `percent`, `previous_form` and `move` of the proficient level."""
    links: list[Record]
    """For each linked form, its official row of linking.csv with `is_open`, `n_offered`,
    `n_flagged`, `n_dropped`, and `method_move`: the most that another method moves a raw cut."""


def overview(results: Results, findings: Sequence[FormFinding]) -> Overview:
    regular = [form.form for form in findings if not form.is_special]
    linked = [form for form in findings if form.anchors and form.form in results.linked_forms]
    lead = linked[0].form if linked else ""
    undecided = set(results.rows("decisions", open=True)["form"])
    doubted = set(results.tables["decisions"]["form"])

    def concern(form: FormFinding) -> tuple[bool, bool, int]:
        flagged = form.anchors.n_flagged if form.anchors else 0
        return form.form in undecided, form.form in doubted, flagged

    others = [form for form in linked[1:] if any(concern(form))]
    attention = [form.form for form in sorted(others, key=concern, reverse=True)]
    focus = []
    for form in [*findings[:1], *linked[:1]]:
        focus += [form.form, form.link_to, form.proficient_cut.get("previous_form")]
    order = {form: place for place, form in enumerate(results.forms)}
    return Overview(
        found=regular if len(regular) <= MOST_FINDINGS else regular[:1],
        lead=lead,
        focus=[form for form in dict.fromkeys(focus) if form and isinstance(form, str)],
        attention=attention,
        detailed=attention[:MOST_OTHER_FORMS],
        rows=[
            _row(form) | {"is_open": form.form in undecided}
            for form in sorted(findings, key=lambda form: order[form.form])
        ],
        links=[
            _link(form) | {"is_open": form.form in undecided}
            for form in sorted(linked, key=lambda form: order[form.form])
        ],
    )


def _row(form: FormFinding) -> Record:
    return {
        "form": form.form,
        "n_scored": form.statistics.get("n_scored", nan),
        "raw_cuts": [cut["raw_cut"] for cut in form.cuts if _has_one_table(form, cut)],
        "max_raw": form.proficient_cut.get("max_raw", nan),
        "percent": form.proficient_cut.get("percent_at_or_above", nan),
        "previous_form": form.proficient_cut.get("previous_form"),
        "move": form.proficient_cut.get("move", nan),
    }


def _has_one_table(form: FormFinding, cut: Record) -> bool:
    return bool(cut["max_raw"] > 0 and not form.raw_cuts_by_path)


def _link(form: FormFinding) -> Record:
    assert form.anchors
    compared = form.tried is not None and form.tried.n_methods > 0
    moves = [move.points for move in form.cut_moves or [] if move.by_method]
    return form.link | {
        "se_A": nan if form.slope_is_fixed else form.link["se_A"],
        "n_offered": form.anchors.n_offered,
        "n_flagged": form.anchors.n_flagged,
        "n_dropped": len(form.anchors.dropped),
        "method_move": max(moves, default=0) if compared else nan,
    }
