"""The shareable tables: what their columns mean, and how they are written as CSV."""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# A spreadsheet would take such text for a formula. Readers drop the apostrophe put before it.
FORMULA_START = r"^([=+\-@'\t\r])"


@cache
def dictionary() -> dict[str, dict[str, str]]:
    """For each table, `rows` and then its columns' meanings. A * stands for several columns."""
    tables = tomllib.loads(Path(__file__).with_name("outputs.toml").read_text("utf-8"))
    everywhere = tables.pop("everywhere")
    return {
        name: {column: text or everywhere[column] for column, text in table.items()}
        for name, table in tables.items()
    }


def meaning(table: str, column: str) -> str:
    known = dictionary()[table]
    return known.get(column) or next(
        (text for name, text in known.items() if fnmatchcase(column, name)), ""
    )


def conformed(name: str, frame: pd.DataFrame | None) -> pd.DataFrame:
    """With every documented column, in the documented order, even when there is no row."""
    frame = pd.DataFrame() if frame is None else frame
    documented = [x for x in dictionary()[name] if x != "rows"]
    columns: list[str] = []
    for pattern in documented:
        columns += (
            [c for c in frame.columns if fnmatchcase(c, pattern) and c not in documented]
            if "*" in pattern
            else [pattern]
        )
    return frame.reindex(columns=list(dict.fromkeys([*columns, *frame.columns])))


def as_csv(frame: pd.DataFrame, digits: int = 10) -> bytes:
    def cell(value: Any) -> str:
        if isinstance(value, str):
            return "'" + value if value[:1] and value[0] in "=+-@'\t\r" else value
        if isinstance(value, bool | np.bool_):
            return "true" if value else "false"
        return "" if pd.isna(value) else f"{value:z.{digits}g}"

    cells = pd.DataFrame(
        {
            number: list(map(cell, frame[name].tolist()))
            for number, name in enumerate(frame.columns)
        },
        dtype=object,
    )
    return cells.to_csv(
        index=False, header=list(map(cell, frame.columns)), lineterminator="\n"
    ).encode()
