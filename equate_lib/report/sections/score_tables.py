"""The raw-to-scale tables that the report prints."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from equate_lib.report.results import Results

MOST_TABLES = 4
MOST_ROWS = 90
ROWS_IN_EXCERPT = 25


@dataclass(frozen=True)
class PrintedScoreTable:
    """The table of those versions of a form that score the same items."""

    versions: list[str]
    """Empty if all versions do."""
    year: int | None
    rows: pd.DataFrame
    """From score_table.csv, with `starts_level` true at each level's first score."""
    excerpt: pd.DataFrame
    """The same; of very many, an even spread and the scores on either side of each cut."""
    has_cuts: bool
    highest_below_chance: float
    """The highest raw score at or below chance; unknown if there is none."""


@dataclass(frozen=True)
class FormScoreTables:
    form: str
    printed: list[PrintedScoreTable]
    n_more: int
    """Tables that only the workbook has."""
    mostly_partial: bool
    """Whether many students were given only some of the items."""


def score_tables(results: Results, form: str) -> FormScoreTables:
    alike: dict[tuple[float, ...], list[pd.DataFrame]] = {}
    for _, table in results.rows("score_table", form=form).groupby("version", sort=False):
        alike.setdefault(tuple(table["theta"]), []).append(table)
    printed = [_printed(tables) for tables in list(alike.values())[:MOST_TABLES]]
    return FormScoreTables(
        form, printed, len(alike) - len(printed), results.is_mostly_partial(form)
    )


def _printed(alike: list[pd.DataFrame]) -> PrintedScoreTable:
    rows = alike[0]
    versions = [table["version"].iloc[0] for table in alike]
    year = rows["year"].iloc[0]
    level = rows["level"].astype(object).fillna("")
    starts_level = level != level.shift(fill_value=level.iloc[0])
    rows = rows.assign(starts_level=starts_level)
    spread = np.zeros(len(rows), dtype=bool)
    spread[np.linspace(0, len(rows) - 1, ROWS_IN_EXCERPT).astype(int)] = True
    beside_cut = starts_level | starts_level.shift(-1, fill_value=False)
    return PrintedScoreTable(
        versions=[version for version in versions if version],
        year=int(year) if pd.notna(year) else None,
        rows=rows,
        excerpt=rows if len(rows) <= MOST_ROWS else rows[spread | beside_cut],
        has_cuts=bool(starts_level.any()),
        highest_below_chance=rows["raw"][rows["rule"] == "below chance"].max(),
    )
