"""The official results of a test: score tables, cuts, impact, and every student's record."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from equate_lib.arrays import Array
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm, Links, Screening
from equate_lib.results.ledger import Ledger
from equate_lib.scoring.form_tables import form_tables, official_forms
from equate_lib.scoring.impact import impact_table
from equate_lib.scoring.over_time import History, over_time
from equate_lib.scoring.scored_form import ScoredForm
from equate_lib.scoring.sensitivity import sensitivity
from equate_lib.scoring.standards import stated_standards
from equate_lib.scoring.summaries.distributions import distribution_tables
from equate_lib.scoring.summaries.explanation import explain_moves
from equate_lib.scoring.summaries.new_standards import under_both_standards
from equate_lib.tables import Tables, gathered, labelled, stacked


def score_forms(
    test: Test, screening: Screening, links: Links, history: History
) -> tuple[Tables, dict[str, pd.DataFrame]]:
    """The shareable tables, and for each form a row for each student."""
    standards, linked_forms = stated_standards(test.config), official_forms(test, screening, links)
    forms = {name: ScoredForm.of(test, name, x, standards) for name, x in linked_forms.items()}
    plot_theta, parts = _plot_range(linked_forms), []
    for name, scored in forms.items():
        group = scored.linked.population if screening.group_is_known(test, name) else None
        own, year = form_tables(test, scored, group, plot_theta, standards), test.years[name]
        parts.append({key: labelled(x, form=name, year=year or np.nan) for key, x in own.items()})
    tables, n_levels = gathered(parts), len(standards.levels)

    levels = {name: x for name, form in forms.items() if (x := form.levels(standards)) is not None}
    if levels:
        tables["impact"] = impact_table(test, levels, standards)
    # Each further count of the same students is shown only if those before it leave it safe.
    fewest = test.config.min_cell
    ledgers = {name: Ledger(x[x < n_levels], n_levels, fewest) for name, x in levels.items()}
    scores = {name: scored.scores for name, scored in forms.items() if scored.scores}
    theta = {name: x.theta for name, x in scores.items()}
    tables = over_time(test, tables, history, theta, ledgers, standards)
    tables["sensitivity"] = stacked(
        sensitivity(test, screening, links, forms[name], ledgers.get(name), standards)
        for name in dict.fromkeys([*test.linked_forms, *test.pools])
        if standards.cuts and forms[name].gives_scores
    )
    tables |= distribution_tables(test, forms, history, standards)
    if ledgers:
        tables["standards"] = under_both_standards(test, tables, history, theta, ledgers, standards)
        tables |= explain_moves(test, links, forms, tables, ledgers, standards)
    return tables, {name: x.records for name, x in scores.items()}


def _plot_range(linked_forms: Mapping[str, LinkedForm]) -> Array:
    populations = [linked.population for linked in linked_forms.values()]
    centre = round(float(np.median([x.mean for x in populations])))
    low = min(centre - 4, *(np.floor(x.mean - 3 * x.sd) for x in populations))
    high = max(centre + 4, *(np.ceil(x.mean + 3 * x.sd) for x in populations))
    return np.linspace(low, high, 41)
