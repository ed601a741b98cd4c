"""The report's section on calibration, fit and the watch list."""

from collections.abc import Iterator

import pandas as pd

from equate_lib.models.catalogue import TITLES
from equate_lib.report.charts.marks import Chart, Figure, Line, Points
from equate_lib.report.common import FORM, ITEM, MOST_CURVES, THETA, across, cut_rules
from equate_lib.report.findings import watch_list
from equate_lib.report.results import NAMES, SHAPES, Block, Heading, Results, joined, plain
from equate_lib.report.tables import Column, Table, format_number

BY_CATEGORY = {"b": "Steps or thresholds", "a": "Option slopes", "c": "Option intercepts"}
MOST_CATEGORY_COLUMNS = 8


def calibration(results: Results) -> Iterator[Block]:
    runs = results.tables["calibration"]
    runs = runs.astype({"population": str})
    joint_shapes = joined(runs["population"][runs["method"] == "concurrent"].unique()).capitalize()
    runs = runs[(runs["method"] != "concurrent") | ~runs["method"].duplicated()]
    yield Table(
        "The calibrations.",
        runs.assign(
            method=runs["method"].map(NAMES | {"separate": "Separate"}),
            form=runs["form"].mask(runs["method"] == "concurrent", "All"),
            population=runs["population"]
            .str.capitalize()
            .mask(runs["method"] == "concurrent", joint_shapes),
        ),
        [
            FORM,
            Column("method", "Calibration"),
            Column("n", "Students", 0),
            Column("population", "Abilities", blank=""),
            Column("log_likelihood", "Log-likelihood", 2),
            Column("iterations", "Cycles", 0),
            Column("nodes", "Nodes", 0),
            Column("converged", "Converged"),
        ],
        empty="Nothing was calibrated: all parameters come from files.",
    )
    yield from _populations(results)
    if len(fit := results.tables["form_fit"]):
        eigenvalues = results.tables["form_statistics"].reindex(
            columns=["form", "eigenvalue_1", "eigenvalue_2", "eigenvalue_3"]
        )
        yield Table(
            "Dimensionality and reliability.",
            fit.merge(eigenvalues, on="form"),
            [
                FORM,
                *(Column(f"eigenvalue_{k}", f"Eigenvalue {k}", 2) for k in (1, 2, 3)),
                Column("residual_eigenvalue", "Largest residual eigenvalue", 2),
                Column("mean_q3", "Mean Q3", 3),
                Column("marginal_reliability", "Marginal reliability", 3),
            ],
            note=(
                "Eigenvalues are of the inter-item correlations. "
                "One far above the rest suits a single dimension."
            )
            if eigenvalues["eigenvalue_1"].notna().any()
            else "",
        )
    for form in results.forms:
        watched = watch_list(results, form)
        reported = form in results.reported_forms and (
            form in results.linked_forms or form == results.config.base
        )
        if not reported and watched.empty:
            continue
        yield Heading(f"Form {form}")
        yield Table(
            f"Watch list of form {form}.",
            watched,
            [ITEM, Column("reason", "Reason"), Column("action", "Action")],
            empty="No item needed an intervention or a remedy, and none is flagged for misfit."
            if results.has_students(form)
            else "",
        )
        yield from _fit_curves(results, form)
        if reported:
            yield _parameters(results, form)


def _populations(results: Results) -> Iterator[Block]:
    densities = results.tables["populations"]
    forms = list(densities["form"].unique())
    if not forms:
        return
    shown = forms[:1] + forms[1:][-5:]
    yield " ".join(shape_sentence(results, form) for form in shown) + (
        " The workbook has the other forms." if len(shown) < len(forms) else ""
    )
    shaped = [form for form in shown if results.shape_of(form) != "normal"]
    charts = [
        Chart(
            f"Form {form}",
            THETA,
            "Density",
            [
                Line("Fitted", x["theta"], x["density"]),
                Line("Normal, same mean and SD", x["theta"], x["normal"]),
                *cut_rules(results),
            ],
        )
        for form in shaped
        for x in [results.rows("populations", form=form)]
    ]
    if charts:
        yield Figure(
            "The fitted distribution of ability in the calibration sample, on the base scale."
            + (" Vertical lines mark the cuts." if cut_rules(results) else ""),
            f"The fitted ability density of {joined(shaped)}, beside a normal one.",
            charts,
            across(charts, 3),
        )


def shape_sentence(results: Results, form: str) -> str:
    run = results.own_calibration(form)
    p = run["normality_p"]
    test = "p < 0.001" if p < 0.001 else f"p = {format_number(p, 3)}"
    if run["population"] == "normal":
        if pd.notna(p):
            return f"On form {form} the data do not reject normal abilities ({test})."
        asked = results.config.calibration.population == "normal"
        why = "as the config asks" if asked else "since there are too few students to tell"
        return f"On form {form} abilities were taken to be normal without a test, {why}."
    fitted = (
        f"{SHAPES[run['population']]} was fitted, with skewness "
        f"{format_number(run['skewness'], 2)} and excess kurtosis "
        f"{format_number(run['kurtosis'], 2)}."
    )
    if pd.notna(p):
        return f"On form {form} the data reject normal abilities ({test}), so {fitted}"
    return f"On form {form}, as the config asks, {fitted}"


def _fit_curves(results: Results, form: str) -> Iterator[Block]:
    curves = results.rows("fit_curves", form=form)
    if curves.empty:
        return
    curves = curves[curves["theta"].between(*curves.dropna()["theta"].agg(["min", "max"]))]
    items = list(curves["item"].unique())
    charts = [
        Chart(
            str(item),
            THETA,
            "Mean score",
            [
                Line("Expected", x["theta"], x["expected"]),
                Points("Observed", x["theta"], x["observed"]),
            ],
        )
        for item, x in curves[curves["item"].isin(items[:MOST_CURVES])].groupby("item", sort=False)
    ]
    watched = watch_list(results, form)["item"].nunique()
    which = f"{len(charts)} of the {watched}" if len(charts) < watched else "the"
    if charts:
        yield Figure(
            f"Observed against expected scores of {which} watched items, on the form’s own scale.",
            (
                "Observed and expected mean scores along ability for "
                f"{joined(items[:MOST_CURVES], MOST_CURVES)}."
            ),
            charts,
            across(charts, 3),
        )


def _parameters(results: Results, form: str) -> Table:
    table = results.rows(
        "parameters",
        form=form,
        method=results.official if form in results.linked_forms else "separate",
    )
    statistics = results.rows("item_statistics", form=form)
    table = table[~table["item"].isin(statistics["item"][statistics["role"] == "field_test"])]
    table = table.merge(
        results.rows("item_fit", form=form)[["item", "infit", "outfit", "rmsd"]].astype(
            {"item": str}
        ),
        on="item",
        how="left",
    )

    shown = table.reindex(
        columns=["item", "a", "b", "se_b", "c", "infit", "outfit", "rmsd"]
    ).assign(model=table["model"].map(TITLES) if table["model"].nunique() > 1 else "")
    by_category, category_columns = _category_parameters(table)
    fitted = shown["rmsd"].notna().any()
    if (shown["a"] == 1).all():
        shown["a"] = None
    return Table(
        (
            f"Item parameters of form {form} on the base scale (D = {plain(table['D'].max())})"
            + (", with fit." if fitted else ".")
        ),
        shown.join(by_category),
        [
            ITEM,
            Column("model", "Model"),
            Column("a", "a", 3, ""),
            Column("b", "b", 3, ""),
            Column("se_b", "SE of b", 3, ""),
            Column("c", "c", 3, ""),
            *category_columns,
            Column("infit", "Infit", 2),
            Column("outfit", "Outfit", 2),
            Column("rmsd", "RMSD", 3),
        ],
        note="".join(
            f"{kind} are {joined(names)}. "
            for letter, kind in BY_CATEGORY.items()
            if (names := [name for name in by_category.columns if name[0] == letter])
        )
        + "The workbook has every method’s parameters"
        + (" with all standard errors, and S-X²." if fitted else "."),
    )


def _category_parameters(table: pd.DataFrame) -> tuple[pd.DataFrame, list[Column]]:
    """A column for each where they fit across the page, else a list for each kind."""
    numbers = {x: table.filter(regex=rf"^{x}\d+$").dropna(axis=1, how="all") for x in BY_CATEGORY}
    together = pd.concat(numbers.values(), axis=1)
    if len(together.columns) <= MOST_CATEGORY_COLUMNS:
        return together, [Column(x, x, 2, "") for x in together.columns]
    lists = {
        BY_CATEGORY[letter]: [
            ", ".join(format_number(x, 2) for x in row if x == x) for row in frame.to_numpy(float)
        ]
        for letter, frame in numbers.items()
    }
    return pd.DataFrame(lists, table.index), [Column(name, name, blank="") for name in lists]
