"""Each linked form's anchors: the trail of drops, the drift statistics and the final set."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.results import Results
from equate_lib.report.sections.anchor_plots import AnchorPlots, anchor_plots

MOST_ANCHORS = 100


@dataclass(frozen=True)
class FormAnchors:
    """The anchors of one linked form."""

    form: str
    link_to: str
    slope_is_fixed: bool
    """Whether A is 1 by the model, as for Rasch forms."""
    trail: pd.DataFrame
    """From anchor_trail.csv."""
    others: pd.DataFrame
    """From anchors.csv, those flagged or decided on that are not in the trail."""
    statistics: pd.DataFrame
    """From anchors.csv, with `notable` true for the flagged and the dropped. Of very many, those
    and the ones that changed most."""
    by_change: pd.DataFrame
    """All of them, from the most changed down. `p_new` and `p_base` are the shares of an anchor's
    points that students earned on this form and on the one linked to, or at its last banked use."""
    n_offered: int
    screened: bool
    """Whether there were enough to screen."""
    has_errors: bool
    """Whether both sides' parameters have standard errors."""
    checks: pd.DataFrame
    """From anchor_checks.csv, with `missed` as the opposite of `met`."""
    plots: AnchorPlots


def form_anchors(results: Results, form: str) -> FormAnchors:
    anchors = results.rows("anchors", form=form)
    anchors = anchors.astype({"used": bool, "flagged": bool, "dif_c": bool})
    anchors["notable"] = anchors["flagged"] | ~anchors["used"]
    anchors["p_base"] = anchors["item"].map(_proportions(results, results.link_to(form)))
    anchors["p_new"] = anchors["item"].map(_proportions(results, form))
    shown = anchors
    if len(anchors) > MOST_ANCHORS:
        changed_most = anchors["change"].rank(ascending=False) <= MOST_ANCHORS
        shown = anchors[anchors["notable"] | changed_most]
    checks = results.rows("anchor_checks", form=form)
    return FormAnchors(
        form=form,
        link_to=results.link_to(form),
        slope_is_fixed=results.slope_is_fixed(form),
        trail=results.rows("anchor_trail", form=form),
        others=anchors[(anchors["reason"] != "") & anchors["step"].isna()],
        statistics=shown,
        by_change=anchors.sort_values("change", ascending=False, kind="stable"),
        n_offered=len(anchors),
        screened=bool(anchors["change"].notna().any()),
        has_errors=bool(anchors["lord_chi2"].notna().any()),
        checks=checks.assign(missed=~checks["met"].astype(bool)),
        plots=anchor_plots(results, form, anchors),
    )


def _proportions(results: Results, form: str) -> pd.Series:
    """By item. A form without students has those of each item's last use before this run."""
    if results.delivery(form) != "fixed":
        return pd.Series(dtype=float)  # They show who was given an item, more than how hard it is.
    if results.has_students(form):
        uses = results.rows("item_statistics", form=form)
    else:
        uses = results.tables["item_history"]
        years = results.program.form_years(results.name)
        this_run = [
            results.has_students(name) and (pd.isna(year) or year == years[name])
            for name, year in zip(uses["form"], uses["year"], strict=True)
        ]
        uses = uses.loc[~pd.Series(this_run, uses.index, dtype=bool)].dropna(subset="p")
        uses = uses.sort_values("year", kind="stable", na_position="first")
    return uses.drop_duplicates("item", keep="last").set_index("item")["p"].astype(float)
