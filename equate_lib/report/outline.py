"""What report.html.j2 is given."""

import pandas as pd

from equate_lib.report import (
    anchor_section,
    appendix,
    calibration_section,
    dif_section,
    item_sections,
    method_section,
    score_sections,
)
from equate_lib.report.decisions import decisions
from equate_lib.report.findings import findings
from equate_lib.report.render import decision_sentences
from equate_lib.report.results import Results
from equate_lib.report.tables import format_number

SECTIONS = {
    "sample": item_sections.sample,
    "item_statistics": item_sections.item_statistics,
    "calibration": calibration_section.calibration,
    "anchors": anchor_section.anchors,
    "methods": method_section.methods,
    "dif": dif_section.dif,
    "score_tables": score_sections.score_tables,
    "impact": score_sections.impact,
    "precision": score_sections.precision,
    "appendix": appendix.appendix,
}


def report_context(results: Results) -> dict[str, object]:
    program = results.program
    year = program.year or program.form_years(results.name)[results.forms[-1]] or ""
    return {
        "title": results.title,
        "subtitle": " · ".join(
            filter(None, [program.program, f"{year} equating report".strip().capitalize()])
        ),
        "running_head": " · ".join(filter(None, [results.title, str(year)])),
        "status": results.status,
        "facts": _facts(results, results.reported_forms[-1]),
        "findings": {form: findings(results, form) for form in results.reported_forms[::-1]},
        "decisions": decision_sentences(decisions(results)),
        "config_lines": decisions(results).config_lines,
        "sections": {name: list(section(results)) for name, section in SECTIONS.items()},
        "tables": results.tables,
    }


def _facts(results: Results, form: str) -> list[tuple[str, str]]:
    link = results.row("linking", form=form, official=True)
    anchors = results.rows("anchors", form=form)
    percent = results.row("cuts", form=form, level=results.proficient).get("percent_at_or_above")
    facts = [
        (
            format_number(results.row("form_statistics", form=form).get("n_scored"), 0, blank=""),
            f"students scored on {form}",
        ),
        ("" if pd.isna(percent) else f"{percent:.1f}%", f"at {results.proficient} or above"),
        (
            f"{anchors['used'].sum()} of {len(anchors)}" if len(anchors) else "",
            "anchors in the link",
        ),
        (format_number(link.get("A"), 3, blank=""), "slope A"),
        (format_number(link.get("B"), 3, blank=""), "intercept B"),
    ]
    return [fact for fact in facts if fact[0]]
