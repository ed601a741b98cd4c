"""The rows that one form offers to the bank, each with what is known of its quality."""

from dataclasses import replace

import numpy as np
import pandas as pd

from equate_lib.bank.drifted import contradicted_parameters
from equate_lib.calibration.remedies import DRIFTED, FEWEST_BEHIND_A_TABLE, SUSPECT, THIN
from equate_lib.checks.equated_form import EquatedForm
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.models.tables import correlation_texts, to_table
from equate_lib.readers.table import number


def candidate_rows(equated: EquatedForm) -> pd.DataFrame:
    """On the base scale, indexed by item."""
    test, form = equated.test, equated.form
    method = equated.links.post_equating(form.name)
    linked = equated.links.solutions[method].forms[form.name]
    if form.name == test.config.base:
        linked = LinkedForm.base(equated.screening.calibrations[form.name])
    elif equated.is_pre_equated and not form.keeps_bank:
        # The new items were calibrated with the bank fixed. The banked ones need estimates afresh.
        fresh = linked.estimates.select(list(equated.screening.sound[form.name]))
        linked = replace(equated.linked, estimates=fresh.extended(equated.linked.estimates))
    estimates = linked.estimates.select([id for id in form.entries if id in linked.estimates.items])
    items, errors = estimates.items, estimates.errors.only(anchors=False)
    rows = to_table(items, test.config.D, errors).set_index("item")
    n = _students_behind(equated).reindex(rows.index)
    links = equated.rows("linking").to_dict("records")
    link = next((row for row in links if row["method"] == method), {})
    return rows.assign(
        correlations=correlation_texts(items, errors),
        source_year=test.years[form.name],
        source_form=form.name,
        n=n,
        scale_se_a=link.get("se_A_total", np.nan),
        scale_se_b=link.get("se_B_total", np.nan),
        caution=_cautions(equated, linked, n),
        min_score=[min(form.entries[id].item.points or [0]) for id in items.ids],
        key=[form.entries[id].key for id in items.ids],
    )


def _students_behind(equated: EquatedForm) -> pd.Series:
    """A given item rests on the students of its file, not on those who were scored by it."""
    n = equated.rows("item_statistics").set_index("item")["n"].astype(float)
    if (table := equated.form.table) is None:
        return n
    stated = table.set_index("item").reindex(columns=["n"])["n"]
    return pd.concat([n.drop(stated.index, errors="ignore"), stated.map(as_number)])


def _cautions(equated: EquatedForm, linked: LinkedForm, n: pd.Series) -> list[str]:
    statistics, decisions = equated.rows("item_statistics"), equated.rows("decisions")
    suspects = set(statistics["item"][statistics["suspect_key"].eq(True)])
    suspects -= set(decisions["item"][decisions["action"] == "accept"])
    thin = dict.fromkeys(n.index[n < FEWEST_BEHIND_A_TABLE], THIN)
    if equated.form.keeps_bank:
        # Only its field-test items were estimated from these students.
        thin = {id: x for id, x in thin.items() if equated.form.entries[id].role == "field_test"}
    # A wrong key would explain any other fault.
    drifted = dict.fromkeys(contradicted_parameters(equated), DRIFTED)
    cautions = {**thin, **drifted, **linked.remedies, **dict.fromkeys(suspects, SUSPECT)}
    return [str(cautions.get(id, "")) for id in n.index]


def as_number(cell: object) -> float:
    """A parameter file's own columns are carried as text."""
    value = number(str(cell))
    return np.nan if value is None else value
