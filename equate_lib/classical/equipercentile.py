"""Equipercentile equating by percentile ranks.

A score k stands for the interval from k - 0.5 to k + 0.5, with its students spread evenly.
"""

import numpy as np

from equate_lib.arrays import Array


def equipercentile(new: Array, base: Array) -> Array:
    """The base score with the percentile rank of each new score 0, 1, ..., shape (new score,).

    Both arguments are frequencies or probabilities by score, from 0.
    """
    return equivalents(np.arange(len(new), dtype=float), new, base)


def equivalents(scores: Array, new: Array, base: Array) -> Array:
    """The base scores with the percentile ranks of `scores`, which need not be whole.

    Results lie between -0.5 and half a point above the base maximum. Where base scores that
    nobody has leave a range of answers, the result is its middle; ranks of exactly 0 and 100
    go to the ends of the scale.
    """
    new, base = new / new.sum(), base / base.sum()
    below = _share_below(scores, new)
    # 1 - 1e-30 rounds to 1, so the upper half is counted from the top down.
    above = _share_below(len(new) - 1 - scores, new[::-1])
    from_top = len(base) - 1 - _score_at(above, base[::-1])
    return np.where(below <= above, _score_at(below, base), from_top)


def _edges(probabilities: Array) -> Array:
    """The share of students below -0.5, 0.5, ..., the maximum + 0.5."""
    return np.concatenate([[0.0], np.cumsum(probabilities)])


def _share_below(scores: Array, probabilities: Array) -> Array:
    edges = _edges(probabilities)
    return np.interp(scores, np.arange(len(edges)) - 0.5, edges)


def _score_at(shares: Array, probabilities: Array) -> Array:
    """The mean of the lowest and the highest score with each share of students below it."""
    edges = _edges(probabilities)
    # Rounding must not decide at which end of a run of empty scores a tied share falls.
    first = np.searchsorted(edges, shares * (1 - 1e-12), side="left")
    after = np.searchsorted(edges, shares * (1 + 1e-12), side="right")
    tied = after > first
    score = np.minimum(first, len(probabilities)) - 1
    within = (shares - edges[score]) / np.where(tied, 1, probabilities[score].clip(5e-324))
    position = np.where(tied, (first + after - 1) / 2, score + within.clip(0, 1))
    return np.where(shares > 0, position, 0) - 0.5
