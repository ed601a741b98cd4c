"""A test's decisions as the documents give them, with config lines that would settle them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, get_args

import pandas as pd

from equate_lib.config.decisions import FormCheck
from equate_lib.report.render import phrase
from equate_lib.report.results import Record, Results
from equate_lib.results.findings import DOUBTED, Finding

MOST_QUESTIONS = 8
MOST_LINES = 30
PHRASES = "sections/decision_phrases.html.j2"
# Where each kind of line goes under the test, and how far it is indented there.
SECTIONS = {
    "accepted": ("    accepted:", 6),
    "anchors": ("    anchors:\n      decisions:", 8),
    "interventions": ("    interventions:", 6),
}


@dataclass(frozen=True)
class Decisions:
    """What staff must settle on one test, and what they have settled."""

    questions: list[list[Finding]]
    """One list for each thing to decide. A form's flagged anchors share a list; any other finding
    stands alone."""
    config_lines: str
    """YAML that would settle them all."""
    first_questions: list[list[Finding]]
    """Of very many, the first few."""
    first_lines: str
    """YAML that would settle those, or the first of very many flagged anchors."""
    is_abridged: bool
    """Whether the two leave anything out."""
    settled: list[Record]
    """The rows of decisions.csv that are not open."""
    accepted: list[Record]
    """Those of them where a doubt about a whole form was accepted."""


def decisions(results: Results) -> Decisions:
    rows = results.tables["decisions"].to_dict("records")
    found = [_finding(row) for row in rows if row["open"]]
    settled = [row for row in rows if not row["open"]]
    questions = _questions(found)
    first = questions[:MOST_QUESTIONS]
    with_lines = [finding for question in first for finding in question][:MOST_LINES]
    return Decisions(
        questions=questions,
        first_questions=first,
        first_lines=_config_lines(results.name, with_lines),
        is_abridged=len(with_lines) < len(found),
        config_lines=_config_lines(results.name, found),
        settled=settled,
        accepted=[row for row in settled if row["check"] in get_args(FormCheck)],
    )


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    """The table of decisions with each doubt's sentence, and the line that settles an open one."""
    rows = table.to_dict("records")
    # Only a row that a check gave has its other columns.
    doubts = [_finding(row) if isinstance(row["kind"], str) else None for row in rows]
    return table.assign(
        finding=[phrase(PHRASES, "what_was_found", [x]) if x else "" for x in doubts],
        settle_with=[
            "{}: [{}]".format(*_config_line(x)[:2]) if x and row["open"] else ""
            for x, row in zip(doubts, rows, strict=True)
        ],
    )


def _finding(row: Mapping[Any, Any]) -> Finding:
    known = {field.name: row[field.name] for field in fields(Finding) if field.name in row}
    return Finding(outcome=DOUBTED, **known)


def _questions(found: Sequence[Finding]) -> list[list[Finding]]:
    questions: dict[object, list[Finding]] = {}
    for number, finding in enumerate(found):
        key = finding.form if finding.check == "flagged_anchors" else number
        questions.setdefault(key, []).append(finding)
    return list(questions.values())


def _config_lines(test: str, found: Sequence[Finding]) -> str:
    """One block for all of a test's decisions, since a config may not repeat a key."""
    entries = list(dict.fromkeys(map(_config_line, found)))
    lines = ["tests:", f"  {test}:"]
    for section, (heading, indent) in SECTIONS.items():
        own = [(entry, other) for key, entry, other in entries if key.startswith(section)]
        lines += [heading] if own else []
        for entry, other in own:
            lines.append(" " * indent + f"- {entry}" + (f"  # or action: {other}" if other else ""))
    return "\n".join(lines)


def _config_line(finding: Finding) -> tuple[str, str, str]:
    """The key, the entry, and the other action that could be taken.

    Each entry names the form, since it would otherwise apply to every form.
    """
    form, signed = _quoted(finding.form), 'reason: "…", by: "…"'
    if finding.check in get_args(FormCheck):
        return "accepted", f"{{check: {finding.check}, form: {form}, {signed}}}", ""
    key, action, other = "interventions", "do_not_score", "accept"
    if finding.check == "flagged_anchors":
        key, action, other = "anchors.decisions", "drop", "keep"
    elif finding.check == "changed_key":
        action, other = other, action
    return (
        key,
        f"{{item: {_quoted(finding.item)}, form: {form}, action: {action}, {signed}}}",
        other,
    )


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
