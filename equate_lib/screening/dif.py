"""Differential item functioning among students matched on their total score.

Students are counted once into tables by group, item score and stratum, and every statistic comes
from those. A stratum is a matching score within a booklet, a set of matching items seen.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtri

from equate_lib.arrays import Array, Integers, Mask, ratio
from equate_lib.responses import MISSING, Responses, SparseResponses
from equate_lib.screening.dif_logistic import logistic_dif

COLUMNS = (
    *("item", "focal", "n_reference", "n_focal"),
    *("mh_odds_ratio", "mh_delta", "se_delta", "mh_chi2", "p", "smd", "effect_size"),
    *("logistic_chi2", "logistic_p", "logistic_r2_change"),
    *("logistic_uniform_chi2", "logistic_nonuniform_chi2", "ets_class", "favours", "purified"),
)
DELTA_PER_LOGIT = 2.35
# A booklet is large when it has this many students and this share of them.
BOOKLET_STUDENTS = 50
BOOKLET_SHARE = 0.01
# Items are counted in batches of about this many cells, to bound memory.
BATCH_CELLS = 2_000_000

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class DifRules:
    """The thresholds of the ETS classes."""

    purify: bool = True  # match again without the C items
    min_focal: int = 100
    min_reference: int = 100
    alpha: float = 0.05
    delta_b: float = 1.0  # on |MH delta|, for 0/1 items
    delta_c: float = 1.5
    smd_b: float = 0.17  # on |SMD / SD|, for polytomous items
    smd_c: float = 0.25
    fewest: int = 0  # matched students in each group, under which there are no statistics


def dif_table(
    scores: Responses,
    maxima: Integers,
    matching: Mask,
    group: Integers,
    reference: int,
    focals: Sequence[int],
    rules: DifRules,
) -> pd.DataFrame:
    """DIF statistics and classes, with a row for each focal group and item.

    `matching`, shape (item,), marks the items of the matching score, to which the studied item is
    always added. `group` has a code for each person. Negative `mh_delta` and `smd` favour the
    reference group. Purification drops a focal group's C items from its matching score, unless
    that would leave none; `purified` marks the rows whose matching score changed.
    """
    if not len(focals) or not scores.items:
        return pd.DataFrame(columns=list(COLUMNS))

    def compare(kept: Mask, codes: Sequence[int]) -> dict[int, Columns]:
        batches = _count(scores, maxima, kept, group, [reference, *codes])
        return _compare(batches, len(maxima), codes, rules)

    results = compare(matching, focals)
    dropped: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for focal, columns in results.items():
        columns["purified"] = np.zeros(len(maxima), bool)
        flagged = matching & (columns["ets_class"] == "C")
        if rules.purify and 0 < flagged.sum() < matching.sum():
            dropped[tuple(np.flatnonzero(flagged))].append(focal)
    for items, codes in dropped.items():
        flagged = np.isin(np.arange(len(maxima)), items)
        for focal, columns in compare(matching & ~flagged, codes).items():
            results[focal] = columns | {"purified": ~flagged | (len(items) > 1)}

    return _table(scores.items, focals, results)


def dif_on_ability(
    scores: SparseResponses,
    maxima: Integers,
    strata: Integers,
    group: Integers,
    focals: Sequence[int],
    rules: DifRules,
) -> pd.DataFrame:
    """The same among students matched on their `strata` of ability, against group 0.

    It is not purified, since a student meets few of the items that another's ability rests on.
    """
    width, groups = int(strata.max()) + 1, max(focals) + 1
    cell = np.where(group < 0, groups, group).astype(np.intp) * width + strata
    cells = (groups + 1) * width

    def tally(item: int, categories: int) -> Integers:
        persons, column = scores.columns[item]
        index = column.astype(np.intp) * cells + cell[persons]
        counts = np.bincount(index, minlength=categories * cells)
        return counts.reshape(categories, -1, 1, width).swapaxes(0, 1)[[0, *focals]]

    results = _compare(_batches(tally, maxima, cells), len(maxima), focals, rules)
    unpurified = {"purified": np.zeros(len(maxima), bool)}
    return _table(scores.items, focals, {x: results[x] | unpurified for x in focals})


def _table(
    items: tuple[str, ...], focals: Sequence[int], results: dict[int, Columns]
) -> pd.DataFrame:
    labels = {"item": items * len(focals), "focal": np.repeat(focals, len(items))}
    values = {name: np.concatenate([results[f][name] for f in focals]) for name in COLUMNS[2:]}
    return pd.DataFrame(labels | values)


def _compare(
    batches: Iterator[tuple[Integers, Array]], n_items: int, focals: Sequence[int], rules: DifRules
) -> dict[int, Columns]:
    """One pass: each focal group's columns against the reference group, shape (item,)."""
    results: dict[int, Columns] = {code: {} for code in focals}
    for items, counts in batches:
        for code, focal in zip(focals, counts[1:], strict=True):
            for name, values in _statistics(counts[0], focal, rules).items():
                results[code].setdefault(name, np.empty(n_items, values.dtype))[items] = values
    return results


def _large(sizes: Array | Integers) -> Mask:
    """Which booklets, along the last axis, have enough students to stand alone."""
    fewest = np.maximum(BOOKLET_STUDENTS, BOOKLET_SHARE * sizes.sum(axis=-1, keepdims=True))
    large: Mask = sizes >= fewest
    return large


def _strata(scores: Responses, matching: Mask) -> tuple[Integers, Integers]:
    """Each person's booklet, numbered from 0, and matching score.

    A set of items that few students share cannot fill strata of its own. Those students are
    pooled by how many matching items they lack, and nothing is imputed.
    """
    matched = scores.select([scores.items[item] for item in np.flatnonzero(matching)])
    total = matched.categories.sum(axis=1, dtype=np.int16)
    if matched.categories.min(initial=0) != MISSING:
        return np.zeros(len(scores), np.intp), total
    lacking = (matched.categories == MISSING).sum(axis=1, dtype=np.int16)
    pattern = matched.patterns()
    large = _large(np.bincount(pattern))
    booklet = np.where(large[pattern], pattern, lacking.astype(np.intp) + len(large))
    return np.cumsum(np.bincount(booklet) > 0)[booklet] - 1, total - MISSING * lacking


def _count(
    scores: Responses, maxima: Integers, matching: Mask, group: Integers, codes: Sequence[int]
) -> Iterator[tuple[Integers, Array]]:
    """Batches of items with one maximum, and counts by (group, item, category, booklet, score)."""
    booklet, total = _strata(scores, matching)
    slot = np.full(len(scores), len(codes))  # one more for the groups that are not compared
    for number, code in enumerate(codes):
        slot[group == code] = number
    booklets = int(booklet.max(initial=0)) + 1
    width = int(total.max(initial=0)) + int(maxima.max()) + 1
    cell = (slot * booklets + booklet) * width + total
    cells = (len(codes) + 1) * booklets * width

    def tally(item: int, categories: int) -> Integers:
        column, place = scores.categories[:, item], cell
        if column.min(initial=0) == MISSING:
            seen = np.flatnonzero(column != MISSING)
            column, place = column[seen], cell[seen]
        # An item outside the matching score moves a student up one stratum for each point.
        index = np.multiply(column, cells + int(not matching[item]), dtype=np.intp)
        index += place
        counts = np.bincount(index, minlength=categories * cells)
        return counts.reshape(categories, -1, booklets, width).swapaxes(0, 1)[:-1]

    return _batches(tally, maxima, cells)


def _batches(
    tally: Callable[[int, int], Integers], maxima: Integers, cells: int
) -> Iterator[tuple[Integers, Array]]:
    for maximum in np.unique(maxima):
        items, categories = np.flatnonzero(maxima == maximum), max(int(maximum), 1) + 1
        size = max(1, BATCH_CELLS // (categories * cells))
        for batch in np.split(items, range(size, len(items), size)):
            yield batch, np.stack([tally(item, categories) for item in batch], axis=1, dtype=float)


@dataclass(frozen=True)
class Strata:
    """The strata that hold both groups, for a batch of items laid end to end."""

    reference: Array  # counts, (category, stratum)
    focal: Array
    item: Integers  # (stratum,)
    items: int

    def sum(self, values: Array) -> Array:
        """Sums over each item's strata."""
        return np.bincount(self.item, values, self.items).astype(float)


def _statistics(reference: Array, focal: Array, rules: DifRules) -> Columns:
    """Every column for one focal group, from counts by (item, category, booklet, score)."""
    by_reference, by_focal = reference.sum(axis=1), focal.sum(axis=1)
    shared = (by_reference > 0) & (by_focal > 0)
    item, booklet, score = np.nonzero(shared)
    strata = Strata(
        reference[item, :, booklet, score].T, focal[item, :, booklet, score].T, item, len(focal)
    )
    n_reference, n_focal = (n.sum(axis=(1, 2)).astype(int) for n in (by_reference, by_focal))
    dichotomous = focal.shape[1] == 2

    excess, variance = mantel(strata)
    continuity = 0.5 if dichotomous else 0
    chi2 = ratio((np.abs(excess) - continuity).clip(0) ** 2, variance)
    p = chdtrc(1, chi2)
    smd = standardised_difference(strata)
    effect_size = ratio(smd, _pooled_sd(reference, focal))
    if dichotomous:
        log_odds, error = mantel_haenszel(strata)
        # Peto's one-step estimate stays finite, so it classes items whose odds ratio does not.
        finite = np.isfinite(log_odds)
        size = DELTA_PER_LOGIT * np.abs(np.where(finite, log_odds, ratio(excess, variance)))
        size_error = DELTA_PER_LOGIT * np.where(finite, error, ratio(1, np.sqrt(variance)))
        beyond_b = size - rules.delta_b > ndtri(1 - rules.alpha) * size_error
        moderate, large = size >= rules.delta_b, (size >= rules.delta_c) & beyond_b
    else:
        log_odds = error = np.full(len(focal), np.nan)
        moderate, large = np.abs(effect_size) > rules.smd_b, np.abs(effect_size) > rules.smd_c

    # Groups that took different booklets can be large and still have next to nobody to compare.
    compared = strata.sum(strata.focal.sum(axis=0))
    judged = (n_reference >= rules.min_reference) & (n_focal >= rules.min_focal)
    withheld = np.minimum(compared, strata.sum(strata.reference.sum(axis=0))) < rules.fewest
    judged &= (compared > rules.min_focal / 2) & ~withheld
    flagged = judged & (p < rules.alpha) & moderate

    # A small booklet would add more coefficients than information to the regression.
    sizes = (by_reference + by_focal).sum(axis=2) * shared.any(axis=2)
    booklets = (_large(sizes) | (sizes == sizes.max(axis=1, keepdims=True))) & (sizes > 0)
    statistics = {
        "mh_odds_ratio": np.exp(log_odds),
        "mh_delta": -DELTA_PER_LOGIT * log_odds,
        "se_delta": DELTA_PER_LOGIT * error,
        "mh_chi2": chi2,
        "p": p,
        "smd": smd,
        "effect_size": effect_size,
        **logistic_dif(reference, focal, booklets),
    }
    return {
        "n_reference": n_reference,
        "n_focal": n_focal,
        **{name: np.where(withheld, np.nan, values) for name, values in statistics.items()},
        "ets_class": np.select([flagged & large, flagged, judged], ["C", "B", "A"], "too few"),
        "favours": np.where(flagged, np.where(excess > 0, "focal", "reference"), ""),
    }


def _moments(counts: Array) -> tuple[Array, Array, Array]:
    """Students, mean item score and sum of squares about it, from counts by (category, ...)."""
    points = np.arange(len(counts))
    n = counts.sum(axis=0)
    mean = points @ counts / np.maximum(n, 1)
    return n, mean, (counts * (points[:, None] - mean) ** 2).sum(axis=0)


def mantel(strata: Strata) -> tuple[Array, Array]:
    """The focal group's points above expectation, and their hypergeometric variance."""
    n, mean, squares = _moments(strata.reference + strata.focal)
    n_focal, focal_mean, _ = _moments(strata.focal)
    variance = n_focal * (n - n_focal) * squares / (n * (n - 1))
    return strata.sum(n_focal * (focal_mean - mean)), strata.sum(variance)


def mantel_haenszel(strata: Strata) -> tuple[Array, Array]:
    """The log common odds ratio, reference over focal, and its Robins-Breslow-Greenland error.

    The ratio is sum (a d / n) / sum (b c / n) over strata, where a and b count the reference
    group's right and wrong answers and c and d the focal group's. Both are NaN when the ratio
    is zero, infinite or undefined.
    """
    (b, a), (d, c) = strata.reference, strata.focal
    n = a + b + c + d
    r, s, p = a * d / n, b * c / n, (a + d) / n
    sum_r, sum_s = (np.where(x > 0, x, np.nan) for x in (strata.sum(r), strata.sum(s)))
    share = r / sum_r[strata.item], s / sum_s[strata.item]
    variance = strata.sum(p * sum(share)) / sum_r + strata.sum((1 - p) * sum(share)) / sum_s
    return np.log(sum_r / sum_s), np.sqrt(variance / 2)


def standardised_difference(strata: Strata) -> Array:
    """Focal minus reference mean item score, with strata weighted as in the focal group."""
    n_focal, focal_mean, _ = _moments(strata.focal)
    gap = focal_mean - _moments(strata.reference)[1]
    return ratio(strata.sum(n_focal * gap), strata.sum(n_focal))


def _pooled_sd(reference: Array, focal: Array) -> Array:
    """The item's standard deviation within groups, among all who took it."""
    groups = [_moments(counts.sum(axis=(2, 3)).T) for counts in (reference, focal)]
    n, _, squares = np.sum(groups, axis=0)
    return np.sqrt(ratio(squares, np.maximum(n - 2, 0)))
