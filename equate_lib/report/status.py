"""Each test's status in plain text: status.csv, and the lines that end a run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from equate_lib.config.schema import Config
from equate_lib.report.decisions import decisions
from equate_lib.report.render import phrase
from equate_lib.report.results import Results
from equate_lib.report.sections.pool import pool_finding
from equate_lib.results.checks import FAILED

Failures = Mapping[str, Sequence[str]]
MOST_PROBLEMS = 5
QUOTED, HIDDEN = re.compile(r"(?<!\w)'.*?'(?!\w)", re.DOTALL), "(a value)"
# A long program would scroll its first tests away.
MOST_TESTS_WITH_EVERY_METHOD = 3
PHRASES, DECISION_PHRASES = "sections/phrases.html.j2", "sections/decision_phrases.html.j2"


class Vetted(str):
    """A problem from which whatever could name a student has already been taken out."""


@dataclass(frozen=True)
class Failure:
    """Why a test failed, fit to be shared."""

    problems: list[str]
    """The first few, without any value that could name a student."""
    n_more: int
    """How many others the command lists."""


def failure(problems: Sequence[str]) -> Failure:
    """Unless a problem has been vetted, any value that it quotes may be from a student's record."""
    first = problems[:MOST_PROBLEMS]
    shown = [text if isinstance(text, Vetted) else QUOTED.sub(HIDDEN, text) for text in first]
    return Failure(shown, len(problems) - len(shown))


def status_table(
    config: Config, results: Mapping[str, Results], failures: Failures
) -> pd.DataFrame:
    rows = []
    for test in config.tests:
        if test in failures:
            reason = phrase(DECISION_PHRASES, "why_failed", failure(failures[test]))
            rows.append((test, FAILED, reason))
        else:
            rows.append((test, results[test].status, " ".join(_to_decide(results[test]))))
    return pd.DataFrame(rows, columns=["test", "status", "reason"])


def closing_lines(results: Mapping[str, Results]) -> dict[str, list[str]]:
    every_method = len(results) <= MOST_TESTS_WITH_EVERY_METHOD
    return {
        test: _constants(result, every_method) + _to_decide(result)
        for test, result in results.items()
    }


def _constants(results: Results, every_method: bool) -> list[str]:
    lines = []
    for form in filter(results.keeps_bank, results.forms):
        if pool := pool_finding(results, form):
            flagged = f"{len(pool.flagged):,} of {pool.n_tested:,} screened items flagged"
            found = flagged if pool.n_tested else "too few responses to screen for drift"
            lines.append(f"{form} scored from {results.config.base}: {found}")
    for form in results.linked_forms:
        used = results.rows("anchors", form=form)["used"]
        verb = "checked by" if results.official == "pre_equated" else "by"
        lines.append(
            f"{form} onto {results.config.base}, {verb} {used.sum()} of {len(used)} anchors:"
        )
        for link in results.rows("linking", form=form).to_dict("records"):
            name = phrase(PHRASES, "name_of", link["method"])
            line = f"  {name:<14} A = {link['A']:.4f}  B = {link['B']:7.4f}"
            if link["official"]:
                lines.append(f"{line}  (official)")
            elif every_method:
                lines.append(line)
    return lines


def _to_decide(results: Results) -> list[str]:
    questions = decisions(results).questions
    return [phrase(DECISION_PHRASES, "to_decide", question) for question in questions]
