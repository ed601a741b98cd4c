"""Logistic regression DIF, fitted to tables of counts for many items at once.

The log odds of each category against the one below it are linear in the matching score, the
group and their product. For a 0/1 item that is ordinary logistic regression. Each booklet (a set
of matching items) has its own intercepts and score slope; the group terms are common to all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from equate_lib.arrays import Array, Integers, Mask, ratio

MOST_STEPS = 100
TOLERANCE = 1e-7  # in log-likelihood
# Keeps the information invertible for empty categories and separated data.
RIDGE = 1e-10


@dataclass(frozen=True)
class Counts:
    """Counts with a row for each booklet of each item. A cell is a group and matching score."""

    counts: Array  # (row, category, cell)
    item: Integers  # (row,)
    items: int

    def by_item(self, values: Array) -> Array:
        """Sums over each item's rows."""
        sums = np.zeros((self.items, *values.shape[1:]))
        np.add.at(sums, self.item, values)
        return sums

    def only(self, rows: Mask) -> "Counts":
        return self if rows.all() else Counts(self.counts[rows], self.item[rows], self.items)


def logistic_dif(reference: Array, focal: Array, booklets: Mask) -> dict[str, Array]:
    """Likelihood-ratio tests and the change in Nagelkerke's R², each of shape (item,).

    Counts have shape (item, category, booklet, score); `booklets`, shape (item, booklet), says
    which to use. Under separation the likelihood has a limit, and the tests use it. Results are
    NaN for an item that does not vary or whose fit does not converge.
    """
    item, booklet = np.nonzero(booklets)
    counts = np.concatenate([reference[item, :, booklet], focal[item, :, booklet]], axis=2)
    tables = Counts(counts, item, len(reference))
    score = np.tile(np.linspace(-1, 1, reference.shape[-1]), 2)
    is_focal = np.repeat([0.0, 1.0], reference.shape[-1])
    predictors = np.stack([score, is_focal, score * is_focal])

    margins = counts.sum(axis=2)
    shares = margins / margins.sum(axis=1, keepdims=True)
    null = tables.by_item(xlogy(margins, shares).sum(axis=1))
    # An intercept for every category, then the slopes. Each model starts from the one before.
    coefficients = np.log(shares.clip(1e-30))
    logliks = []
    for terms in (1, 2, 3):
        start = np.column_stack([coefficients, np.zeros(len(counts))])
        coefficients, loglik = _fit(tables, predictors[:terms], start)
        logliks.append(np.where(null < 0, loglik, np.nan))
    matched, uniform, full = np.maximum.accumulate(logliks)

    students = tables.by_item(margins.sum(axis=1))
    at_null, at_matched, at_full = (np.exp(ratio(-2 * x, students)) for x in (null, matched, full))
    return {
        "logistic_chi2": 2 * (full - matched),
        "logistic_p": chdtrc(2, 2 * (full - matched)),
        "logistic_r2_change": ratio(at_matched - at_full, at_null - 1),
        "logistic_uniform_chi2": 2 * (uniform - matched),
        "logistic_nonuniform_chi2": 2 * (full - uniform),
    }


def _fit(tables: Counts, predictors: Array, start: Array) -> tuple[Array, Array]:
    """Coefficients by row and log-likelihoods by item, by Newton's method with step halving."""
    coefficients, step = start.copy(), np.zeros_like(start)
    best = np.full(tables.items, -np.inf)
    active = np.ones(tables.items, bool)
    for _ in range(MOST_STEPS):
        rows = active[tables.item]
        part, trial = tables.only(rows), coefficients[rows] + step[rows]
        probabilities, loglik = _evaluate(part, predictors, trial)
        improved = active & (loglik > best - TOLERANCE)
        best[improved] = loglik[improved]
        newton, gain = _newton_step(part, predictors, probabilities)
        accept = improved[part.item, None]
        coefficients[rows] = np.where(accept, trial, coefficients[rows])
        step[rows] = np.where(accept, newton, step[rows] / 2)
        active &= ~(improved & (gain < TOLERANCE))
        if not active.any():
            break
    return coefficients, np.where(active, np.nan, best)


def _evaluate(tables: Counts, predictors: Array, coefficients: Array) -> tuple[Array, Array]:
    """Probabilities, shape (row, category, cell), and each item's log-likelihood."""
    categories = tables.counts.shape[1]
    linear = coefficients[:, categories:] @ predictors
    logits = coefficients[:, :categories, None] + np.arange(categories)[:, None] * linear[:, None]
    logits -= logits.max(axis=1, keepdims=True)
    odds = np.exp(logits)
    total = odds.sum(axis=1, keepdims=True)
    loglik = np.einsum("rkc,rkc->r", tables.counts, logits - np.log(total))
    return odds / total, tables.by_item(loglik)


def _derivatives(counts: Array, predictors: Array, probabilities: Array) -> tuple[Array, Array]:
    """Each row's gradient and information in its intercepts and slopes."""
    points = np.arange(counts.shape[1], dtype=float)
    expected = counts.sum(axis=1, keepdims=True) * probabilities
    residuals = counts - expected
    gradient = np.hstack([residuals.sum(axis=2), points @ residuals @ predictors.T])

    deviations = expected * (points[:, None] - (points @ probabilities)[:, None])
    intercepts = expected.sum(axis=2)[..., None] * np.eye(len(points)) - expected @ probabilities.mT
    mixed = deviations @ predictors.T
    slopes = ((points @ deviations)[:, None] * predictors) @ predictors.T
    information = np.block([[intercepts, mixed], [mixed.mT, slopes]])
    ridge = RIDGE * counts.sum(axis=(1, 2))[:, None, None] * np.eye(gradient.shape[1])
    return gradient, information + ridge


def _newton_step(tables: Counts, predictors: Array, probabilities: Array) -> tuple[Array, Array]:
    """The step for each row, and the gain in log-likelihood that it promises each item.

    Each row's own coefficients are eliminated first, so cost is linear in the number of booklets.
    """
    gradient, information = _derivatives(tables.counts, predictors, probabilities)
    own = tables.counts.shape[1] + 1
    system = np.concatenate([information, gradient[..., None]], axis=2)
    solved = np.linalg.solve(system[:, :own, :own], system[:, :own, own:])
    reduced = system[:, own:, own:] - system[:, own:, :own] @ solved
    reduced = tables.by_item(reduced)[tables.item]
    common = np.linalg.solve(reduced[..., :-1], reduced[..., -1:])
    step = np.hstack([solved[..., -1:] - solved[..., :-1] @ common, common])[..., 0]
    return step, tables.by_item((gradient * step).sum(axis=1)) / 2
