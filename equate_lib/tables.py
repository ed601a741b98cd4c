"""Puts the result tables together from their parts."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

Tables = dict[str, pd.DataFrame]


def labelled(frame: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """The frame with these constant columns in front."""
    result = frame.copy()
    for place, (name, value) in enumerate(labels.items()):
        if name in result:
            del result[name]
        result.insert(place, name, value)
    return result


def stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    filled = [frame for frame in frames if len(frame)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()


def gathered(parts: Iterable[Tables]) -> Tables:
    """Tables of the same name, one below another."""
    each = list(parts)
    names = dict.fromkeys(name for tables in each for name in tables)
    return {name: stacked(tables[name] for tables in each if name in tables) for name in names}
