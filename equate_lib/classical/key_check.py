"""Distractor analysis, and the check that the keyed option is the one able students choose."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from equate_lib.arrays import Array, Integers, ratio
from equate_lib.design import Code

# A correlation must be this many standard errors from zero, and this large, to be believed.
CLEAR_Z, CLEAR_R = 2.5, 0.05
# The chance that a sound pool has any of its keys doubted.
FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class AnswerStatistics:
    n: Integers
    share: Array
    r: Array


def answer_statistics(
    answers: Integers, points: Integers, raw: Array, weight: float
) -> AnswerStatistics:
    """For each answer of one item, then each Code from -5 up to -2: `share` and `r`.

    `r` correlates giving that answer with the raw score on the other items. `points` is the
    item's table from answers to scores, and its length counts the answers and the five codes.
    """
    index = answers.astype(np.intp) % len(points)
    n, sums = np.bincount(index, minlength=len(points)), np.bincount(index, raw, len(points))
    squares = raw @ (raw * (answers != Code.NOT_PRESENTED))
    n, sums, own = n[:-1], sums[:-1], weight * points[:-1]
    total, rest = n.sum(), sums - n * own
    rest_mean = ratio(rest.sum(), total)
    rest_variance = ratio(squares - 2 * own @ sums + n @ own**2, total) - rest_mean**2
    share = ratio(n, total)
    spread = np.sqrt((share * (1 - share) * rest_variance).clip(0))
    return AnswerStatistics(
        n, share, ratio(ratio(rest, total) - share * rest_mean, spread.round(12))
    )


def clear_z(items: int) -> float:
    """For a pool, where the usual limit would be passed by chance among so many distractors."""
    return max(CLEAR_Z, -float(special.ndtri(FALSE_ALARMS / (3 * items))))


def is_clear(r: Array | float, n: int, z: float = CLEAR_Z) -> bool:
    """Whether a correlation among `n` students is positive enough to doubt a key by."""
    return bool(r > max(CLEAR_R, z / np.sqrt(max(n, 1))))
