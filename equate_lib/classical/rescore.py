"""A rescore study: how this year's raters score the papers that earlier raters scored."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from equate_lib.arrays import Array, ratio


@dataclass(frozen=True)
class Rescore:
    """One item's papers. A statistic that they cannot give is NaN."""

    n: int
    exact: float = np.nan  # the share of papers with the same score
    adjacent: float = np.nan  # the share that differ, by no more than one step
    kappa: float = np.nan  # with quadratic weights
    original_mean: float = np.nan
    rescored_mean: float = np.nan
    shift: float = np.nan  # rescored minus original, in points: harsher raters make it negative
    se_shift: float = np.nan
    standardised_shift: float = np.nan  # in SDs of the original scores
    t: float = np.nan  # paired, on n - 1 degrees of freedom
    p: float = np.nan  # two-sided


def rescore_statistics(original: Array, rescored: Array, step: float = 1.0) -> Rescore:
    """From (paper,) scores, `step` apart on the rubric. A paper with a NaN is left out."""
    pairs = np.array([original, rescored], float)
    original, rescored = pairs[:, ~np.isnan(pairs).any(axis=0)]
    n = len(original)
    if n == 0:
        return Rescore(n)
    change = rescored - original
    shift, steps = float(change.mean()), np.round(np.abs(change) / step, 6)
    # The mean squared difference between scores paired at random.
    by_chance = original.var() + rescored.var() + shift**2
    se_shift = float(change.std(ddof=1) / np.sqrt(n)) if n > 1 else np.nan
    original_sd = original.std(ddof=1) if n > 1 else np.nan
    # Raters who lower every paper by one point have an infinite t, not an undefined one.
    with np.errstate(divide="ignore", invalid="ignore"):
        t = float(np.divide(shift, se_shift))
    return Rescore(
        n,
        exact=float(np.mean(steps == 0)),
        adjacent=float(np.mean((steps > 0) & (steps <= 1))),
        kappa=float(1 - ratio(np.mean(change**2), by_chance)),
        original_mean=float(original.mean()),
        rescored_mean=float(rescored.mean()),
        shift=shift,
        se_shift=se_shift,
        standardised_shift=float(ratio(shift, original_sd)),
        t=t,
        p=float(2 * stdtr(n - 1, -abs(t))),
    )
