"""The calibrations, the fitted ability distributions, and each form's fit and parameters."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.calibration.shape_search import SIGNIFICANCE
from equate_lib.models.catalogue import TITLES
from equate_lib.report.charts.marks import Rule
from equate_lib.report.deferred import for_each_form
from equate_lib.report.results import Record, Results
from equate_lib.report.sections.form_curves import cut_rules
from equate_lib.report.sections.watch_list import WatchedItem, count_items, watch_list

MOST_NEW_FORMS = 5
MOST_CURVES = 12
MOST_CURVES_IN_ALL = 8
MOST_CATEGORY_COLUMNS = 8


@dataclass(frozen=True)
class ParameterTable:
    """A form's scored items on the base scale."""

    rows: pd.DataFrame
    """From parameters.csv, with `infit`, `outfit` and `rmsd`. `model` is blank if all items share
    it, and `a` if it is 1 throughout. `all_a`, `all_b` and `all_c` list an item's parameters by
    category."""
    D: float
    has_fit: bool
    by_category: dict[str, list[str]]
    """The columns in use, such as b1 and b2, under `b`, `a` and `c`. Empty if they would not fit
    across the page."""
    as_lists: bool
    """Whether they would not."""


@dataclass(frozen=True)
class FormCalibration:
    """A form that this run delivers, or that has items to watch."""

    form: str
    has_students: bool
    fit_assessed: bool
    watch_list: list[WatchedItem]
    n_watched: int
    """The different items on it."""
    fit_curves: dict[str, pd.DataFrame]
    """For the first few of them, `theta` and the `expected` and `observed` mean scores."""
    parameters: ParameterTable | None


@dataclass(frozen=True)
class CalibrationSection:
    runs: pd.DataFrame
    """calibration.csv, with one row for the concurrent run, and `failed` if not converged."""
    concurrent_shapes: list[str]
    """The shapes of the forms' ability distributions in that run."""
    separate_runs: list[Record]
    """The rows of the forms with a fitted ability distribution; of many, the first and latest."""
    not_normal: list[str]
    """The forms whose own data reject a normal distribution."""
    has_guessing: bool
    """Whether any item is a 3PL item."""
    more_forms: bool
    """Whether any was left out."""
    densities: dict[str, pd.DataFrame]
    """From populations.csv, for those of them that are not normal."""
    cuts: list[Rule]
    """A vertical line at each cut on theta."""
    dimensionality: pd.DataFrame
    """form_fit.csv with the first three eigenvalues."""
    has_eigenvalues: bool
    forms: list[FormCalibration]
    fit_curves: list[tuple[str, str, pd.DataFrame]]
    """The form, the item and the curves of a few watched items, the main form's first."""


def calibration_section(results: Results) -> CalibrationSection:
    runs = results.tables["calibration"].astype({"population": str})
    concurrent = runs["method"] == "concurrent"
    fitted = list(results.tables["populations"]["form"].unique())
    shown = fitted[:1] + fitted[1:][-MOST_NEW_FORMS:]
    eigenvalues = results.tables["form_statistics"].reindex(
        columns=["form", "eigenvalue_1", "eigenvalue_2", "eigenvalue_3"]
    )
    fit = results.tables["form_fit"]
    forms = [_form_calibration(results, form) for form in results.forms]
    runs["failed"] = runs["converged"].eq(False)
    main = results.leading_forms[0]
    fit_curves = [
        (form.form, item, rows)
        for form in sorted(forms, key=lambda form: form.form != main)
        for item, rows in form.fit_curves.items()
    ]
    return CalibrationSection(
        fit_curves=fit_curves[:MOST_CURVES_IN_ALL],
        runs=runs[~(concurrent & runs["method"].duplicated())],
        concurrent_shapes=list(runs["population"][concurrent].unique()),
        separate_runs=[results.own_calibration(form) for form in shown],
        not_normal=list(runs["form"][runs["normality_p"] < SIGNIFICANCE].unique()),
        has_guessing=bool((results.tables["parameters"]["model"] == "3pl").any()),
        more_forms=len(shown) < len(fitted),
        densities={
            form: results.rows("populations", form=form)
            for form in shown
            if results.shape_of(form) != "normal"
        },
        cuts=cut_rules(results),
        dimensionality=fit.merge(eigenvalues, on="form") if len(fit) else fit,
        has_eigenvalues=bool(eigenvalues["eigenvalue_1"].notna().any()),
        forms=[form for form in forms if form.parameters or form.watch_list],
    )


def _form_calibration(results: Results, form: str) -> FormCalibration:
    watched = watch_list(results, form)
    has_estimates = results.has_rows("linking", form=form) or form == results.config.base
    delivered = has_estimates and form in results.reported_forms
    return FormCalibration(
        form=form,
        has_students=results.has_students(form),
        fit_assessed=not results.rows("item_fit", form=form).empty,
        watch_list=watched,
        n_watched=count_items(watched),
        fit_curves=_fit_curves(results.rows("fit_curves", form=form)),
        parameters=for_each_form(_parameters, results, [form])[0] if delivered else None,
    )


def _fit_curves(curves: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Over the range of theta in which scores were observed."""
    if curves.empty:
        return {}
    observed = curves.dropna()["theta"]
    curves = curves[curves["theta"].between(observed.min(), observed.max())]
    return {item: curves[curves["item"] == item] for item in curves["item"].unique()[:MOST_CURVES]}


def _parameters(results: Results, form: str) -> ParameterTable:
    table = results.official_parameters(form)
    field_test = results.rows("item_statistics", form=form, role="field_test")["item"]
    fit = results.rows("item_fit", form=form)[["item", "infit", "outfit", "rmsd"]]
    table = table[~table["item"].isin(field_test)]
    table = table.merge(fit.astype({"item": str}), on="item", how="left")

    rows = table.reindex(columns=table.columns.union(["a", "b", "se_b", "c"], sort=False))
    rows["model"] = table["model"].map(TITLES) if table["model"].nunique() > 1 else ""
    if (rows["a"] == 1).all():
        rows["a"] = None
    by_category = {}
    for letter in ("b", "a", "c"):
        values = table.filter(regex=rf"^{letter}\d+$").dropna(axis=1, how="all")
        by_category[letter] = list(values.columns)
        rows[f"all_{letter}"] = values.to_numpy(float).tolist()
    as_lists = sum(map(len, by_category.values())) > MOST_CATEGORY_COLUMNS
    return ParameterTable(
        rows=rows,
        D=table["D"].max(),
        has_fit=bool(rows["rmsd"].notna().any()),
        by_category={} if as_lists else by_category,
        as_lists=as_lists,
    )
