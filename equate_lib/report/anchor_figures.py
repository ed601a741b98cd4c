"""The anchors in pictures: identity-line plots, the delta plot, and both forms' curves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from equate_lib.report.charts.marks import Chart, Figure, Line, Points
from equate_lib.report.common import MOST_CURVES, THETA, across
from equate_lib.report.results import NAMES, Block, Results, counted, joined
from equate_lib.screening.delta_plot import major_axis

MOST_SMALL_LABELS = 4
TYING = ["fixed_anchor", "concurrent"]


def anchor_figures(results: Results, form: str, table: pd.DataFrame) -> Iterator[Block]:
    """`table` has the form's anchors, with `notable` true for the flagged and the dropped."""
    points = results.rows("anchor_points", form=form)
    points = points.assign(notable=points["item"].isin(table["item"][table["notable"]]))
    yield from _identity_plots(results, form, points)
    yield from _nominal_plots(results, form, table)
    yield from _close_up(results, form, table, points)
    yield from _curves(results, form, table)


def _identity_chart(
    results: Results,
    form: str,
    rows: pd.DataFrame,
    letter: str,
    named: bool,
    span: tuple[float, float] | None = None,
) -> Chart:
    names = rows["item"] if named else ()
    return Chart(
        NAMES[rows["method"].iloc[0]],
        f"{letter}, {results.link_to(form)}",
        f"{letter}, {form}",
        [Points("", rows[f"{letter}_base"], rows[f"{letter}_new"], names, rows["notable"])],
        True,
        span,
    )


def _span(values: pd.DataFrame, tied: pd.Series) -> tuple[float, float]:
    """One range for all panels. A stray point of a tying method must not flatten the others."""
    free, every = values[~tied].to_numpy(), values.to_numpy()
    reach = np.ptp(free) / 2
    near = every[(every >= free.min() - reach) & (every <= free.max() + reach)]
    margin = 0.06 * np.ptp(near)
    return near.min() - margin, near.max() + margin


def _identity_plots(results: Results, form: str, points: pd.DataFrame) -> Iterator[Block]:
    notable = list(points["item"][points["notable"]].unique())
    key = " Triangles are flagged or dropped." if notable else ""
    if points["method"].isin(TYING).any():
        key += (
            " Where a method ties the anchors, each is shown where this form’s data alone would "
            "put it."
        )
    for letter, what in (("b", "difficulties"), ("a", "slopes")):
        pair = [f"{letter}_base", f"{letter}_new"]
        rows = points.dropna(subset=pair)
        # A slope that all anchors share has nothing to show.
        if rows.empty or np.ptp(rows[pair[0]][rows["method"] == "separate"]) < 1e-9:
            continue
        low, high = span = _span(rows[pair], rows["method"].isin(TYING))
        charts = [
            _identity_chart(results, form, x, letter, len(notable) <= MOST_SMALL_LABELS, span)
            for _, x in rows.groupby("method", sort=False)
        ]
        if len(off := rows[((rows[pair] < low) | (rows[pair] > high)).any(axis=1)]):
            panels = joined(NAMES[method] for method in off["method"].unique())
            key += f" Beyond the axes of {panels}: {counted(len(off), 'point')}."
        when = "before linking and after each method"
        yield Figure(
            f"Anchor {what} against the identity line, {when}.{key}",
            f"Anchor {what} on form {form} against {results.link_to(form)}, {when}."
            + (f" Marked: {joined(notable)}." if notable else ""),
            charts,
            across(charts, 4),
        )
        key = ""


def _nominal_plots(results: Results, form: str, table: pd.DataFrame) -> Iterator[Block]:
    base = results.link_to(form)

    def options(name: str, method: str, letter: str) -> pd.DataFrame:
        rows = results.rows("parameters", form=name, method=method, model="nrm")
        return (
            rows[rows["item"].isin(table["item"])].set_index("item").filter(regex=rf"^{letter}\d+$")
        )

    charts = []
    for letter, what in (("a", "Slopes"), ("c", "Intercepts")):
        for method in ("separate", results.official):
            theirs, ours = options(
                base, method if base in results.linked_forms else "separate", letter
            ).align(options(form, method, letter), join="inner")
            if ours.size:
                charts.append(
                    Chart(
                        f"{what}, {'before' if method == 'separate' else 'linked'}",
                        base,
                        form,
                        [Points("", theirs.to_numpy().ravel(), ours.to_numpy().ravel())],
                        True,
                    )
                )
    if charts:
        yield Figure(
            "Every option of the nominal anchors, before and after the official link.",
            f"Option slopes and intercepts on form {form} against {base}.",
            charts,
            4,
        )


def _close_up(
    results: Results, form: str, table: pd.DataFrame, points: pd.DataFrame
) -> Iterator[Block]:
    """Plots large enough to name every marked anchor."""
    charts, parts = [], []
    official = points[points["method"] == results.official].dropna(subset=["b_base", "b_new"])
    if len(official):
        charts.append(_identity_chart(results, form, official, "b", named=True))
        parts.append("Anchor difficulties under the official link.")
    if len(deltas := table.dropna(subset="delta_base")):
        x, y = deltas[["delta_base", "delta_new"]].to_numpy(float).T
        intercept, slope = major_axis(x, y)
        ends = np.array([x.min(), x.max()])
        charts.append(
            Chart(
                "Delta plot",
                f"Delta, {results.link_to(form)}",
                f"Delta, {form}",
                [
                    Points("", x, y, deltas["item"], deltas["notable"]),
                    Line("Major axis", ends, intercept + slope * ends),
                ],
            )
        )
        parts.append("In the delta plot, an anchor below the line has become easier than the rest.")
    if len(deltas) or official["notable"].any():
        yield Figure(" ".join(parts), " ".join(parts), charts, 2)


def _curves(results: Results, form: str, table: pd.DataFrame) -> Iterator[Block]:
    curves = results.rows("anchor_curves", form=form)
    if curves.empty:
        return
    drawn = table[table["item"].isin(curves["item"])].sort_values(
        "change", ascending=False, kind="stable"
    )
    charts = []
    for item in drawn["item"][:MOST_CURVES]:
        x = curves[curves["item"] == item]
        lines = [
            Line(results.link_to(form), x["theta"], x["base"]),
            Line(form, x["theta"], x["new"]),
        ]
        charts.append(Chart(item, THETA, "Expected score", lines))
    caption = "Both forms’ curves of flagged and dropped anchors, on the base scale."
    caption += f" These are the {len(charts)} that changed most." * (len(charts) < len(drawn))
    yield Figure(caption, caption, charts, 3)
