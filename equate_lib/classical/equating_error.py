"""The error that sampling one group of students leaves in a conversion.

Both functions give (score, column) loadings, whose squares add up to each score's variance.
`convert` takes that group's counts to the equivalents, with all else held as it is.
"""

from collections.abc import Callable

import numpy as np

from equate_lib.arrays import Array
from equate_lib.classical.frequencies import Frequencies
from equate_lib.errors import EstimationError

# Of a difference quotient, in standard errors.
STEP = 1e-5
# An error that left out more of the resamples than this would understate the doubt.
MOST_FAILED = 0.1


def delta_method(
    convert: Callable[[Array], Array], group: Frequencies, counts: Array, terms: Array
) -> Array:
    """For `counts` that matter only through the students' means m of the (cell, term) `terms`.

    With the terms centred as T and the shares as p, a change in m moves log p by T (T' P T)^-1 dm.
    Var(m) is T' P T / n or, with weights, the sum over students of w^2 T T' / (sum w)^2.
    """
    shares = counts.ravel() / counts.sum()
    centred = terms - shares @ terms
    if group.weighted:
        cell_variances = group.squared_weights.ravel() / group.weights.sum() ** 2
    else:
        cell_variances = shares / group.effective_n
    variances, axes = np.linalg.eigh((centred.T * cell_variances) @ centred)
    errors_of_means = axes * np.sqrt(variances.clip(0))
    information = (centred.T * shares) @ centred
    moves = centred @ np.linalg.pinv(information, 1e-13, hermitian=True) @ errors_of_means

    # A polynomial is vast in a tail where nobody is.
    factors = np.exp(np.clip(STEP * moves.T, -1, 1)).reshape(-1, *counts.shape)
    moved = np.column_stack([convert(counts * factor) for factor in factors])
    return (moved - convert(counts)[:, None]) / STEP


def bootstrap(
    convert: Callable[[Array], Array], group: Frequencies, resamples: int, rng: np.random.Generator
) -> Array | None:
    """From resampling the students. None if too many resamples cannot be equated."""
    replicates = []
    for _ in range(resamples):
        try:
            replicates.append(convert(group.resample(rng)))
        except EstimationError:
            continue
    if len(replicates) < max(2, (1 - MOST_FAILED) * resamples):
        return None
    deviations = np.array(replicates) - np.mean(replicates, axis=0)
    loadings: Array = deviations.T / np.sqrt(len(replicates) - 1)
    return loadings
