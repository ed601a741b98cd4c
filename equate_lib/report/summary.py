"""The program at a glance: what summary.html.j2 is given, status.csv, and the closing lines."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from equate_lib.config.schema import Config
from equate_lib.report.charts.marks import Chart, Figure, Intervals, Mark, Rule
from equate_lib.report.decisions import decisions
from equate_lib.report.findings import NO_MOVE, sensitivity_sentence
from equate_lib.report.render import decision_sentences
from equate_lib.report.results import NAMES, Block, Results, counted, joined, plain, signed
from equate_lib.report.tables import Column, Table
from equate_lib.results.checks import (
    FAILED,
    NEEDS_DECISION,
    READY,
)

Failures = Mapping[str, Sequence[str]]
MOST_PROBLEMS = 5


def status_table(
    config: Config, results: Mapping[str, Results], failures: Failures
) -> pd.DataFrame:
    rows = [
        (test, FAILED, " ".join(_without_values(failures[test])))
        if test in failures
        else (
            test,
            results[test].status,
            " ".join(decision_sentences(decisions(results[test]))),
        )
        for test in config.tests
    ]
    return pd.DataFrame(rows, columns=["test", "status", "reason"])


def closing_lines(results: Mapping[str, Results]) -> dict[str, list[str]]:
    lines: dict[str, list[str]] = {}
    for test, result in results.items():
        lines[test] = []
        for form in result.linked_forms:
            anchors = result.rows("anchors", form=form)
            lines[test].append(
                f"{form} onto {result.config.base}, by {anchors['used'].sum()} of {len(anchors)} "
                "anchors:"
            )
            for row in result.rows("linking", form=form).to_dict("records"):
                # A long program would scroll its first tests away.
                if row["official"] or len(results) <= 3:
                    lines[test].append(
                        f"  {NAMES[row['method']]:<14} A = {row['A']:.4f}  B = "
                        f"{row['B']:7.4f}{'  (official)' * row['official']}"
                    )
        lines[test] += decision_sentences(decisions(result))
    return lines


def summary_context(
    config: Config, results: Mapping[str, Results], failures: Failures
) -> dict[str, object]:
    titles = _titles(config)
    rows = pd.DataFrame(
        [row for test in config.tests for row in _rows(titles[test], results.get(test))]
    )
    statuses = [x.status for x in results.values()] + [FAILED] * len(failures)
    year = config.year or ""
    return {
        "title": config.program or "Equating summary",
        "subtitle": f"{year} equating summary".strip().capitalize()
        if config.program
        else str(year),
        "running_head": " · ".join(filter(None, [config.program or "Equating summary", str(year)])),
        "counts": {name: statuses.count(name) for name in (READY, NEEDS_DECISION, FAILED)},
        "overview": _overview(rows),
        "failures": {
            titles[test]: _without_values(failures[test])
            for test in config.tests
            if test in failures
        },
        "decisions": {
            titles[test]: (found, decisions(x).config_lines)
            for test, x in results.items()
            if (found := decision_sentences(decisions(x)))
        },
        "sensitivity": list(_sensitivity(titles, results)),
        "reports": [(titles[test], x.run_id) for test, x in results.items()],
        "trends": list(_trends(rows)),
    }


def _without_values(problems: Sequence[str]) -> list[str]:
    """A quoted value may come from a student's record, and the summary is shared."""
    shown = [
        re.sub(r"(?<!\w)'.*?'(?!\w)", "(a value)", problem) for problem in problems[:MOST_PROBLEMS]
    ]
    return shown + [
        f"The command lists {counted(len(problems) - MOST_PROBLEMS, 'more problem')}."
    ] * (len(problems) > MOST_PROBLEMS)


def _titles(config: Config) -> dict[str, str]:
    """Tests that share a title are told apart by their names."""
    titles = {name: test.title or name for name, test in config.tests.items()}
    uses = Counter(titles.values())
    return {name: f"{x} ({name})" if uses[x] > 1 else x for name, x in titles.items()}


def _name(title: str, results: Results, form: str) -> str:
    return f"{title}, {form}" if len(results.reported_forms) > 1 else title


def _sensitivity(titles: Mapping[str, str], results: Mapping[str, Results]) -> Iterator[Block]:
    effects = {
        _name(titles[test], x, form): sentence
        for test, x in results.items()
        for form in x.linked_forms
        if (sentence := sensitivity_sentence(x, form))
    }
    if not effects:
        yield "No linked test has cuts and a second method to compare."
    if steady := [name for name, sentence in effects.items() if sentence == NO_MOVE]:
        yield f"{NO_MOVE.removesuffix('.')} of {joined(steady, len(steady), 'or')}."
    yield Table(
        "Where another method or choice of anchors would move a cut.",
        pd.DataFrame([x for x in effects.items() if x[1] != NO_MOVE], columns=["test", "effect"]),
        [Column("test", "Test"), Column("effect", "Effect")],
        unbroken=4,
    )


def _rows(title: str, results: Results | None) -> Iterator[dict[str, Any]]:
    if results is None:
        yield {"test": title, "status": "Failed", "attention": True}
        return
    for form in results.reported_forms:
        cuts, anchors = results.first_version("cuts", form=form), results.rows("anchors", form=form)
        cut = results.row("cuts", form=form, level=results.proficient)
        link = results.row("linking", form=form, official=True)
        yield {
            "test": _name(title, results, form),
            "status": results.status.capitalize(),
            "attention": results.status != READY,
            "students": results.row("form_statistics", form=form).get("n_scored"),
            "percent": cut.get("percent_at_or_above"),
            "before": cut.get("previous_percent_at_or_above"),
            "move": cut.get("move"),
            "large": cut.get("large_move"),
            "cuts": "/".join(map(plain, cuts["raw_cut"])),
            "cuts_before": "/".join(map(plain, cuts["previous_raw_cut"].dropna())),
            "anchors": (
                f"{len(anchors)}/{anchors['flagged'].sum()}/{len(anchors) - anchors['used'].sum()}"
            )
            if len(anchors)
            else "",
            **{key: link.get(key) for key in ("A", "B", "se_B")},
            "se_A": None if results.slope_is_fixed(form) else link["se_A"],
            "mean": link.get("mean") if results.has_students(form) else None,
            "se": link.get("se_B_total"),
        }


def _overview(rows: pd.DataFrame) -> Table:
    columns = [
        Column("test", "Test"),
        Column("status", "Status"),
        Column("students", "Students", 0),
        Column("percent", "Percent proficient", 1),
        Column("before", "Last year", 1),
        Column("cuts", "Raw cuts"),
        Column("cuts_before", "Last year"),
        Column("anchors", "Anchors"),
        Column("A", "A", 3),
        Column("se_A", "SE", 3),
        Column("B", "B", 3),
        Column("se_B", "SE", 3),
    ]
    return Table(
        "Each test at a glance.",
        rows.reindex(columns=[*(column.key for column in columns), "attention"]),
        columns,
        note=(
            "Anchors are those offered / flagged / dropped. "
            "A and B put this year on the base scale; their standard errors (SE) are from sampling "
            "students."
        ),
        emphasis="attention",
        smallest=0.85,
    )


def _trends(rows: pd.DataFrame) -> Iterator[Block]:
    rows = rows.reindex(columns=["test", "percent", "before", "move", "large", "mean", "se"])
    rows = rows.astype(dict.fromkeys(["percent", "before", "move", "mean", "se"], float))
    known, none = rows.dropna(subset="percent"), pd.Series(float("nan"), rows.index)
    if len(moved := rows.dropna(subset="move")):
        # The largest come first, since a long list is cut short.
        moved = moved.sort_values("move", key=abs, ascending=False, kind="stable")
        large = [
            f"{x['test']} ({signed(x['move'])})"
            for x in moved[moved["large"].astype(bool)].to_dict("records")
        ]
        low, high = signed(moved["move"].min()), signed(moved["move"].max())
        yield (
            (
                "The percent proficient moved by "
                f"{low if low == high else f'between {low} and {high}'} points from last year. "
            )
            + (
                f"The move is large enough to look into for {joined(large)}."
                if large
                else "No move is unusually large."
            )
        )
    charts = []
    if len(known) > 1:
        marks: list[Mark] = [
            Intervals(label, known["test"], known[column], none[known.index], none[known.index])
            for label, column in (("This year", "percent"), ("Last year", "before"))
            if known[column].notna().any()
        ]
        charts.append(Chart("Percent proficient", "Percent", "", marks))
    if len(linked := rows.dropna(subset="mean")) > 1:
        margin = 1.96 * linked["se"]
        charts.append(
            Chart(
                "Mean ability on the base scale, with 95% interval",
                "Ability (θ)",
                "",
                [
                    Intervals(
                        "",
                        linked["test"],
                        linked["mean"],
                        linked["mean"] - margin,
                        linked["mean"] + margin,
                    ),
                    Rule("", x=0),
                ],
            )
        )
    if charts:
        yield Figure(
            "The tests side by side."
            + " Intervals include the errors from students and from anchors." * (len(linked) > 1),
            "Percent proficient and mean ability for each test; the first table has the percents.",
            charts,
        )
    elif moved.empty:
        yield "There is no earlier year or second test to compare with."
