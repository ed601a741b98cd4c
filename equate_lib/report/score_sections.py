"""The report's sections on score tables, impact and precision."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from equate_lib.report.charts.marks import Chart, Figure, Line
from equate_lib.report.common import FORM, THETA, cut_rules, form_lines, hidden_note, raw_digits
from equate_lib.report.findings import unscored_sentence
from equate_lib.report.results import Block, Results, joined, plain
from equate_lib.report.tables import Column, Table
from equate_lib.results.checks import READY

MOST_TABLES = 4


def score_tables(results: Results) -> Iterator[Block]:
    if results.tables["score_table"].empty:
        yield "No item has a score, so there is no raw score and no score table."
    for form in results.reported_forms:
        # Versions that score the same items share one printed table.
        alike: dict[tuple[float, ...], list[pd.DataFrame]] = {}
        for _, table in results.rows("score_table", form=form).groupby("version", sort=False):
            alike.setdefault(tuple(table["theta"]), []).append(table)
        for tables in list(alike.values())[:MOST_TABLES]:
            yield _score_table(results, form, tables[0], [x["version"].iloc[0] for x in tables])
        if len(alike) > MOST_TABLES:
            yield f"The workbook has the other {len(alike) - MOST_TABLES} tables of form {form}."


def _score_table(results: Results, form: str, table: pd.DataFrame, versions: list[str]) -> Table:
    year = table["year"].iloc[0]
    name = (
        f"form {form}"
        + (f", version{'s' * (len(versions) > 1)} {joined(versions)}" if versions[0] else "")
        + (f", {year:.0f}" if pd.notna(year) and f"{year:.0f}" not in form else "")
    )
    level = table["level"].astype(object).fillna("")
    starts = (level != level.shift()) & (np.arange(len(table)) > 0)
    return Table(
        f"{'Official' if results.status == READY else 'Provisional'} score table of {name}."
        + " Each level’s first score is in bold." * bool(starts.any()),
        table.assign(level=level, starts=starts),
        [
            Column("raw", "Raw score", raw_digits(table["raw"].to_numpy())),
            Column("theta", "θ", 3),
            Column("scale_score", "Scale score", 0, grouped=False),
            Column("csem", "Conditional SEM", 1 if results.config.scale else 3),
            Column("level", "Level"),
        ],
        note=" ".join(_table_rules(results, table)),
        emphasis="starts",
        unbroken=42,
    )


def _table_rules(results: Results, table: pd.DataFrame) -> Iterator[str]:
    scale, scoring = results.config.scale, results.config.scoring
    below = table["raw"][table["rule"] == "below chance"]
    if scoring.table_theta == "summed_eap":
        yield "Each θ is the mean ability of students with that raw score."
    else:
        lowest = (
            f"Scores at or below chance (up to {plain(below.max())})"
            if len(below)
            else "The lowest score"
        )
        yield (
            f"{lowest} and the highest score take the θ of a score "
            f"{plain(scoring.extreme_adjustment)} points inside the test characteristic curve’s "
            "range, or less where the next score is under a point inside it."
        )
    if scale and (ends := [plain(x) for x in (scale.loss, scale.hoss) if x is not None]):
        yield (
            f"Where need be, the extreme scores’ θ is moved out to reach the "
            f"end{'s' * (len(ends) > 1)} of the scale, {joined(ends)}."
        )
    if scale and results.proficient:
        yield "Levels follow the rounded scale score."
    yield _csem_meaning(results)


def _csem_meaning(results: Results) -> str:
    if results.config.scoring.table_theta == "summed_eap":
        return (
            "The conditional SEM is the standard deviation of ability among students with the "
            "same raw score."
        )
    return (
        "The conditional SEM is that of the tabled score: the raw score’s standard deviation at "
        "that θ, over the slope of the test characteristic curve."
    )


def impact(results: Results) -> Iterator[Block]:
    yield from filter(None, (unscored_sentence(results, form) for form in results.forms))
    cuts, table = results.tables["cuts"], results.tables["impact"]
    if cuts.empty:
        lack = "There is no score table" if results.proficient else "No cuts were given"
        yield f"{lack}, so there are no levels to count."
        return
    cuts = cuts[cuts["version"] == cuts.groupby("form")["version"].transform("first")]
    counted = cuts["form"].isin(table["form"])
    yield Table(
        "Raw cuts, and the percent of students at or above each."
        + " Large moves are in bold." * bool(cuts["large_move"].any()),
        cuts,
        [
            FORM,
            Column("year", "Year", 0, grouped=False),
            Column("version", "Version"),
            Column("level", "Level"),
            Column("scale_cut", "Scale cut", 0, grouped=False),
            Column("theta_cut", "θ cut", 3),
            Column("raw_cut", "Raw cut", raw_digits(cuts["raw_cut"].to_numpy(float))),
            Column("percent_at_or_above", "Percent at or above", 1),
            Column("move", "Move, points", 1, ""),
        ],
        note="A percent is left out where it would reveal a small cell."
        if cuts["percent_at_or_above"][counted].isna().any()
        else "",
        emphasis="large_move",
    )
    if table.empty:
        yield "No form has responses, so there are no students to count."
        return
    yearly = (
        cuts.dropna(subset=["year", "percent_at_or_above"])
        .drop_duplicates(["year", "level"])
        .sort_values("year", kind="stable")
    )
    if yearly["year"].nunique() > 2:
        lines = [
            Line(str(level), x["year"], x["percent_at_or_above"])
            for level, x in yearly.groupby("level", sort=False)
        ]
        yield Figure(
            "The percent at or above each cut, by year.",
            "Percent at or above each cut by year; the table before it has the values.",
            [Chart("", "Year", "Percent", lines)],
        )
    shown = [form for form in results.reported_forms if form in set(table["form"])] or [
        table["form"].iloc[-1]
    ]
    for form in shown:
        yield _by_group(results, form)


def _by_group(results: Results, form: str) -> Table:
    table = results.rows("impact", form=form)
    levels, rows = list(table["level"].unique()), []
    above = table["level"].isin(levels[levels.index(results.proficient) :])
    for (variable, group), x in table.groupby(["variable", "group"], sort=False):
        everyone = (variable, group) == ("all", "all")
        now, before = (
            x[column][above].sum(skipna=False) for column in ("percent", "previous_percent")
        )
        rows.append(
            {
                "group": "All students" if everyone else f"{variable}: {group}",
                "n": x["n"].sum(skipna=False),
                "now": now,
                "before": before,
                "everyone": everyone,
            }
            | {str(k): percent for k, percent in enumerate(x["percent"])}
        )
    reached = f"{results.proficient} or above"
    return Table(
        f"Percent of students at each level on form {form}, by group.",
        pd.DataFrame(rows),
        [
            Column("group", "Group"),
            Column("n", "Students", 0, "*"),
            *(Column(str(k), level, 1, "*") for k, level in enumerate(levels)),
            Column("now", reached, 1, "*"),
            Column("before", f"The same on {table['previous_form'].iloc[0]}", 1),
        ],
        note=hidden_note(results, table["hidden"].any()),
        emphasis="everyone",
        empty=f"Form {form} has too few students for percents to be shown.",
    )


def precision(results: Results) -> Iterator[Block]:
    if results.tables["curves"].empty:
        yield "With no raw score, there is no conditional error to show."
        return
    scale, rules = results.config.scale, cut_rules(results)
    factor = scale.slope if scale else 1
    top = 4 * factor * results.tables["curves"].groupby("form")["csem"].min().max()
    caption = (
        "Test information, which is that of the whole pattern of responses, and the conditional "
        "standard error of measurement of the score in the table."
        + " Vertical lines mark the cuts."
        * bool(rules)
    )
    yield Figure(
        caption,
        caption,
        [
            Chart(
                "Test information",
                THETA,
                "Information",
                [*form_lines(results, "curves", "information"), *rules],
            ),
            Chart(
                "Conditional SEM",
                THETA,
                "Scale-score points" if scale else "Units of θ",
                [*form_lines(results, "curves", "csem", factor), *rules],
                y_range=(0, top),
            ),
        ],
        2,
    )
    cuts = [results.first_version("cuts", form=form) for form in results.reported_forms]
    yield Table(
        "Precision at the cuts.",
        pd.concat(cuts),
        [
            FORM,
            Column("level", "Cut"),
            Column("csem", "Conditional SEM", 1 if scale else 3),
            Column("accuracy", "Decision accuracy", 3),
            Column("consistency", "Decision consistency", 3),
        ],
        note=(
            f"{_csem_meaning(results)} "
            "Accuracy is the share of students whom the cut places as their true ability would. "
            "Consistency is the share whom two sittings would place alike."
        ),
    )
