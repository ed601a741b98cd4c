"""Finds records that say nothing about the items, where what was left blank is already a 0.

A weak student who tried has a low score too. So a kind of record is marked only where there are
several times more of them than such students could explain, and sound data lose nobody.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.models.items import Item
from equate_lib.responses import MISSING, Responses

STOPPED = "Stopped in the first half of the test"
BELOW_GUESSING = "Scored far below what guessing gives"

# Records are marked where they are this many times as common as they should be, and chance would
# give so many with less than this probability.
EXCESS, SIGNIFICANCE = 4, 1e-4
# The rules compare students who saw the same items, and need at least this many of each.
FEWEST_STUDENTS, FEWEST_ITEMS = 50, 10
# A blind guess among five options. Fewer options only make a low score less likely.
CHANCE = 0.2
# Distractors can draw weak students below the rate that is seen, so only this share is relied on.
RELIED_ON = 0.75


def non_attempts(
    scores: Responses, items: Sequence[Item], has_options: Sequence[bool] | None = None
) -> dict[str, Mask]:
    """By rule, the students whom it marks.

    `scores` counts each item's points from 0, with the items in the order in which they were given.
    """
    guessable = np.array([item.model.has_guessing for item in items])
    if has_options is not None:
        guessable |= has_options
    marked = {rule: np.zeros(len(scores), bool) for rule in (STOPPED, BELOW_GUESSING)}
    for persons in _comparable(scores):
        alike = scores if len(persons) == len(scores) else scores.take(persons)
        seen = _usually_seen(alike)
        if seen.sum() < FEWEST_ITEMS:
            continue
        earned = (alike.categories.T > 0)[seen]
        marked[STOPPED][persons] = stopped = _stopped(earned)
        if guessable[seen].sum() >= FEWEST_ITEMS:
            marked[BELOW_GUESSING][persons] = _below_guessing(earned[guessable[seen]]) & ~stopped
    return marked


def _comparable(scores: Responses) -> list[Integers]:
    """Groups of students who saw the same items, or nearly.

    Those with missing responses of their own join the largest group if they saw a third of its
    items. Where no group is large, they are one.
    """
    groups, others = scores.by_pattern(FEWEST_STUDENTS)
    if len(others):
        groups.sort(key=len)
        largest = groups.pop() if groups else np.empty(0, int)
        usual = _usually_seen(scores.take(largest if len(largest) else others))
        seen = (scores.take(others).categories.T[usual] != MISSING).sum(axis=0)
        groups.append(np.union1d(largest, others[3 * seen >= usual.sum()]))
    return [group for group in groups if len(group) >= FEWEST_STUDENTS]


def _usually_seen(scores: Responses) -> Mask:
    """(item,): those that three in four of these students saw."""
    if scores.categories.min() != MISSING:
        return np.ones(len(scores.items), bool)
    usual: Mask = (scores.categories != MISSING).mean(axis=0) >= 0.75
    return usual


def _stopped(earned: Mask) -> Mask:
    """(person,): those whose points all come so early that the rest was not attempted.

    `earned` is (item, person). Among students who tried and earned points on r items, the chance
    that all r are among the first L is g_r(first L) / g_r(all), as under the Rasch model, where
    g_r sums the products of every r of the items' odds.
    """
    half, totals = len(earned) // 2, _totals(earned)
    marked = np.zeros(len(totals), bool)
    suspects = np.flatnonzero((totals > 0) & ~earned[half:].any(axis=0))
    if not len(suspects):
        return marked
    last_point = half - earned[:half, suspects][::-1].argmax(axis=0)

    # An item that is easy for weak students is no sign of stopping, wherever it stands.
    weak = _lowest(totals, from_total=1, wanted=len(totals) // 4)
    successes = earned[:, weak].sum(axis=1) + 0.5
    odds = successes / (len(weak) + 1 - successes)
    log_sums = _log_symmetric_sums(odds, int(totals[suspects].max()))
    students = np.bincount(totals)
    for total in np.unique(totals[suspects]):
        own = totals[suspects] == total
        observed = np.bincount(last_point[own], minlength=half + 1).cumsum()
        expected = students[total] * np.exp(log_sums[: half + 1, total] - log_sums[-1, total])
        marked[suspects[own]] = last_point[own] <= _last_excess(observed, expected)
    return marked


def _below_guessing(right: Mask) -> Mask:
    """(person,): those with fewer right answers than a student who tried can well have.

    `right` is (item, person). Nobody who tries does worse than a guesser, so among those who score
    no more than a guesser's mean, a binomial bounds the share at each lower score.
    """
    count, totals = len(right), _totals(right)
    # What guessing gives here is read from the hardest items, among those who score about chance.
    near_chance = _lowest(totals, from_total=int(CHANCE * count), wanted=FEWEST_STUDENTS)
    if not len(near_chance):
        return np.zeros(len(totals), bool)
    hardest = np.argsort(np.count_nonzero(right, axis=1), kind="stable")[: count // 4]
    rate = RELIED_ON * min(CHANCE, right[np.ix_(hardest, near_chance)].mean())

    low_scores = np.arange(round(rate * count) + 1)
    observed = np.bincount(totals, minlength=count + 1).cumsum()[low_scores]
    by_guessing = special.bdtr(low_scores, count, rate)
    return totals <= _last_excess(observed, observed[-1] * by_guessing / by_guessing[-1])


def _last_excess(observed: Integers, expected: Array) -> int:
    """The last position at which a cumulative count is far more than expected; -1 if none is."""
    chance_of_so_many = special.pdtrc(np.maximum(observed - 1, 0), expected)
    excess = (observed > 0) & (observed >= EXCESS * expected) & (chance_of_so_many < SIGNIFICANCE)
    return int(np.flatnonzero(excess).max(initial=-1))


def _totals(earned: Mask) -> Integers:
    totals: Integers = earned.sum(axis=0, dtype=np.int16)
    return totals


def _lowest(totals: Integers, *, from_total: int, wanted: int) -> Integers:
    """The students at the lowest totals from `from_total` up that hold `wanted` between them."""
    enough = from_total + np.searchsorted(np.bincount(totals)[from_total:].cumsum(), wanted)
    return np.flatnonzero((totals >= from_total) & (totals <= enough))


def _log_symmetric_sums(odds: Array, most: int) -> Array:
    """(L, r): the log of the sum of the products of every r of the first L odds, both from 0."""
    log_sums = np.full((len(odds) + 1, most + 1), -np.inf)
    log_sums[:, 0] = 0
    for r in range(1, most + 1):
        log_sums[1:, r] = np.logaddexp.accumulate(np.log(odds) + log_sums[:-1, r - 1])
    return log_sums
