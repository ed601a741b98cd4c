"""Drift that a pool's items share: by content area, by exposure and by age in the bank."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from equate_lib.arrays import Integers
from equate_lib.design import FEWEST_TO_SCREEN, by_content
from equate_lib.equating import Test
from equate_lib.readers.table import number

Groups = dict[tuple[str, str], list[str]]
# The share of the students who were given an item, from each edge up.
EXPOSURE_BANDS = {
    0.0: "under 2%",
    0.02: "2% to 5%",
    0.05: "5% to 10%",
    0.1: "10% to 20%",
    0.2: "20% or more",
}
# In SDs of ability. One miskeyed item would otherwise speak for its whole group.
LARGEST_COUNTED = 1.0


def pool_groups(test: Test, name: str, ids: Sequence[str], n: Integers) -> Groups:
    entries, table = test.forms[name].entries, test.forms[test.config.base].table
    areas = by_content(entries[id] for id in ids)
    groups = {("content", area): members for area, members in sorted(areas.items())}
    exposures = n / test.students[name].in_sample.sum()
    bands = np.searchsorted(list(EXPOSURE_BANDS), exposures, side="right") - 1
    for band, label in enumerate(EXPOSURE_BANDS.values()):
        groups["exposure", label] = [id for id, its in zip(ids, bands, strict=True) if its == band]
    if table is not None and "source_year" in table:
        years = table.set_index("item")["source_year"][list(ids)].map(lambda x: number(str(x)))
        for year, members in years.dropna().groupby(years):
            groups["age", f"{year:g}"] = list(members.index)
    return {key: members for key, members in groups.items() if members}


def group_table(
    anchors: pd.DataFrame, groups: Mapping[tuple[str, str], list[str]], sd: float
) -> pd.DataFrame:
    """Each group's mean displacement less that of the other items.

    An item weighs by one over its error variance plus the scatter that items show beyond theirs.
    """
    rows = anchors.set_index("item")
    known = rows.dropna(subset="se_displacement")
    shifts = known["displacement"].clip(-LARGEST_COUNTED * sd, LARGEST_COUNTED * sd)
    weights = 1 / (known["se_displacement"] ** 2 + _scatter(shifts, known["se_displacement"] ** 2))
    table = []
    for (kind, name), members in {("all", "all"): list(rows.index), **groups}.items():
        inside = known.index.isin(members)
        row = {
            "kind": kind,
            "group": name,
            "items": len(members),
            "tested": int(rows["change"][members].notna().sum()),
            "flagged": int(rows["flagged"][members].sum()),
        }
        if min(inside.sum(), (~inside).sum()) >= FEWEST_TO_SCREEN:
            own, others = (np.average(shifts[x], weights=weights[x]) for x in (inside, ~inside))
            error = np.sqrt(1 / weights[inside].sum() + 1 / weights[~inside].sum())
            p = special.chdtrc(1, ((own - others) / error) ** 2)
            row |= {"displacement": own - others, "se": error, "p": p}
        table.append(row)
    return pd.DataFrame(table)


def _scatter(shifts: pd.Series, variances: pd.Series) -> float:
    """DerSimonian and Laird's estimate of the variance between items."""
    if len(shifts) < FEWEST_TO_SCREEN:
        return 0.0
    weights = 1 / variances
    q = (weights * (shifts - np.average(shifts, weights=weights)) ** 2).sum()
    return max(
        0.0, float((q - len(shifts) + 1) / (weights.sum() - (weights**2).sum() / weights.sum()))
    )
