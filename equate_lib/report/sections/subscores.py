"""The main form's reporting categories: their quality, and the students in each level."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.results import Results
from equate_lib.results.suppression import EVERYONE
from equate_lib.scoring.subscores.categories import LEVELS


@dataclass(frozen=True)
class SubscoresSection:
    form: str
    rows: pd.DataFrame
    """For each category, its row of subscore_quality.csv, `max_raw`, its `closest` other category
    with their `disattenuated` correlation, and the percent `below`, `near` and `above`."""


def subscores_section(results: Results) -> SubscoresSection | None:
    tabled = set(results.tables["subscore_table"]["form"])
    tabled.update(results.tables["subscore_quality"]["form"])
    if not (form := next((x for x in results.leading_forms if x in tabled), "")):
        return None
    table = results.rows("subscore_table", form=form)
    rows = table.groupby("category", sort=False).agg(max_raw=("raw", "max"))
    quality = results.rows("subscore_quality", form=form).set_index("category")
    if table.empty:
        rows = rows.reindex(quality.index)
    pairs = results.rows("subscore_correlations", form=form)
    swapped = pairs.rename(columns={"category": "other", "other": "category"})
    closest = (
        pd.concat([pairs, swapped]).dropna(subset="disattenuated").sort_values("disattenuated")
    )
    closest = closest.drop_duplicates("category", keep="last").set_index("category")
    impact = results.rows("subscore_impact", form=form, variable=EVERYONE)
    percents = impact.pivot(index="category", columns="level", values="percent")
    rows = rows.join(quality)
    rows = rows.assign(closest=closest["other"], disattenuated=closest["disattenuated"])
    return SubscoresSection(form, rows.join(percents.reindex(columns=LEVELS)).reset_index())
