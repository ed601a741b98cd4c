"""Differential item functioning: the count in each class, and the items in B and C."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.results import Results

MOST_ROWS = 60


@dataclass(frozen=True)
class DifSection:
    any_judged: bool
    """Whether any comparison has enough students."""
    all_judged: bool
    counts: pd.DataFrame
    """For each `form`, `variable`, `focal` and `reference`, the items in `A`, `B`, `C` and
    `too few`."""
    n_items: int
    """The different items in class B or C."""
    n_flagged: int
    """Their rows in dif.csv."""
    flagged: pd.DataFrame
    """The first of those rows, C before B, with `large`, the `favoured` group and `is_anchor`."""


def dif_section(results: Results) -> DifSection | None:
    table = results.tables["dif"]
    if table.empty:
        return None
    classes = pd.get_dummies(table["ets_class"])
    classes = classes.reindex(columns=["A", "B", "C", "too few"], fill_value=False)
    comparison = [table[column] for column in ("form", "variable", "focal", "reference")]
    counts = classes.groupby(comparison, sort=False).sum()
    counts["too few"] = counts["too few"].where(counts["too few"] > 0)

    flagged = table[table["ets_class"].isin(["B", "C"])]
    shown = flagged.sort_values("ets_class", ascending=False, kind="stable").head(MOST_ROWS)
    anchors = {
        (form, item) for form, item in results.tables["anchors"][["form", "item"]].to_numpy()
    }
    return DifSection(
        any_judged=not classes["too few"].all(),
        all_judged=not classes["too few"].any(),
        counts=counts.reset_index(),
        n_items=flagged["item"].nunique(),
        n_flagged=len(flagged),
        flagged=shown.assign(
            large=shown["ets_class"] == "C",
            favoured=shown["focal"].where(shown["favours"] == "focal", shown["reference"]),
            is_anchor=[
                (form, item) in anchors for form, item in shown[["form", "item"]].to_numpy()
            ],
        ),
    )
