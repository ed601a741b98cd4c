"""A table's rows as the texts of its cells. CSS lays them out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.report.formats import format_number

# Lengths are in characters. They only steer CSS, which sets the widths.
PAGE = 118  # digits across the page
PADDING = 2
LONGEST_WORD = 14
LONGEST_NAME = 40
# Shares of the page. The first leaves room for letters that are wider than digits.
UNCROWDED = 0.8
NARROW = 0.6
# Equal columns spare the PDF renderer measuring every cell, which counts in a long table.
MANY_ROWS = 20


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
class PageFit:
    width: float  # as a share of the page's
    even: bool  # whether the columns are equally wide
    wraps: list[bool]  # for each column, whether its cells are long enough to be wrapped
    breaks: list[bool]  # and whether it has a word long enough to be broken
    type_size: float  # as a share of the usual size


@dataclass(frozen=True)
class Cells:
    columns: list[Column]
    rows: list[tuple[bool, tuple[str, ...]]]  # whether emphasised, and the texts
    fit: PageFit


def at_most(
    rows: Any, most: int, emphasis: str | None = None, forms: Sequence[str] = ()
) -> pd.DataFrame:
    """So many rows, in their order. Those of `forms` are kept first, and then the stressed ones."""
    frame = pd.DataFrame(rows)
    if len(frame) <= most:
        return frame
    priority = np.zeros(len(frame))
    if forms:
        priority += 2 * frame["form"].isin(forms).to_numpy()
    if emphasis:
        priority += list(map(_is_true, frame[emphasis]))
    return frame.iloc[np.sort(np.argsort(-priority, kind="stable")[:most])]


def format_cells(rows: Any, columns: Sequence[Column], emphasis: str | None = None) -> Cells | None:
    """`rows` is a frame or a list of records. `emphasis` names what is true in rows to stress."""
    records = pd.DataFrame(rows).to_dict("records")
    shown, texts = [], []
    for column in columns:
        values = [_value(record, column) for record in records]
        if column.shown and not all(map(_is_blank, values)):
            shown.append(column)
            texts.append([_text(value, column) for value in values])
    if not shown:
        return None

    stressed = [emphasis is not None and _is_true(record[emphasis]) for record in records]
    printed = list(zip(stressed, zip(*texts, strict=True), strict=True))
    return Cells(shown, printed, _fit([column.heading for column in shown], texts))


def _fit(headings: list[str], texts: list[list[str]]) -> PageFit:
    cell = np.array([max(map(len, cells)) for cells in texts])
    word = np.array(
        [_longest_word([*cells, name]) for cells, name in zip(texts, headings, strict=True)]
    )
    least = np.minimum(np.maximum(cell, word), LONGEST_WORD) + PADDING
    most = np.maximum(cell, [len(heading) for heading in headings]) + PADDING

    # Names stay on one line, beside sentences that wrap, unless the table is crowded.
    names_whole = np.where(cell > LONGEST_NAME, least, np.maximum(cell, word) + PADDING)
    longest_whole = LONGEST_NAME if names_whole.sum() <= UNCROWDED * PAGE else LONGEST_WORD
    # Columns spread far apart are hard to read across, so a small table stays narrower.
    width = NARROW if most.sum() < PAGE / 2 else 1.0
    share = width * PAGE / len(headings)
    return PageFit(
        width=width,
        even=bool(len(texts[0]) > MANY_ROWS and max(*cell, *word) + 2 * PADDING <= share),
        wraps=(cell > longest_whole).tolist(),
        breaks=(word > longest_whole).tolist(),
        # CSS can wrap a table that is too wide, but has no way to make its type smaller.
        type_size=round(min(PAGE / float(least.sum()), 1), 2),
    )


def _longest_word(texts: list[str]) -> int:
    return max(map(len, " ".join(texts).split()), default=0)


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
