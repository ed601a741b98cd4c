"""Log-linear presmoothing of the frequencies of one score, or of two such as total and anchor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, xlogy

from equate_lib.arrays import Array, Mask

# What the data choose among. Below degree 2 a fit would not keep the variance.
DEGREES = range(2, 9)
CROSS_DEGREES = range(1, 4)
MOST_STEPS = 200
MOST_HALVINGS = 60
# Gain in log-likelihood per student that a further Newton step may still promise.
TOLERANCE = 1e-15


@dataclass(frozen=True)
class Smoothed:
    """A table of frequencies as a log-linear model fits it."""

    counts: Array
    degree: int = 0  # how many moments of each score are kept; 0 for a table left as it is
    cross_degree: int = 0  # the highest power of either score in a product of the two


def presmooth(table: Array, degree: int) -> Array | None:
    """Fitted frequencies, shape (total, anchor), or None if the fit does not converge.

    The fit keeps the first `degree` moments of each score and their covariance. Cells that an
    internal anchor makes impossible are not held at zero.
    """
    fit = smooth(table, [np.arange(size, dtype=float) for size in table.shape], degree)
    return None if fit is None else fit.counts


def smooth(
    table: Array, scales: Sequence[Array], degree: int, cross_degree: int = 1
) -> Smoothed | None:
    """The fit to a table of one score or two, or None if it does not converge.

    `scales` holds the scores along each axis.
    """
    cells = _support(table) if table.ndim == 2 else np.ones(len(table), bool)
    design = terms(table, scales, degree, cross_degree)[cells.ravel()]
    shares = _fit(design, table[cells] / table.sum())
    if shares is None:
        return None
    fitted = np.zeros(table.shape)
    fitted[cells] = shares * table.sum()
    return Smoothed(fitted, degree, cross_degree if table.ndim == 2 else 0)


def best_smoothing(table: Array, scales: Sequence[Array]) -> Smoothed:
    """The fit with the least AIC, which in a large sample may be the table as it is.

    `table` sums to the effective number of students. With two scores, the degree is the higher
    of those that the margins choose, and the AIC then chooses the products of the two.
    """
    if table.ndim == 1:
        fits = [smooth(table, scales, degree) for degree in DEGREES]
    else:
        degrees = [
            best_smoothing(table.sum(axis=1 - axis), [scales[axis]]).degree for axis in (0, 1)
        ]
        # A margin of a few scores is its own best fit, and a polynomial can follow it exactly.
        degree = max(chosen or size - 1 for chosen, size in zip(degrees, table.shape, strict=True))
        if degree > DEGREES[-1]:
            return Smoothed(table)
        fits = [smooth(table, scales, degree, cross) for cross in CROSS_DEGREES if cross <= degree]
    return min([*filter(None, fits), Smoothed(table)], key=lambda fit: _aic(table, fit))


def _aic(table: Array, fit: Smoothed) -> float:
    """-2 log L + 2 k n / (n - k - 1): Akaike's criterion, corrected for small samples."""
    n = table.sum()
    k = table.ndim * fit.degree + fit.cross_degree**2 if fit.degree else table.size - 1
    if n <= k + 1:
        return np.inf
    return float(-2 * xlogy(table, fit.counts / n).sum() + 2 * k * n / (n - k - 1))


def terms(table: Array, scales: Sequence[Array], degree: int, cross_degree: int) -> Array:
    """(cell, term): polynomials in each score and, with two scores, products of those."""
    if table.ndim == 1:
        return _polynomials(table, scales[0], degree)
    rows, columns = np.indices(table.shape).reshape(2, -1)
    first = _polynomials(table.sum(axis=1), scales[0], degree)[rows]
    second = _polynomials(table.sum(axis=0), scales[1], degree)[columns]
    products = first[:, :cross_degree, None] * second[:, None, :cross_degree]
    return np.hstack([first, second, products.reshape(table.size, -1)])


def _support(table: Array) -> Mask:
    """The cells to fit: all, unless the anchor is the whole test or all but one point of it.

    The likelihood then has no maximum, and rises as the other diagonals are emptied.
    """
    rest = np.subtract(*np.indices(table.shape))
    seen = rest[table > 0]
    cells: Mask = (np.ptp(seen) > 1) | np.isin(rest, np.unique(seen))
    return cells


def _polynomials(frequencies: Array, scores: Array, degree: int) -> Array:
    """Polynomials of degree 1 and up, orthonormal among these students, shape (score, degree).

    Powers of scores in the hundreds would be collinear to machine precision. The degree is held
    below the number of distinct scores, beyond which the data say nothing.
    """
    weights = frequencies / frequencies.sum()
    scores = scores - scores[0]
    basis = np.ones((len(weights), 1))
    for _ in range(min(degree, int(np.count_nonzero(weights)) - 1)):
        column = scores * basis[:, -1]
        column -= basis @ (weights * column @ basis)
        basis = np.column_stack([basis, column / np.sqrt(weights @ column**2)])
    return basis[:, 1:]


def _fit(design: Array, observed: Array) -> Array | None:
    """Multinomial probabilities, log-linear in `design`, by Newton's method with step halving."""
    log_shares: Array = np.full(len(observed), -np.log(len(observed)))
    for _ in range(MOST_STEPS):
        shares = np.exp(log_shares)
        centred = design - shares @ design
        gradient = observed @ centred
        information = (centred.T * shares) @ centred
        step = np.linalg.lstsq(information, gradient, rcond=1e-15)[0]
        if abs(gradient @ step) < TOLERANCE:
            return shares if np.allclose(gradient, 0, atol=1e-5) else None
        change = centred @ step
        for _ in range(MOST_HALVINGS):
            trial = log_shares + change
            trial -= logsumexp(trial)
            if observed @ (trial - log_shares) > -1e-14:
                break
            change /= 2
        else:
            return None
        log_shares = trial
    return None
