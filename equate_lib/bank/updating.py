"""Next year's bank, on the base scale."""

import numpy as np
import pandas as pd

from equate_lib.design import Code
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm, Links, Screening
from equate_lib.models.tables import parameter_columns, to_table
from equate_lib.tables import stacked

RECORD = ["source_year", "source_form", "n", "scale_se_a", "scale_se_b", "caution", "min_score"]
FROM_MAP = ["key", "content", "passage"]


def updated_bank(
    test: Test, screening: Screening, links: Links, linking: pd.DataFrame
) -> pd.DataFrame:
    """The old bank's rows stand, but for items estimated afresh that are not final anchors."""
    base = test.config.base
    old = test.forms[base].table
    bank = pd.DataFrame(columns=["item"]) if old is None else old.drop(columns="row")
    own = screening.calibrations[base]
    rows = _rows(test, base, LinkedForm(own.estimates, own.population, remedies=own.remedies))
    bank = stacked([bank, rows[~rows["item"].isin(bank["item"])]])
    order = list(bank["item"])
    for name in test.linked_forms:
        (constants,) = linking[(linking["form"] == name) & linking["official"]].to_dict("records")
        rows = _rows(test, name, links.forms[name]).assign(
            scale_se_a=constants["se_A_total"], scale_se_b=constants["se_B_total"]
        )
        # An estimate under a remedy never replaces one that the bank has.
        stays = rows["item"].isin(screening.used[name]) | (
            (rows["caution"] != "") & rows["item"].isin(bank["item"])
        )
        rows = rows[~stays]
        notes = [c for c in bank if c not in rows and c not in parameter_columns(bank.columns)]
        rows = rows.join(bank.set_index("item")[notes], on="item")
        bank = stacked([bank[~bank["item"].isin(rows["item"])], rows])
        order += list(rows["item"])
    bank = bank.set_index("item").loc[list(dict.fromkeys(order))]

    latest = max(
        (x for x in test.forms.values() if not x.pre_equated),
        key=lambda x: (
            x.name != base,
            test.years[x.name] or 0,
            len(test.config.path_to_base(x.name)),
        ),
    )
    booklet = next(iter(latest.booklets().values()), ())
    bank["latest_form"] = bank.index.isin(booklet)
    bank["weight"] = pd.Series({id: latest.entries[id].weight for id in booklet}, dtype=float)
    for field in FROM_MAP:
        stated = {
            id: text
            for form in test.forms.values()
            for id, e in form.entries.items()
            if (text := getattr(e, field))
        }
        bank[field] = (
            pd.Series(stated, dtype=object).reindex(bank.index).fillna(bank.get(field, ""))
        )
    first = [
        "model",
        "D",
        *parameter_columns(bank.columns),
        *RECORD,
        *FROM_MAP,
        "latest_form",
        "weight",
    ]
    return bank.reindex(columns=[*first, *(c for c in bank if c not in first)]).reset_index()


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
