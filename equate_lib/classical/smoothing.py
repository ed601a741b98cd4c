"""Log-linear presmoothing of a table of total by anchor scores."""

import numpy as np
from scipy.special import logsumexp

from equate_lib.arrays import Array, Mask

MOST_STEPS = 200
MOST_HALVINGS = 60
# Gain in log-likelihood per student that a further Newton step may still promise.
TOLERANCE = 1e-15


def presmooth(table: Array, degree: int) -> Array | None:
    """Fitted frequencies, shape (total, anchor), or None if the fit does not converge.

    The fit keeps the first `degree` moments of each score and their covariance. Cells that an
    internal anchor makes impossible are not held at zero.
    """
    cells = _support(table)
    totals, anchors = np.nonzero(cells)
    of_total = _polynomials(table.sum(axis=1), degree)[totals]
    of_anchor = _polynomials(table.sum(axis=0), degree)[anchors]
    design = np.hstack([of_total, of_anchor, of_total[:, :1] * of_anchor[:, :1]])
    shares = _fit(design, table[cells] / table.sum())
    if shares is None:
        return None
    fitted = np.zeros(table.shape)
    fitted[cells] = shares * table.sum()
    return fitted


def _support(table: Array) -> Mask:
    """The cells to fit: all, unless the anchor is the whole test or all but one point of it.

    The likelihood then has no maximum, and rises as the other diagonals are emptied.
    """
    rest = np.subtract(*np.indices(table.shape))
    seen = rest[table > 0]
    cells: Mask = (np.ptp(seen) > 1) | np.isin(rest, np.unique(seen))
    return cells


def _polynomials(frequencies: Array, degree: int) -> Array:
    """Polynomials of degree 1 and up, orthonormal among these students, shape (score, degree).

    Powers of scores in the hundreds would be collinear to machine precision. The degree is held
    below the number of distinct scores, beyond which the data say nothing.
    """
    weights = frequencies / frequencies.sum()
    scores = np.arange(len(weights))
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
