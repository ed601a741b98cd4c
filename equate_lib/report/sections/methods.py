"""The linking methods side by side: constants, cuts, conversions and recalibrated parameters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from equate_lib.report.charts.marks import Line, Points, Rule
from equate_lib.report.charts.outliers import off_the_trend
from equate_lib.report.deferred import for_each_form
from equate_lib.report.results import Z_95, Record, Results
from equate_lib.report.sections.conversions import Conversions, conversions
from equate_lib.report.sections.cut_moves import CutMove, Tried, cut_moves, tried
from equate_lib.report.sections.form_curves import cut_rules, form_lines


@dataclass(frozen=True)
class Choices:
    """What each method or choice of anchors would mean for the form's first version."""

    version: str
    levels: list[str]
    rows: pd.DataFrame
    """For each `choice`: `official`, the list of `raw_cuts`, `students_changed`, `few_changed`,
    and the percent in each level under the level's number from 0."""
    withheld: bool
    """Whether a percent is withheld."""


@dataclass(frozen=True)
class Recalibrated:
    """One parameter of a form's items: recalibrated (y) against separately calibrated (x)."""

    method: str
    parameter: str
    """`b` or `a`."""
    points: Points


@dataclass(frozen=True)
class FormMethods:
    """One linked form under every method."""

    form: str
    slope_is_fixed: bool
    """Whether A is 1 by the model, as for Rasch forms."""
    constants: pd.DataFrame
    """From linking.csv, with `loss_in_thousandths`."""
    official: Record
    """The official one of those rows."""
    intervals: dict[str, dict[str, pd.DataFrame]]
    """For `A` and `B`, and within it for `students` and `anchors`, the `low` and `high` ends of
    each method's 95% interval. A source without errors is left out."""
    not_applicable: list[Record]
    """From not_applicable.csv."""
    cut_moves: list[CutMove] | None
    """Empty if no other choice moves a cut; none if there is nothing to compare."""
    tried: Tried | None
    choices: Choices | None
    conversions: Conversions | None
    """None if no base form has a raw score."""
    recalibrated: list[Recalibrated]


@dataclass(frozen=True)
class MethodsSection:
    forms: list[FormMethods]
    true_scores: list[Line]
    """The forms' test characteristic curves on the base scale, each labelled with its form."""
    abilities: list[Line]
    """The same for the smoothed densities of the ability estimates."""
    cuts: list[Rule]
    """A vertical line at each cut on theta."""


def methods_section(results: Results) -> MethodsSection:
    return MethodsSection(
        forms=for_each_form(_form_methods, results, results.linked_forms),
        true_scores=form_lines(results, "curves", "true_score"),
        abilities=form_lines(results, "abilities", "density"),
        cuts=cut_rules(results),
    )


def _form_methods(results: Results, form: str) -> FormMethods:
    links = results.rows("linking", form=form)
    return FormMethods(
        form=form,
        slope_is_fixed=results.slope_is_fixed(form),
        constants=links.assign(loss_in_thousandths=1000 * links["loss"]),
        official=results.row("linking", form=form, official=True),
        intervals={constant: _intervals(links, constant) for constant in ("A", "B")},
        not_applicable=results.rows("not_applicable", form=form).to_dict("records"),
        cut_moves=cut_moves(results, form),
        tried=tried(results, form),
        choices=_choices(results.first_version("sensitivity", form=form)),
        conversions=conversions(results, form),
        recalibrated=_recalibrated(results, form),
    )


def _intervals(links: pd.DataFrame, constant: str) -> dict[str, pd.DataFrame]:
    estimate = links[constant]
    errors = {"students": links[f"se_{constant}"], "anchors": links[f"se_{constant}_anchors"]}
    return {
        source: pd.DataFrame({"low": estimate - Z_95 * error, "high": estimate + Z_95 * error})
        for source, error in errors.items()
        if (error > 0).any()
    }


def _choices(sensitivity: pd.DataFrame) -> Choices | None:
    if sensitivity["choice"].nunique() < 2:
        return None
    rows: list[Record] = []
    for choice, levels in sensitivity.groupby("choice", sort=False):
        first = levels.iloc[0]
        row: Record = {
            "choice": choice,
            "official": first["official"],
            "raw_cuts": list(levels["raw_cut"][1:]) if sensitivity["raw_cut"].count() else [],
            "students_changed": first["students_changed"],
            "few_changed": bool(levels["few_changed"].any()),
        }
        rows.append(row | dict(enumerate(levels["percent"])))
    has_students = sensitivity["students_changed"].notna().any() or sensitivity["few_changed"].any()
    return Choices(
        version=sensitivity["version"].iloc[0],
        levels=list(sensitivity["level"].unique()),
        rows=pd.DataFrame(rows),
        withheld=bool(has_students and sensitivity["percent"].isna().any()),
    )


def _recalibrated(results: Results, form: str) -> list[Recalibrated]:
    def parameters(method: str) -> pd.DataFrame:
        return results.rows("parameters", form=form, method=method).set_index("item")

    plots = []
    for method in ("fixed_anchor", "concurrent"):
        separate, recalibrated = parameters("separate").align(parameters(method), join="inner")
        for parameter in ("b", "a"):
            columns = rf"^{parameter}\d*$"
            x = separate.filter(regex=columns).to_numpy(float).ravel()
            y = recalibrated.filter(regex=columns).to_numpy(float).ravel()
            # A slope that all items share has nothing to show.
            if len(set(x[~np.isnan(x)])) > 1:
                items = separate.index.repeat(len(x) // len(separate))
                points = Points("", x, y, items, outlier=off_the_trend(x, y))
                plots.append(Recalibrated(method, parameter, points))
    return plots
