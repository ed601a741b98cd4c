"""move.csv: the causes of each form's move at each cut, with the link's error beside them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.arrays import Array
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import Links
from equate_lib.results.ledger import Ledger
from equate_lib.results.suppression import EVERYONE
from equate_lib.scoring.cut_errors import cut_errors
from equate_lib.scoring.scored_form import ScoredForm
from equate_lib.scoring.standards import Standards
from equate_lib.scoring.summaries.move import MakeUp, causes, composition, make_up, share_reaching
from equate_lib.tables import Tables


def explain_moves(
    test: Test,
    links: Links,
    forms: Mapping[str, ScoredForm],
    tables: Tables,
    ledgers: Mapping[str, Ledger],
    standards: Standards,
) -> Tables:
    """Also cuts.csv with `percent_unrounded`, which next year's run needs for its own."""
    cuts = tables["cuts"].copy()
    if "percent_unrounded" not in cuts:
        cuts["percent_unrounded"] = np.nan
    for name, ledger in ledgers.items():
        for level, theta_cut in zip(standards.cuts, standards.theta_cuts, strict=True):
            rows = (cuts["form"] == name) & (cuts["level"] == level)
            reaching = _reaching(forms[name], theta_cut, standards)
            shown = rows & cuts["percent_at_or_above"].notna()
            cuts.loc[shown, "percent_unrounded"] = _percent_if_safe(reaching, ledger)
    moved = cuts.drop_duplicates(["form", "level"]).set_index(["form", "level"], drop=False)
    rows_of_moves: list[dict[str, Any]] = []
    for name in ledgers:
        own = moved[(moved["form"] == name) & moved["move"].notna()]
        if own.empty:
            continue
        before = moved.loc[list(zip(own["previous_form"], own["level"], strict=True))]
        theta_cuts = before["theta_cut"].to_numpy(float)
        reaching = np.array([_reaching(forms[name], x, standards) for x in theta_cuts])
        percents = own["percent_at_previous_cut"].fillna(own["percent_at_or_above"]).to_numpy()
        steps = percents - [_percent_if_safe(x, ledgers[name]) for x in reaching]
        steps -= (before["percent_at_or_above"] - before["percent_unrounded"]).to_numpy(float)
        earlier = _make_up_of(str(before["form"].iloc[0]), test, forms, tables["score_summary"])
        by_groups = composition(test.students[name], reaching, *earlier)
        errors = _link_errors(test, links, forms[name], theta_cuts, standards)
        for cut, (level, move) in enumerate(own[["level", "move"]].to_numpy()):
            about = {"form": name, "level": level, "link_error": errors[cut]}
            found = causes(move, steps[cut], by_groups[cut])
            rows_of_moves += [about | {"cause": x, "points": points} for x, points in found.items()]
    return {"cuts": cuts, "move": pd.DataFrame(rows_of_moves)}


def _reaching(scored: ScoredForm, theta_cut: float, standards: Standards) -> Array:
    assert scored.scores
    booklets = [] if standards.by_pattern else scored.booklets
    return share_reaching(scored.scores.roster, booklets, scored.scores.theta, theta_cut)


def _percent_if_safe(reaching: Array, ledger: Ledger) -> float:
    """Beside the whole cut's percent, it counts the students on the score that the cut parts."""
    reaching = reaching[np.isfinite(reaching)]
    return float(100 * reaching.mean()) if ledger.admits(reaching > 0, reaching >= 1) else np.nan


def _make_up_of(
    name: str, test: Test, forms: Mapping[str, ScoredForm], summary: pd.DataFrame
) -> tuple[MakeUp, float]:
    """Of a form of this run or of an earlier one, with its number of students."""
    if name in forms and (scores := forms[name].scores):
        return make_up(test.students[name], scores.theta), float(np.isfinite(scores.theta).sum())
    rows = summary[summary["form"] == name].set_index("group")
    by_variable = {str(variable): own["n"] for variable, own in rows.groupby("variable")}
    everyone = by_variable.pop(EVERYONE, pd.Series([np.nan]))
    return by_variable, float(everyone.iloc[0])


def _link_errors(
    test: Test, links: Links, scored: ScoredForm, theta_cuts: Array, standards: Standards
) -> Array:
    """(cut,): half the gap between the percents one standard error either side of each cut."""
    if scored.form.is_adaptive:
        return np.full(len(theta_cuts), np.nan)
    errors = cut_errors(test, links, scored.form.name, theta_cuts)
    on_theta = errors / scored.booklets[0].items.true_score_slopes(theta_cuts)
    spans = [
        np.nanmean(
            _reaching(scored, cut - error, standards) - _reaching(scored, cut + error, standards)
        )
        if error > 0
        else np.nan
        for cut, error in zip(theta_cuts, on_theta, strict=True)
    ]
    return np.array([50 * span for span in spans])
