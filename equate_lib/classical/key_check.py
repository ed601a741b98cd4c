"""Distractor analysis, and the check that the keyed option is the one able students choose."""

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers, ratio
from equate_lib.design import Code

# A correlation must be this many standard errors from zero, and this large, to be believed.
CLEAR_Z, CLEAR_R = 2.5, 0.05


def answer_statistics(
    answers: Integers, points: Integers, raw: Array, weight: float
) -> pd.DataFrame:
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
    return pd.DataFrame(
        {
            "n": n,
            "share": share,
            "r": ratio(ratio(rest, total) - share * rest_mean, spread.round(12)),
        }
    )


def is_clear(r: Array | float, n: int) -> bool:
    """Whether a correlation among `n` students is positive enough to doubt a key by."""
    return bool(r > max(CLEAR_R, CLEAR_Z / np.sqrt(max(n, 1))))
