"""The reported scores by group, why the percents moved, and both years under both standards."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.charts.marks import Line, Rule
from equate_lib.report.results import Record, Results
from equate_lib.report.sections.form_curves import cut_rules
from equate_lib.results.suppression import EVERYONE, POOLED
from equate_lib.scoring.impact import is_pooled

# A variable with more, such as districts, is left to the workbook.
MOST_GROUPS = 12


@dataclass(frozen=True)
class ScoreSummarySection:
    forms: pd.DataFrame
    """From score_summary.csv, everyone on each form and in each earlier year."""
    grouped_form: str
    """The form that `groups` describes: `all` for several together, unless that is withheld."""
    groups: pd.DataFrame
    """Its rows for the groups."""
    more_groups: bool
    """Whether variables with very many groups are left out."""
    cumulative: list[Line]
    """For the main form and the one before it, the percent at or above each score."""
    score_cuts: list[Rule]
    """A vertical line at each cut on that axis."""
    fitted: list[Line]
    """For the same forms, the ability density that their calibrations fitted, on the base scale."""
    theta_cuts: list[Rule]


def score_summary_section(results: Results) -> ScoreSummarySection | None:
    table = results.tables["score_summary"]
    on_another_scale = table["n"].notna() & table["mean"].isna()
    everyone = table[(table["variable"] == EVERYONE) & ~on_another_scale]
    if not everyone["n"].count():
        return None
    pooled = is_pooled(everyone["form"]) & ~everyone["form"].isin(results.forms)
    forms_that_year = (~pooled).groupby(everyone["year"].fillna(0)).transform("sum")
    everyone = everyone[~pooled | (forms_that_year > 1)]
    with_students = list(everyone["form"][everyone["n"].notna()])
    with_groups = set(table["form"][(table["variable"] != EVERYONE) & table["n"].notna()])
    candidates = [x for x in (POOLED, *results.leading_forms, *with_students) if x in with_students]
    form = next((x for x in candidates[:2] if x in with_groups), candidates[0])
    groups = table[(table["form"] == form) & (table["variable"] != EVERYONE)]
    few = groups.groupby("variable")["group"].transform("size") <= MOST_GROUPS
    main = results.leading_forms[0]
    before = results.row("score_summary", form=main).get("previous_form")
    frequencies = [
        results.rows("score_frequencies", form=x, variable=EVERYONE) for x in (before, main)
    ]
    shown = [rows.dropna(subset="percent_at_or_above") for rows in frequencies]
    cuts = results.first_version("cuts", form=main)
    densities = [results.rows("populations", form=x) for x in (before, main)]
    return ScoreSummarySection(
        score_cuts=[
            Rule("", x=x) for x in cuts["scale_cut" if results.config.scale else "theta_cut"]
        ],
        fitted=[Line(x["form"].iloc[0], x["theta"], x["density"]) for x in densities if len(x)],
        theta_cuts=cut_rules(results),
        forms=everyone.assign(form=everyone["form"].mask(pooled, "Together")),
        grouped_form=form,
        groups=groups[few],
        more_groups=not few.all(),
        cumulative=[
            Line(rows["form"].iloc[0], rows["score"], rows["percent_at_or_above"])
            for rows in shown
            if len(rows) > 1
        ],
    )


def moves(results: Results, **equal: str) -> list[Record]:
    """A row for each form and cut of move.csv, with a column for each cause and their `move`."""
    causes = dict.fromkeys(("ability", "composition", "steps", "not_split"), float("nan"))
    return [
        {"form": form, "level": level, "move": rows["points"].sum(), **causes}
        | dict(zip(rows["cause"], rows["points"], strict=True))
        | {"link_error": rows["link_error"].iloc[0]}
        for (form, level), rows in results.rows("move", **equal).groupby(
            ["form", "level"], sort=False
        )
    ]
