"""The anchors in pictures: identity-line plots, the delta plot, and both forms' curves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from equate_lib.report.charts.marks import Line, Points
from equate_lib.report.charts.outliers import off_the_identity, off_the_trend
from equate_lib.report.results import Results
from equate_lib.screening.delta_plot import major_axis

MOST_SMALL_LABELS = 2
MOST_LABELS = 8
MOST_CURVES = 4
TYING_METHODS = ["fixed_anchor", "concurrent"]


@dataclass(frozen=True)
class IdentityPlots:
    """One parameter of the anchors on this form (y) against the form linked to (x)."""

    parameter: str
    """`b` or `a`."""
    panels: dict[str, Points]
    """By method; `separate` is before linking."""
    span: tuple[float, float]
    """The range of every axis."""
    n_beyond: int
    """Points outside it."""
    methods_beyond: list[str]
    """The panels that they belong to."""


@dataclass(frozen=True)
class OptionPlot:
    """Every option of the nominal anchors, on this form (y) against the form linked to (x)."""

    parameter: str
    """`a` or `c`."""
    linked: bool
    """After the official link, or before it."""
    points: Points


@dataclass(frozen=True)
class AnchorPlots:
    """The marks of one form's figures."""

    notable: list[str]
    """The flagged and dropped anchors that are plotted."""
    any_tied: bool
    """Whether a method ties the anchors to their base values."""
    identity: list[IdentityPlots]
    options: list[OptionPlot]
    official: Points | None
    """The difficulties under the official link, with names."""
    official_slopes: Points | None
    """The same for the slopes, unless all anchors share one."""
    any_official_marked: bool
    proportions: Points | None
    """The share of each anchor's points that students earned, here (y) and before (x)."""
    deltas: Points | None
    """The delta plot, where both forms have responses."""
    major_axis: Line | None
    """Its line."""
    curves: dict[str, pd.DataFrame]
    """For the notable anchors that changed most, `theta` and the `base` and `new` score curves."""
    more_curves: bool
    """Whether any was left out."""
    all_curves: dict[str, pd.DataFrame]
    """The same for every anchor, as shares of its points; of very many, those that changed most."""


def anchor_plots(results: Results, form: str, anchors: pd.DataFrame) -> AnchorPlots:
    """`anchors` has the form's rows, with `notable` true for the flagged and the dropped."""
    points = results.rows("anchor_points", form=form)
    points = points.assign(notable=points["item"].isin(anchors["item"][anchors["notable"]]))
    notable = list(points["item"][points["notable"]].unique())
    identity = [_identity_plots(points, parameter) for parameter in ("b", "a")]
    official = points[points["method"] == results.official].dropna(subset=["b_base", "b_new"])
    deltas = anchors.dropna(subset="delta_base")
    slopes = points[points["method"] == results.official].dropna(subset=["a_base", "a_new"])
    proportions = anchors.dropna(subset=["p_base", "p_new"])
    all_curves = _curves(results.rows("anchor_curves", form=form), anchors)
    curves = [(item, rows) for item, rows in all_curves if item in notable]
    return AnchorPlots(
        notable=notable,
        any_tied=bool(points["method"].isin(TYING_METHODS).any()),
        identity=[plots for plots in identity if plots],
        options=_option_plots(results, form, anchors),
        official=_scatter(official, "b", linked=True) if len(official) else None,
        official_slopes=_scatter(slopes, "a", linked=True) if _vary(slopes["a_base"]) else None,
        proportions=_scatter(proportions, "p") if len(proportions) else None,
        any_official_marked=bool(official["notable"].any()),
        deltas=_scatter(deltas, "delta") if len(deltas) else None,
        major_axis=_major_axis(deltas) if len(deltas) else None,
        curves=dict(curves[:MOST_CURVES]),
        more_curves=len(curves) > MOST_CURVES,
        all_curves={item: _as_shares(rows) for item, rows in all_curves},
    )


def _vary(values: pd.Series) -> bool:
    return len(values) > 0 and np.ptp(values) >= 1e-9


def _scatter(
    rows: pd.DataFrame, quantity: str, linked: bool = False, most_names: int = MOST_LABELS
) -> Points:
    """The outlier is named, and so are the notable anchors unless they are too many."""
    x, y = rows[f"{quantity}_base"], rows[f"{quantity}_new"]
    outlier = off_the_identity(x, y) if linked else off_the_trend(x, y)
    names = list(rows["item"])
    if rows["notable"].sum() > most_names:
        names = [name if place == outlier else "" for place, name in enumerate(names)]
    return Points("", x, y, names, rows["notable"], outlier)


def _identity_plots(points: pd.DataFrame, parameter: str) -> IdentityPlots | None:
    base, new = f"{parameter}_base", f"{parameter}_new"
    rows = points.dropna(subset=[base, new])
    # A slope that all anchors share has nothing to show.
    if not _vary(rows[base][rows["method"] == "separate"]):
        return None
    values = rows[[base, new]]
    low, high = _span(values, rows["method"].isin(TYING_METHODS))
    beyond = rows[((values < low) | (values > high)).any(axis=1)]
    return IdentityPlots(
        parameter=parameter,
        panels={
            str(method): _scatter(panel, parameter, method != "separate", MOST_SMALL_LABELS)
            for method, panel in rows.groupby("method", sort=False)
        },
        span=(low, high),
        n_beyond=len(beyond),
        methods_beyond=list(beyond["method"].unique()),
    )


def _span(values: pd.DataFrame, tied: pd.Series) -> tuple[float, float]:
    """One range for all panels. A stray point of a tying method must not flatten the others."""
    free, every = values[~tied].to_numpy(), values.to_numpy()
    reach = np.ptp(free) / 2
    near = every[(every >= free.min() - reach) & (every <= free.max() + reach)]
    margin = 0.06 * np.ptp(near)
    return near.min() - margin, near.max() + margin


def _option_plots(results: Results, form: str, anchors: pd.DataFrame) -> list[OptionPlot]:
    def options(form: str, method: str, parameter: str) -> pd.DataFrame:
        rows = results.rows("parameters", form=form, method=method, model="nrm")
        rows = rows[rows["item"].isin(anchors["item"])]
        return rows.set_index("item").filter(regex=rf"^{parameter}\d+$")

    link_to = results.link_to(form)
    plots = []
    for parameter in ("a", "c"):
        for method in ("separate", results.official):
            base_method = method if link_to in results.linked_forms else "separate"
            base = options(link_to, base_method, parameter)
            base, new = base.align(options(form, method, parameter), join="inner")
            if new.size:
                x, y = base.to_numpy().ravel(), new.to_numpy().ravel()
                outlier = off_the_trend(x, y) if method == "separate" else off_the_identity(x, y)
                points = Points("", x, y, base.index.repeat(base.shape[1]), outlier=outlier)
                plots.append(OptionPlot(parameter, method != "separate", points))
    return plots


def _major_axis(deltas: pd.DataFrame) -> Line:
    base, new = deltas[["delta_base", "delta_new"]].to_numpy(float).T
    intercept, slope = major_axis(base, new)
    ends = np.array([base.min(), base.max()])
    return Line("", ends, intercept + slope * ends)


def _curves(curves: pd.DataFrame, anchors: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each item with its curves, from the most changed down."""
    if curves.empty:
        return []
    drawn = anchors[anchors["item"].isin(curves["item"])]
    items = drawn.sort_values("change", ascending=False, kind="stable")["item"]
    return [(item, curves[curves["item"] == item]) for item in items]


def _as_shares(curves: pd.DataFrame) -> pd.DataFrame:
    # A sealed test keeps the table of the release that made it, which may lack the highest score.
    highest = curves.get("max_score", np.ceil(curves[["base", "new"]].to_numpy().max()))
    return curves.assign(base=curves["base"] / highest, new=curves["new"] / highest)
