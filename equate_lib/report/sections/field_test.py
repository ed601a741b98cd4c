"""How the field-test items did."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.charts.marks import Points
from equate_lib.report.results import Results

ITEM = ["form", "item"]


@dataclass(frozen=True)
class FieldTestSection:
    rows: pd.DataFrame
    """From item_statistics.csv, with `a` and `b` on the base scale, whether it is `estimated`, its
    `misfit`, its `fault` in remedies.csv, `large_dif`, and whether it is `flagged` in any of these
    ways. The flagged come first, and then those that correlate least with the rest."""
    n_estimated: int
    n_flagged: int
    n_withheld: int
    """Those that too few students saw for any statistic."""
    points: Points | None
    """Each item's correlation with the rest (y) against its share of points (x). The outlier is
    the item with the lowest."""


def field_test_section(results: Results) -> FieldTestSection | None:
    rows = results.rows("item_statistics", role="field_test")
    if rows.empty:
        return None
    rows = rows.set_index(ITEM)

    def by_item(table: pd.DataFrame) -> pd.DataFrame:
        return table.drop_duplicates(ITEM).set_index(ITEM).reindex(rows.index)

    parameters = pd.concat(map(results.official_parameters, rows.index.unique("form")))
    estimates = by_item(parameters).reindex(columns=["model", "a", "b"])
    rows = rows.assign(
        a=estimates["a"],
        b=estimates["b"],
        estimated=estimates["model"].notna(),
        flags=rows["flags"].fillna(""),
        misfit=by_item(results.tables["item_fit"])["flags"].fillna("").ne(""),
        fault=by_item(results.tables["remedies"])["fault"].astype(object).fillna(""),
        large_dif=by_item(results.rows("dif", ets_class="C"))["ets_class"].notna(),
        suspect_key=rows["suspect_key"].eq(True),
    )
    doubted = rows[["misfit", "large_dif", "suspect_key"]].any(axis=1)
    rows["flagged"] = doubted | rows["flags"].ne("") | rows["fault"].ne("")
    rows = rows.reset_index().sort_values(["flagged", "r_rest"], ascending=[False, True])
    return FieldTestSection(
        rows=rows,
        n_estimated=int(rows["estimated"].sum()),
        n_flagged=int(rows["flagged"].sum()),
        n_withheld=int(rows["withheld"].eq(True).sum()),
        points=_points(rows.dropna(subset=["p", "r_rest"])),
    )


def _points(rows: pd.DataFrame) -> Points | None:
    if rows.empty:
        return None
    lowest = int(rows["r_rest"].to_numpy(float).argmin())
    names = [item if place == lowest else "" for place, item in enumerate(rows["item"])]
    return Points("", rows["p"], rows["r_rest"], names, rows["flagged"], lowest)
