"""A sample's make-up on one variable, against the shares that the population is known to have."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from equate_lib.arrays import Array, Integers
from equate_lib.errors import InputError, listing

# Published shares are rounded, so their sum may miss the whole by this much of it.
ROUNDING = 0.02


@dataclass(frozen=True)
class Margin:
    """The students' groups on one variable, with each group's share of the population."""

    variable: str
    groups: tuple[str, ...]
    shares: Array  # (group,), summing to 1
    codes: Integers  # (person,): places in `groups`, or one past the last where none is recorded

    @classmethod
    def of(cls, variable: str, labels: ArrayLike, shares: Mapping[str, float]) -> "Margin":
        """`shares` are proportions or percents. Labels match in any letter case."""
        stated = np.array(list(shares.values()), float)
        whole = 100 if stated.sum() > 10 else 1
        if not ((stated > 0).all() and abs(stated.sum() / whole - 1) <= ROUNDING):
            raise InputError(
                f"The shares of {variable} are {listing(f'{x:g}' for x in stated)}. "
                "Give each group a share above 0, so that they add up to 1 or to 100."
            )
        places = {_key(group): place for place, group in enumerate(shares)}
        if len(places) < len(shares) or "" in places:
            raise InputError(
                f"The shares of {variable} have a blank or repeated group: {listing(shares)}. "
                "Name each group once."
            )
        places[""] = len(shares)
        codes, seen = pd.Series(np.asarray(labels, object)).factorize()
        if unknown := [label for label in seen if _key(label) not in places]:
            raise InputError(
                f"Students have {variable} {listing(unknown)}, for which no share is given. "
                f"Add it to the shares, which name {listing(shares)}."
            )
        # A missing label has code -1, and so takes the last place.
        lookup = np.array([*(places[_key(label)] for label in seen), len(shares)])
        return cls(variable, tuple(shares), stated / stated.sum(), lookup[codes])

    def sums(self, weights: Array) -> Array:
        """(group,): of the weights of the students whose group is recorded."""
        return np.bincount(self.codes, weights, len(self.groups) + 1)[:-1].astype(float)


def _key(label: object) -> str:
    # A column of whole numbers with a gap in it arrives as floats.
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return str(label).strip().casefold()


@dataclass(frozen=True)
class MakeUp:
    """In a large sample any gap is significant, so judge by its size as well."""

    sample_shares: Array  # (group,), among the students whose group is recorded
    largest_gap: float  # between a group's share of the sample and of the population
    chi_square: float
    df: int
    p: float


def compare_make_up(margin: Margin, weights: Array | None = None) -> MakeUp:
    """Pearson's test of fit, with Rao and Scott's first-order correction for weights.

    The weights must not have been raked to these shares. All is NaN if no group is recorded.
    """
    weights = np.ones(len(margin.codes)) if weights is None else weights
    sums, squares, df = margin.sums(weights), margin.sums(weights**2), len(margin.groups) - 1
    if not sums.any():
        return MakeUp(np.full(df + 1, np.nan), np.nan, np.nan, df, np.nan)
    observed, seen = sums / sums.sum(), sums > 0
    n = sums.sum() ** 2 / squares.sum()
    if seen.sum() > 1:
        # The n at which unweighted shares would vary as much as these do.
        spread = squares * (1 - observed) ** 2 + (squares.sum() - squares) * observed**2
        n = (seen.sum() - 1) * sums.sum() ** 2 / (spread[seen] / observed[seen]).sum()
    gaps = observed - margin.shares
    chi_square = float(n * (gaps**2 / margin.shares).sum())
    p = float(chdtrc(df, chi_square)) if df else np.nan
    return MakeUp(observed, float(np.abs(gaps).max()), chi_square, df, p)
