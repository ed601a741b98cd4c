"""A test's open decisions as the documents give them, with config lines that would settle them."""

import json
from dataclasses import dataclass

from equate_lib.report.results import Results
from equate_lib.results.checks import OpenDecision, open_decisions


@dataclass(frozen=True)
class Decisions:
    """What staff must settle on one test."""

    questions: list[list[OpenDecision]]
    """One list for each thing to decide. One setting answers all links with too few anchors, so
    they share a list; any other check stands alone."""
    config_lines: str
    """YAML that would settle them all."""


def decisions(results: Results) -> Decisions:
    found = open_decisions(results.config, results.tables)
    too_few = [decision for decision in found if decision.check == "too_few_anchors"]
    questions = [[decision] for decision in found if decision not in too_few]
    if too_few:
        questions.insert(0, too_few)
    return Decisions(questions, _config_lines(results.name, found))


def _config_lines(test: str, found: list[OpenDecision]) -> str:
    """One block for all of a test's decisions, since a config may not repeat a key."""
    anchor_counts, anchors, interventions = [], [], []
    for decision in found:
        if decision.check == "too_few_anchors":
            anchor_counts.append(decision.n_anchors)
        elif decision.check == "flagged_anchors":
            anchors += _choices(decision, "drop", "keep")
        else:
            interventions += _choices(decision, "do_not_score", "accept")

    lines = ["tests:", f"  {test}:"]
    if anchor_counts or anchors:
        lines.append("    anchors:")
    if anchor_counts:
        lines.append(f"      min_kept: {min(anchor_counts)}")
    if anchors:
        lines += ["      decisions:", *(f"        {line}" for line in anchors)]
    if interventions:
        lines += ["    interventions:", *(f"      {line}" for line in interventions)]
    return "\n".join(lines)


def _choices(decision: OpenDecision, action: str, other: str) -> list[str]:
    """Each line names the form, since it would otherwise change the item on every form."""
    return [
        f"- {{item: {_quoted(item)}, form: {_quoted(decision.form)}, action: {action}, "
        f'reason: "…", by: "…"}}  # or action: {other}'
        for item in decision.items
    ]


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
