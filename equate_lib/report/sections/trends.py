"""The results year by year, those of the runs under `history` included."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.charts.marks import Line, Points
from equate_lib.report.results import Results
from equate_lib.results.suppression import EVERYONE
from equate_lib.scoring.impact import is_pooled
from equate_lib.scoring.over_time import SAME_CUT

FEWEST_YEARS = 3
MOST_GROUPS = 6


@dataclass(frozen=True)
class TrendsSection:
    """Each year stands by its form with most students."""

    levels: list[str]
    """Those that start at the latest year's cuts."""
    rows: pd.DataFrame
    """For each `year`, the latest first: `form`, `n`, `mean`, `sd`, and the percent at or above
    each level under the level's number from 0, unknown where that year had another cut."""
    other_cuts: bool
    """Whether any year had."""
    several_forms: bool
    """Whether any year has more than one form."""
    percents: list[Line]
    """For each level."""
    largest_move: Points | None
    """The proficient level's point in the year when it moved most, named by that year."""
    means: list[Line]
    """Of everyone, labelled `all`, and of the groups of the first variable that has few."""


def trends_section(results: Results) -> TrendsSection | None:
    cuts = results.tables["cuts"].dropna(subset=["year", "percent_at_or_above"])
    scores = results.tables["score_summary"].dropna(subset=["year", "n"])
    if len({*cuts["year"], *scores["year"]}) < FEWEST_YEARS:
        return None
    scores = scores[~is_pooled(scores["form"]) | scores["form"].isin(results.forms)]
    everyone = scores[scores["variable"] == EVERYONE][["year", "form", "n", "mean", "sd"]]
    # A run of an early release has cuts, but no summary of its scores.
    forms = pd.concat([everyone, cuts[["year", "form"]]]).drop_duplicates(["year", "form"])
    rows = forms.sort_values(["year", "n"], ascending=False, kind="stable").drop_duplicates("year")
    rows = rows.astype({"year": int}).set_index("form", drop=False).rename_axis(None)

    cuts = cuts[cuts["form"].isin(rows.index)].drop_duplicates(["form", "level"])
    latest = cuts[cuts["year"] == cuts["year"].max()].set_index("level")["theta_cut"]
    alike = (cuts["theta_cut"] - cuts["level"].map(latest)).abs() <= SAME_CUT
    percents = {}
    for number, level in enumerate(latest.index):
        own = cuts[alike & (cuts["level"] == level)]
        rows[number] = own.set_index("form")["percent_at_or_above"]
        percents[level] = rows.set_index("year")[number].sort_index()
    return TrendsSection(
        levels=list(latest.index),
        rows=rows,
        other_cuts=not alike.all(),
        several_forms=len(forms) > len(rows),
        percents=[Line(level, x.index, x) for level, x in percents.items() if x.count() > 1],
        largest_move=_largest_move(percents.get(results.proficient, pd.Series(dtype=float))),
        means=_means(scores[scores["form"].isin(rows.index)].sort_values("year", kind="stable")),
    )


def _largest_move(percents: pd.Series) -> Points | None:
    moves = percents.diff().abs().dropna()
    if len(moves) < 2:
        return None
    year = int(moves.index[int(moves.argmax())])
    return Points("", [year], [percents[year]], [year], outlier=0)


def _means(scores: pd.DataFrame) -> list[Line]:
    sizes = (
        scores.groupby("variable", sort=False)["group"].nunique().drop(EVERYONE, errors="ignore")
    )
    variables = [EVERYONE, *sizes.index[sizes <= MOST_GROUPS][:1]]
    groups = scores[scores["variable"].isin(variables)].groupby(["variable", "group"], sort=False)
    return [
        Line(EVERYONE if variable == EVERYONE else f"{variable}: {group}", x["year"], x["mean"])
        for (variable, group), x in groups
        if x["mean"].count() > 1
    ]
