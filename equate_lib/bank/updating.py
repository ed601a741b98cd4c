"""Next year's bank, on the base scale."""

import numpy as np
import pandas as pd

from equate_lib.design import Code, Form
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm, Links, Screening
from equate_lib.models.tables import parameter_columns, to_table
from equate_lib.tables import stacked

RECORD = ["source_year", "source_form", "n", "scale_se_a", "scale_se_b", "caution", "min_score"]
FROM_MAP = ["key", "content", "passage"]
OF_LATEST_FORM = ["latest_form", "weight"]


def updated_bank(
    test: Test, screening: Screening, links: Links, linking: pd.DataFrame
) -> pd.DataFrame:
    """The old bank's rows stand, but for items estimated afresh that are not final anchors."""
    bank = _old_bank(test, screening)
    order = list(bank["item"])
    for name in test.linked_forms:
        (constants,) = linking[(linking["form"] == name) & linking["official"]].to_dict("records")
        rows = _rows(test, name, links.forms[name]).assign(
            scale_se_a=constants["se_A_total"], scale_se_b=constants["se_B_total"]
        )
        is_anchor = rows["item"].isin(screening.used[name])
        # An estimate under a remedy never replaces one that the bank has.
        is_worse = (rows["caution"] != "") & rows["item"].isin(bank["item"])
        rows = rows[~(is_anchor | is_worse)]
        bank = _with_rows(bank, rows)
        order += list(rows["item"])
    bank = _with_map(test, bank.set_index("item").loc[list(dict.fromkeys(order))])
    first = ["model", "D", *parameter_columns(bank.columns), *RECORD, *FROM_MAP, *OF_LATEST_FORM]
    return bank.reindex(columns=[*first, *(c for c in bank if c not in first)]).reset_index()


def _old_bank(test: Test, screening: Screening) -> pd.DataFrame:
    """The base form's parameter file, and the items that only its responses gave."""
    base = test.config.base
    file = test.forms[base].table
    bank = pd.DataFrame(columns=["item"]) if file is None else file.drop(columns="row")
    rows = _rows(test, base, LinkedForm.base(screening.calibrations[base]))
    return stacked([bank, rows[~rows["item"].isin(bank["item"])]])


def _with_rows(bank: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows replace the bank's for the same items, and inherit the program's own columns."""
    notes = [c for c in bank if c not in rows and c not in parameter_columns(bank.columns)]
    rows = rows.join(bank.set_index("item")[notes], on="item")
    return stacked([bank[~bank["item"].isin(rows["item"])], rows])


def _with_map(test: Test, bank: pd.DataFrame) -> pd.DataFrame:
    """Adds what the test map says to a bank that is indexed by item."""
    latest = _latest_form(test)
    booklet = latest.first_booklet()
    bank = bank.assign(
        latest_form=bank.index.isin(booklet),
        weight=pd.Series({id: latest.entries[id].weight for id in booklet}, dtype=float),
    )
    entries = [entry for form in test.forms.values() for entry in form.entries.values()]
    for field in FROM_MAP:
        stated = {entry.item.id: text for entry in entries if (text := getattr(entry, field))}
        from_map = pd.Series(stated, dtype=object).reindex(bank.index)
        bank[field] = from_map.fillna(bank.get(field, ""))
    return bank


def _latest_form(test: Test) -> Form:
    """Of those that were given: a new one, of the last year, furthest along the chain."""

    def recency(form: Form) -> tuple[bool, int, int]:
        links = len(test.config.path_to_base(form.name))
        return form.name != test.config.base, test.years[form.name] or 0, links

    return max((form for form in test.forms.values() if not form.pre_equated), key=recency)


def _rows(test: Test, name: str, linked: LinkedForm) -> pd.DataFrame:
    form = test.forms[name]
    estimates = linked.estimates.select([id for id in form.entries if id in linked.estimates.items])
    seen = {}
    if students := test.students.get(name):
        sample = students.sample()
        seen = dict(
            zip(sample.items, (sample.answers != Code.NOT_PRESENTED).sum(axis=1), strict=True)
        )
    ids = estimates.items.ids
    return to_table(estimates.items, test.config.D, estimates.errors.only(anchors=False)).assign(
        source_year=test.years[name],
        source_form=name,
        n=[seen.get(id, np.nan) for id in ids],
        caution=[str(linked.remedies.get(id, "")) for id in ids],
        min_score=[min(form.entries[id].item.points or [0]) for id in ids],
    )
