"""The percent of students at each level, with small cells hidden, beside earlier years."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers, ratio
from equate_lib.design import Students, group_codes
from equate_lib.equating import Test
from equate_lib.results.suppression import hidden_cells, hidden_cumulative, hidden_table
from equate_lib.scoring.standards import Standards
from equate_lib.tables import stacked

EVERYONE = "all"


def level_numbers(theta: Array, standards: Standards) -> Integers:
    """One past the top level for a student without a score."""
    return np.where(
        np.isnan(theta), len(standards.levels), standards.level_numbers(np.nan_to_num(theta))
    )


def level_counts(levels: Integers, standards: Standards) -> Integers:
    return np.bincount(levels, minlength=len(standards.levels) + 1)[:-1]


def percent_reaching(counts: Integers, fewest: int) -> Array:
    """(cut,): at or above each cut, unless that would give away a hidden level."""
    percent = ratio(100 * counts[::-1].cumsum()[-2::-1], counts.sum())
    hidden = hidden_cells(counts, fewest, ordered=True)
    return np.where(hidden_cumulative(hidden), np.nan, percent)


def impact_table(
    students: Students, levels: Integers, standards: Standards, fewest: int
) -> pd.DataFrame:
    width, overall = len(standards.levels) + 1, level_counts(levels, standards)
    tables = [
        (EVERYONE, [EVERYONE], overall[None], hidden_cells(overall, fewest, ordered=True)[None])
    ]
    for variable, group in students.groups.items():
        labels, codes = group_codes(group)
        counts = np.bincount(codes * width + levels, minlength=len(labels) * width).reshape(
            -1, width
        )[:, :-1]
        tables.append((variable, labels, counts, hidden_table(counts, fewest)))
    return stacked(
        pd.DataFrame(
            {
                "variable": variable,
                "group": np.repeat(labels, width - 1),
                "level": np.tile(standards.levels, len(labels)),
                "n": np.where(hidden, np.nan, counts).ravel(),
                "percent": np.where(
                    hidden, np.nan, ratio(100 * counts, counts.sum(axis=1, keepdims=True))
                ).ravel(),
                "hidden": hidden.ravel(),
            }
        )
        for variable, labels, counts, hidden in tables
    )


def with_history(current: pd.DataFrame, earlier: list[pd.DataFrame]) -> pd.DataFrame:
    """Earlier runs' rows first, for each year that this run has no students of."""
    if current.empty:
        return current
    frames = [current.assign(earlier_run=False)]
    measure = "percent" if "percent" in current else "percent_at_or_above"
    years = set(current.dropna(subset=measure)["year"].dropna())
    for table in filter(len, earlier):
        table = table.dropna(subset="year")
        table = table[
            ~table["year"].isin(years) & table["year"].isin(table.dropna(subset=measure)["year"])
        ]
        # Form names such as "new" return every year.
        clash = table["form"].isin(stacked(frames)["form"]) | (
            table.groupby("form")["year"].transform("nunique") > 1
        )
        names = table["form"].mask(
            clash, table["form"] + " (" + table["year"].astype(int).astype(str) + ")"
        )
        frames.insert(0, table.assign(form=names, earlier_run=True))
        years |= set(table["year"])
    past = stacked(frames[:-1])
    return stacked([past.sort_values("year", kind="stable") if len(past) else past, frames[-1]])


def previous_forms(test: Test, cuts: pd.DataFrame) -> Mapping[str, str]:
    """What each form is set against: the last year with students, else the form it links to."""
    forms = cuts.groupby("form", sort=False).agg(
        year=("year", "first"), known=("percent_at_or_above", "count")
    )
    previous = {}
    for name in test.forms:
        earlier = forms[(forms["year"] < (test.years[name] or -np.inf)) & (forms["known"] > 0)]
        if len(earlier):
            previous[name] = str(earlier["year"].idxmax())
        elif name != test.config.base:
            previous[name] = test.config.link_target(name)
    return previous


def with_previous(
    table: pd.DataFrame, previous: Mapping[str, str], keys: list[str], columns: list[str]
) -> pd.DataFrame:
    """Adds `previous_form`, and that form's `columns` in the row with the same keys."""
    table = table.drop(columns=[c for c in table.columns if c.startswith("previous_")])
    before = (
        table.drop_duplicates(["form", *keys])
        .set_index(["form", *keys])[columns]
        .add_prefix("previous_")
    )
    return table.assign(previous_form=table["form"].map(previous).astype(object)).join(
        before, on=["previous_form", *keys]
    )
