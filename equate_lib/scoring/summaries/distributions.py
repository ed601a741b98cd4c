"""Every form's score summary and frequencies, pooled and beside the earlier years."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from equate_lib.arrays import Array
from equate_lib.equating import Test
from equate_lib.results.suppression import EVERYONE, POOLED
from equate_lib.scoring.adaptive_scores import pool_items, pool_limits
from equate_lib.scoring.impact import is_pooled, pooled_forms, previous_forms, with_history
from equate_lib.scoring.over_time import History, earlier_tables, previous_of_pooled
from equate_lib.scoring.scored_form import ScoredForm
from equate_lib.scoring.standards import Standards
from equate_lib.scoring.summaries.frequencies import pooled_frequencies, score_frequencies
from equate_lib.scoring.summaries.score_summary import PERCENTILES, score_summary, with_comparisons
from equate_lib.tables import Tables, labelled, stacked


def distribution_tables(
    test: Test, forms: Mapping[str, ScoredForm], history: History, standards: Standards
) -> Tables:
    scores, frequencies, fewest = {}, {}, test.config.min_cell
    for name, scored in forms.items():
        if scored.scores and scored.gives_scores:
            scores[name] = standards.scores(scored.scores.theta)
            possible, cuts = _possible_scores(scored, standards), list(standards.cuts.values())
            students = test.students[name]
            frequencies[name] = score_frequencies(students, scores[name], possible, cuts, fewest)
    if not scores:
        return {}
    pooled = _this_years_forms(test, list(scores))
    earlier, scale = earlier_tables(history, "score_summary"), _scale_of(standards)
    summary = with_history(score_summary(test, scores, pooled).assign(scale=scale), earlier, "n")
    # A year on another scale still tells who was tested.
    summary.loc[summary["scale"] != scale, ["mean", "sd", *(f"p{x}" for x in PERCENTILES)]] = np.nan
    single_forms = summary[~is_pooled(summary["form"]) & (summary["variable"] == EVERYONE)]
    previous = previous_forms(test, single_forms, "mean")
    if len(pooled) == 1:
        previous[POOLED] = previous.get(pooled[0], "")
    elif pooled:
        previous[POOLED] = previous_of_pooled(test, summary, previous)
        frequencies[POOLED] = pooled_frequencies([frequencies[name] for name in pooled])
    years = {**test.years, POOLED: test.years[pooled[0]] if pooled else None}
    return {
        "score_summary": with_comparisons(test, summary, {x: y for x, y in previous.items() if y}),
        "score_frequencies": stacked(
            labelled(
                rows.drop(columns="total", errors="ignore"), form=name, year=years[name] or np.nan
            )
            for name, rows in frequencies.items()
        ),
    }


def _possible_scores(scored: ScoredForm, standards: Standards) -> Array:
    """Those of the tables, or the whole scale if students can get others; none without a scale."""
    thetas = [booklet.table["theta"].to_numpy() for booklet in scored.booklets]
    if scored.form.is_adaptive:
        thetas = [np.array(pool_limits(pool_items(scored.form, scored.linked), standards))]
    tabled = np.unique(standards.scores(np.concatenate(thetas)))
    assert scored.scores
    earned = standards.scores(scored.scores.theta[np.isfinite(scored.scores.theta)])
    if np.isin(earned, tabled).all() and not (standards.by_pattern or scored.form.is_adaptive):
        return tabled
    if not (scale := standards.scale):
        return np.empty(0)
    ends = np.append(tabled, earned).min(), np.append(tabled, earned).max()
    multiples = np.arange(np.ceil(ends[0] / scale.round_to), ends[1] // scale.round_to + 1)
    return np.union1d(np.round(scale.round_to * multiples, 8), [*tabled, *np.unique(earned)])


def _this_years_forms(test: Test, with_students: list[str]) -> list[str]:
    """Those that are pooled, or else the latest by itself. None if a form has taken the name."""
    if POOLED in test.forms:
        return []
    years = {name: test.years[name] for name in with_students}
    latest = max(reversed(with_students), key=lambda name: years[name] or 0)
    return pooled_forms(test.config, years) or [latest]


def _scale_of(standards: Standards) -> str:
    return standards.scale.in_words() if standards.scale else "theta"


def earlier_frequencies(history: History, standards: Standards) -> pd.DataFrame:
    """Those of the years that were reported on this scale."""
    summaries = stacked(earlier_tables(history, "score_summary"))
    frequencies = stacked(earlier_tables(history, "score_frequencies"))
    if summaries.empty or frequencies.empty:
        return pd.DataFrame()
    other_years = summaries["year"][summaries["scale"] != _scale_of(standards)]
    return frequencies[~frequencies["year"].isin(other_years)]
