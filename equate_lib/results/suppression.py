"""Hides counts of few students, and enough others that they cannot be found by subtraction."""

import numpy as np

from equate_lib.arrays import Integers, Mask


def hidden_cells(counts: Integers, fewest: int, *, ordered: bool = False) -> Mask:
    """In one row with a known total: none, or at least two that together hold `fewest`.

    Among `ordered` levels the companion is a neighbour, which keeps most cumulative shares usable.
    """
    hidden = counts < fewest
    while hidden.any() and not hidden.all() and (hidden.sum() < 2 or counts[hidden].sum() < fewest):
        beside = np.convolve(hidden, [1, 1, 1])[1:-1] > 0
        hidden[_smallest(counts, ~hidden & (beside | (not ordered)))] = True
    return hidden


def hidden_table(counts: Integers, fewest: int) -> Mask:
    """In a (group, level) table whose totals are known or are hidden by `hidden_cells`.

    What is hidden is a rectangle of at least two groups by two levels, with at least `fewest`
    students in each of its rows and columns, so that every cell in it could be more or less.
    """
    small = counts < fewest
    few_in_all = hidden_cells(counts.sum(axis=1), fewest)
    rows = small.any(axis=1) | few_in_all
    columns = small.any(axis=0) | hidden_cells(counts.sum(axis=0), fewest, ordered=True)
    while rows.any():
        inside = counts[np.ix_(rows, columns)]
        if not columns.all() and (columns.sum() < 2 or inside.sum(axis=1).min() < fewest):
            columns[_smallest(counts[rows].sum(axis=0), ~columns)] = True
        elif not rows.all() and (rows.sum() < 2 or inside.sum(axis=0).min() < fewest):
            rows[_smallest(counts.sum(axis=1), ~rows)] = True
        else:
            break
    return np.outer(rows, columns)


def hidden_cumulative(hidden: Mask) -> Mask:
    """(cut,): the share at or above a cut would part hidden levels that lie on both sides of it."""
    return np.logical_or.accumulate(hidden)[:-1] & np.logical_or.accumulate(hidden[::-1])[-2::-1]


def _smallest(counts: Integers, allowed: Mask) -> int:
    return int(np.flatnonzero(allowed)[counts[allowed].argmin()])
