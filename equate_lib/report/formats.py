"""How numbers and lists read. Templates have these as filters."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from numpy.typing import ArrayLike


def format_number(value: Any, digits: int, grouped: bool = True, blank: str = "–") -> str:
    """Fixed decimals, with a true minus sign that a rounded zero does not get."""
    if pd.isna(value):
        return blank
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    separator = "," if grouped else ""
    # A percent and the sum of its parts must not round apart by their last bits.
    return f"{round(float(value), 10):z{separator}.{digits}f}".replace("-", "−")


def plain(value: float) -> str:
    """A raw score or a limit, with only the decimals that it has."""
    return "–" if pd.isna(value) else f"{float(value):.10g}".replace("-", "−")


def signed(move: float) -> str:
    """A change in percentage points, with its sign."""
    sign = "+" if round(move, 1) > 0 else ""
    return sign + format_number(move, 1)


def p_value(p: float) -> str:
    """Three decimals, or <0.001; empty if it is missing."""
    return "<0.001" if not pd.isna(p) and p < 0.001 else format_number(p, 3, blank="")


def percent(share: float) -> str:
    """A share from 0 to 1 as a percentage, without the sign."""
    return plain(100 * share)


def counted(count: float, noun: str) -> str:
    """A count with its noun: no items, 1 item, 1,200 items."""
    if not count:
        return f"no {noun}s"
    return f"1 {noun}" if count == 1 else f"{count:,.0f} {noun}s"


def joined(words: Iterable[Any], most: int | None = 8, last: str = "and") -> Markup:
    """A list in prose: a, b and c. One longer than `most` ends in a count of the others."""
    texts = [Markup.escape(word).strip() for word in words]
    if most is not None and len(texts) > most:
        texts[most - 1 :] = [Markup("{} others").format(len(texts) - most + 1)]
    if len(texts) < 2:
        return Markup().join(texts)
    return Markup("{} {} {}").format(Markup(", ").join(texts[:-1]), last, texts[-1])


def named(keys: Iterable[str], names: Mapping[str, str]) -> list[str]:
    """The name of each key."""
    return [names[key] for key in keys]


def capitalised(text: str) -> str:
    """With a capital first letter. Names and abbreviations in the text stay as they are."""
    return text[:1].upper() + text[1:]


def raw_digits(raw_scores: ArrayLike) -> int:
    """The decimals that these raw scores need, at most 2."""
    raw = np.asarray(raw_scores, dtype=float)
    for digits in (0, 1):
        if np.allclose(raw, raw.round(digits), equal_nan=True):
            return digits
    return 2
