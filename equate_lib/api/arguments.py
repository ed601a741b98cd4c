"""Checks the arguments of the Python interface, and puts them in the library's terms."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from equate_lib.errors import InputError, Problems, listing
from equate_lib.models.base import MAX_CATEGORIES
from equate_lib.models.tables import PARAMETER_COLUMN
from equate_lib.responses import MISSING, Responses

if TYPE_CHECKING:
    from pydantic import BaseModel

Section = TypeVar("Section", bound="BaseModel")
_controller = cache(ThreadpoolController)


@contextmanager
def own_threads(cores: int | None) -> Iterator[int]:
    """How many threads to use, with BLAS held to one so that results do not depend on that."""
    with _controller().limit(limits=1, user_api="blas"):
        yield max(1, cores or min(os.cpu_count() or 1, 8))


def is_robust(conventions: str) -> bool:
    if conventions not in ("robust", "textbook"):
        raise InputError(f"conventions is robust or textbook, not '{conventions}'.")
    return conventions == "robust"


def validated(section: type[Section], values: Any, name: str) -> Section:
    """Held to the same rules as that section of a config."""
    try:
        return section.model_validate(values)
    except ValueError as error:
        faults = error.errors()  # type: ignore[attr-defined]
        raise InputError(
            *(f"{'.'.join([name, *map(str, x['loc'])])}: {x['msg']}." for x in faults)
        ) from None


def to_parameters(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """A parameter table. One with other columns than ours is read as a parameter file would be."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} must be a parameter table. read_parameters makes one of a file.")
    others = {header for header in frame if not PARAMETER_COLUMN.fullmatch(str(header))}
    if others - {"caution", "min_score"} == {"item", "model", "D"}:
        return frame
    # The readers are slow to import, and the tables that `calibrate` makes do not need them.
    from equate_lib.ingest.parameters import read_frame

    return read_frame(frame, name)


def to_responses(frame: pd.DataFrame, categories: Mapping[str, int] | None = None) -> Responses:
    """Whole numbers from 0, below an item's `categories` if known. NaN is not presented."""
    frame = pd.DataFrame(frame)
    items = tuple(map(str, frame.columns))
    if frame.empty:
        raise InputError(
            "The responses are empty. Give a row for each student and a column for each item."
        )
    if len(set(items)) < len(items):
        raise InputError(
            "The responses repeat the columns "
            f"{listing({x for x in items if items.count(x) > 1})}. Give each item once."
        )
    result, problems = np.empty((len(items), len(frame)), np.int8), Problems()
    for item, target, (_, column) in zip(items, result, frame.items(), strict=True):
        limit = (categories or {}).get(item, MAX_CATEGORIES)
        values = column.to_numpy()
        if values.dtype.kind in "iub" and values.min() >= 0 and values.max() < limit:
            target[:] = values
            continue
        rows = np.flatnonzero(~pd.isna(values))
        given = values[rows]
        if given.dtype.kind != "f":
            given = np.asarray(pd.to_numeric(given, errors="coerce"), float)
        good = (given >= 0) & (given < limit) & (given == np.floor(given))
        target[:] = MISSING
        target[rows[good]] = given[good]
        if len(bad := rows[~good]):
            problems.add(
                f"Column {item}, row {bad[0] + 1}: {column.iloc[bad[0]]} is not a "
                f"whole score from 0 to {limit - 1}. Recode it, with NaN for an item that was not "
                "presented, or drop the column if it is not an item."
            )
    problems.raise_any()
    return Responses(items, result.T)
