"""What summary.html.j2 and its sections are given."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan

import pandas as pd

from equate_lib.config.schema import Config
from equate_lib.report.decisions import Decisions, decisions
from equate_lib.report.results import Z_95, Results
from equate_lib.report.sections.cut_moves import CutMove, Tried, cut_moves, tried
from equate_lib.report.sections.finding import AnchorCounts, anchor_counts
from equate_lib.report.status import Failure, Failures, failure
from equate_lib.results.checks import FAILED, NEEDS_DECISION, READY


@dataclass(frozen=True)
class AtAGlance:
    """One form of one test. Of a test that failed, only the name and status are known."""

    name: str
    """The test's title, with the form if the test delivers several."""
    status: str
    """`ready`, `needs decision` or `failed`."""
    needs_attention: bool
    """Whether it is anything but ready."""
    n_scored: float = nan
    percent: float = nan
    """At or above proficient."""
    previous_percent: float = nan
    alike_percent: float = nan
    """The same, unless it is under another cut."""
    move: float = nan
    """From the previous form to this one, under the same cut."""
    cut_changed: bool = False
    """Whether any of its cuts has changed."""
    large_move: bool = False
    delivery: str = "fixed"
    raw_cuts: list[float] = field(default_factory=list)
    """Empty unless its delivery is `fixed`."""
    previous_raw_cuts: list[float] = field(default_factory=list)
    anchors: AnchorCounts | None = None
    A: float = nan
    B: float = nan
    se_a: float = nan
    """From sampling students, as is `se_b`. Unknown where A is fixed."""
    se_b: float = nan
    mean: float = nan
    """The calibration sample's mean ability on the base scale."""
    se_mean: float = nan
    """From students, anchors and the bank together."""


@dataclass(frozen=True)
class Trends:
    """The tests side by side. Each frame has the columns of `AtAGlance`."""

    moves: list[float]
    """Of the percent proficient from last year, from the lowest up."""
    large_moves: pd.DataFrame
    """The rows with a large move, the largest first."""
    percents: pd.DataFrame
    """The rows with a percent proficient."""
    means: pd.DataFrame
    """The rows with a mean ability, and the `low` and `high` ends of its 95% interval."""


@dataclass(frozen=True)
class Summary:
    """The names in the program's summary."""

    title: str
    """The program's name."""
    subtitle: str
    """The year and the kind of document."""
    running_head: str
    """The title and the year."""
    counts: dict[str, int]
    """How many tests have each status."""
    at_a_glance: list[AtAGlance]
    failed: dict[str, Failure]
    """By the test's title."""
    undecided: dict[str, Decisions]
    """By the title of each test that has an open decision."""
    steady: list[str]
    """The names of the forms whose raw cuts none of the choices that were tried would move."""
    steady_under: list[tuple[Tried, list[str]]]
    """The same, after each set of choices that was tried."""
    moving: dict[str, list[CutMove]]
    """By the name of each form where one would."""
    trends: Trends
    reports: list[tuple[str, str]]
    """The title and run id of each test's report."""


def summary_context(
    config: Config, results: Mapping[str, Results], failures: Failures
) -> dict[str, object]:
    titles = _titles(config)
    rows, moves = [], {}
    steady: dict[Tried, list[str]] = {}
    for test, title in titles.items():
        if test not in results:
            rows.append(AtAGlance(title, FAILED, needs_attention=True))
            continue
        forms = results[test].leading_forms
        for form in forms:
            name = f"{title}, {form}" if len(forms) > 1 else title
            rows.append(_at_a_glance(name, results[test], form))
            if form in results[test].linked_forms:
                moves[name] = cut_moves(results[test], form)
                if moves[name] == [] and (choices := tried(results[test], form)):
                    steady.setdefault(choices, []).append(name)

    statuses = Counter(result.status for result in results.values())
    title, year = config.program or "Equating summary", str(config.year or "")
    summary = Summary(
        title=title,
        subtitle=f"{year} equating summary".strip().capitalize() if config.program else year,
        running_head=f"{title} · {year}" if year else title,
        counts={
            READY: statuses[READY],
            NEEDS_DECISION: statuses[NEEDS_DECISION],
            FAILED: len(failures),
        },
        at_a_glance=rows,
        failed={titles[test]: failure(failures[test]) for test in titles if test in failures},
        undecided={
            titles[test]: decisions(result)
            for test, result in results.items()
            if result.status == NEEDS_DECISION
        },
        steady=[name for name, found in moves.items() if found == []],
        steady_under=list(steady.items()),
        moving={name: found for name, found in moves.items() if found},
        trends=_trends(pd.DataFrame(rows)),
        reports=[(titles[test], result.run_id) for test, result in results.items()],
    )
    return vars(summary)


def _titles(config: Config) -> dict[str, str]:
    """Tests that share a title are told apart by their names."""
    titles = {name: test.title or name for name, test in config.tests.items()}
    uses = Counter(titles.values())
    return {
        name: f"{title} ({name})" if uses[title] > 1 else title for name, title in titles.items()
    }


def _at_a_glance(name: str, results: Results, form: str) -> AtAGlance:
    cuts = results.first_version("cuts", form=form)
    proficient = results.row("cuts", form=form, level=results.proficient)
    link = results.row("linking", form=form, official=True)
    changed = results.changed_cuts(cuts)
    unlike = any(cut["previous_is_unlike"] for cut in changed if cut["level"] == results.proficient)
    previous = proficient.get("previous_percent_at_or_above", nan)
    # Only in a free marginal calibration is B the group's mean, and its error the mean's.
    b_is_mean = abs(link.get("mean", nan) - link.get("B", nan)) < 1e-6
    # A pre-equated table rests on no constants.
    constants = {} if link.get("method") == "pre_equated" else link
    is_fixed = results.delivery(form) == "fixed"
    return AtAGlance(
        name=name,
        status=results.status,
        needs_attention=results.status != READY,
        n_scored=results.row("form_statistics", form=form).get("n_scored", nan),
        percent=proficient.get("percent_at_or_above", nan),
        previous_percent=previous,
        alike_percent=nan if unlike else previous,
        cut_changed=bool(changed),
        move=proficient.get("move", nan),
        large_move=proficient.get("large_move") == 1,
        delivery=results.delivery(form),
        raw_cuts=list(cuts["raw_cut"]) if is_fixed else [],
        previous_raw_cuts=list(cuts["previous_raw_cut"])
        if is_fixed and cuts["previous_raw_cut"].count()
        else [],
        anchors=anchor_counts(results, form),
        A=constants.get("A", nan),
        B=constants.get("B", nan),
        se_a=nan if results.slope_is_fixed(form) else link["se_A"],
        se_b=link.get("se_B", nan),
        mean=link.get("mean", nan) if results.has_students(form) else nan,
        se_mean=link["se_B_total"] if b_is_mean else nan,
    )


def _trends(rows: pd.DataFrame) -> Trends:
    numbers = ["percent", "previous_percent", "alike_percent", "move", "mean", "se_mean"]
    rows = rows.astype(dict.fromkeys(numbers, float))
    moved = rows.dropna(subset="move").sort_values("move", key=abs, ascending=False, kind="stable")
    means = rows.dropna(subset="mean")
    margin = Z_95 * means["se_mean"]
    return Trends(
        moves=sorted(moved["move"]),
        large_moves=moved[moved["large_move"]],
        percents=rows.dropna(subset="percent"),
        means=means.assign(low=means["mean"] - margin, high=means["mean"] + margin),
    )
