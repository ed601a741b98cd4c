"""A table's rows as the texts of its cells. The style sheet lays them out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.report.formats import format_number

# In characters. A longer word, such as an id, may be broken to fit the page.
LONGEST_WORD = 14
# The digits that fit across the page in the tables' type, and what a cell's padding takes of them.
PAGE_CHARACTERS = 118
PADDING_CHARACTERS = 2


@dataclass(frozen=True)
class Column:
    """A column of a printed table. It is left out if it is blank in every row."""

    source: str | int | Callable[[dict[Any, Any]], str]
    """A column of the rows, or a macro that is given the row and words the cell."""
    heading: str
    """Its heading."""
    digits: int | None = None
    """The decimals of a column of numbers; none for text."""
    blank: str = "–"
    """What stands for a missing value."""
    grouped: bool = True
    """Whether thousands are set off. Years want false."""
    names: Mapping[Any, str] | None = None
    """The name to print for each value."""
    shown: bool = True
    """False leaves it out."""


@dataclass(frozen=True)
class Cells:
    columns: list[Column]
    classes: list[str]  # of each column, for the style sheet
    rows: list[tuple[bool, tuple[str, ...]]]  # whether emphasised, and the texts
    type_size: float = 1.0  # as a share of the usual size


def format_cells(rows: Any, columns: Sequence[Column], emphasis: str | None = None) -> Cells:
    """`rows` is a frame or a list of records. `emphasis` names what is true in rows to stress."""
    records = pd.DataFrame(rows).to_dict("records")
    shown, texts = [], []
    for column in columns:
        values = [_value(record, column) for record in records]
        if column.shown and not all(map(_is_blank, values)):
            shown.append(column)
            texts.append([_text(value, column) for value in values])
    if not shown:
        return Cells([], [], [])

    stressed = [emphasis is not None and _is_true(record[emphasis]) for record in records]
    words = [_longest_word([c.heading, *cells]) for c, cells in zip(shown, texts, strict=True)]
    # CSS can wrap a table that is too wide, but has no way to make its type smaller.
    narrowest = sum(min(word, LONGEST_WORD) + PADDING_CHARACTERS for word in words)
    return Cells(
        columns=shown,
        classes=[_classes(column, word) for column, word in zip(shown, words, strict=True)],
        rows=list(zip(stressed, zip(*texts, strict=True), strict=True)),
        type_size=round(min(PAGE_CHARACTERS / narrowest, 1), 2),
    )


def _value(record: dict[Any, Any], column: Column) -> Any:
    value = column.source(record).strip() if callable(column.source) else record[column.source]
    return value if column.names is None else column.names[value]


def _is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def _is_true(flag: Any) -> bool:
    return not _is_blank(flag) and bool(flag)


def _text(value: Any, column: Column) -> str:
    if _is_blank(value):
        return column.blank
    if isinstance(value, str):
        return value
    if column.digits is not None:
        return format_number(value, column.digits, column.grouped)
    if isinstance(value, bool | np.bool_):
        return "Yes" if value else "No"
    # pandas turns whole numbers into floats when one of them is missing.
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _longest_word(texts: Sequence[str]) -> int:
    return max(map(len, " ".join(texts).split()), default=0)


def _classes(column: Column, longest_word: int) -> str:
    classes = []
    if column.digits is None:
        classes.append("text")
    if longest_word > LONGEST_WORD:
        classes.append("long")
    return " ".join(classes)
