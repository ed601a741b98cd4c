"""An adaptive form's pool: how it was used, and what has drifted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from equate_lib.report.charts.marks import Line, Points
from equate_lib.report.results import Record, Results

MOST_NAMED = 5


@dataclass(frozen=True)
class PoolFinding:
    """What an adaptive form's responses say of the bank."""

    n_given: int
    """Banked items that anyone was given."""
    n_tested: int
    """Those with enough responses to be screened."""
    flagged: list[str]
    """Those that are not taken to be as banked, from the most consequential down."""
    choices: list[Record]
    """For each other set of parameters, a row of sensitivity.csv."""


@dataclass(frozen=True)
class PoolSection:
    form: str
    finding: PoolFinding | None
    """None where the form has no bank to be set against."""
    use: pd.DataFrame
    """From pool_use.csv."""
    exposures: Line
    """Each item's exposure in percent, from the most given down."""
    displacements: Points
    """Each screened item's displacement (y) against its exposure in percent (x)."""
    flagged: pd.DataFrame
    """From anchors.csv, those flagged or decided on, in the order of `finding.flagged`."""
    groups: pd.DataFrame
    """From pool_drift.csv, with `doubted` where a check doubts the group."""
    n_rebanked: int
    """The banked items that take a new estimate from this form."""
    others: list[str]
    """The other adaptive forms with students."""


def pool_finding(results: Results, form: str) -> PoolFinding | None:
    anchors = results.rows("anchors", form=form)
    if results.delivery(form) != "adaptive" or anchors.empty:
        return None
    ranked = _by_consequence(anchors)
    choices = results.rows("sensitivity", form=form, official=False).drop_duplicates("choice")
    return PoolFinding(
        n_given=len(anchors),
        n_tested=int(anchors["change"].count()),
        flagged=list(ranked["item"][ranked["used"].eq(False)]),
        choices=choices.to_dict("records"),
    )


def pool_section(results: Results) -> PoolSection | None:
    forms = [form for form in results.delivered_as("adaptive") if results.has_students(form)]
    if not forms:
        return None
    form, *others = forms
    items = results.rows("item_statistics", form=form).set_index("item")
    exposures = 100 * items["exposure"][items["role"] != "field_test"].dropna().astype(float)
    anchors = _by_consequence(results.rows("anchors", form=form))
    is_notable = anchors["flagged"].eq(True) | anchors["decided_by"].fillna("").ne("")
    groups = results.rows("pool_drift", form=form)
    doubted = results.rows("checks", form=form, check="anchor_group", outcome="doubted")
    is_doubted = ("pool_" + groups["kind"].astype(str) + groups["group"].astype(str)).isin(
        doubted["kind"].astype(str) + doubted["subject"].astype(str)
    )
    rebanked = results.rows("bank", source_form=form)["item"]
    return PoolSection(
        form=form,
        finding=pool_finding(results, form),
        use=results.rows("pool_use", form=form),
        exposures=Line("", np.arange(len(exposures)) + 1, exposures.sort_values(ascending=False)),
        displacements=_displacements(anchors.dropna(subset="displacement"), exposures),
        flagged=anchors[is_notable],
        groups=groups.assign(doubted=is_doubted),
        n_rebanked=int(rebanked.isin(anchors["item"]).sum()),
        others=others,
    )


def _by_consequence(anchors: pd.DataFrame) -> pd.DataFrame:
    """An item bears on the scores by its change, times the students who were given it."""
    consequence = (anchors["change"] * anchors["n"]).astype(float).fillna(0)
    return anchors.iloc[np.argsort(-consequence.to_numpy(), kind="stable")]


def _displacements(ranked: pd.DataFrame, exposures: pd.Series) -> Points:
    flagged = ranked["flagged"].eq(True)
    names = ranked["item"].where(flagged & (flagged.cumsum() <= MOST_NAMED), "")
    return Points("", exposures.reindex(ranked["item"]), ranked["displacement"], names, flagged)
