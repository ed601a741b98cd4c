"""Sampling weights that give a sample the population's shares on several variables at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array
from equate_lib.calibration.make_up import Margin
from equate_lib.errors import InputError, listing

MOST_ROUNDS = 200
# The gap between a weighted share and the population's at which they count as equal.
TOLERANCE = 1e-7


@dataclass(frozen=True)
class Raking:
    weights: Array  # (person,), with mean 1 among the students who have any weight
    # False where the shares contradict each other in this sample, or the limits are too tight.
    converged: bool
    rounds: int
    gaps: Mapping[str, float]  # by variable, the largest that is left between two shares
    trimmed: int  # how many students are held at a limit

    @property
    def effective_n(self) -> float:
        """Kish's (sum w)^2 / sum w^2."""
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())


def rake(
    margins: Sequence[Margin],
    start: Array | None = None,
    limits: tuple[float, float] = (0.0, np.inf),
) -> Raking:
    """Iterative proportional fitting: scale each group to its share, variable after variable.

    `limits` hold each weight, as a multiple of the mean. A student who starts at 0 stays there,
    and one with no group on a variable is not moved by that variable.
    """
    weights = np.ones(len(margins[0].codes)) if start is None else np.array(start, float)
    _require_rakeable(margins, weights, limits)
    counted = weights > 0
    rounds, converged = 0, False
    while not converged and rounds < MOST_ROUNDS:
        for margin in margins:
            sums = margin.sums(weights)
            weights *= np.append(margin.shares * sums.sum() / sums, 1)[margin.codes]
        weights[counted] = _trimmed(weights[counted], limits)
        gaps = {margin.variable: _gap(margin, weights) for margin in margins}
        rounds, converged = rounds + 1, max(gaps.values()) < TOLERANCE
    at_limit = np.isclose(weights[counted, None], limits, rtol=1e-5, atol=0).any(axis=1)
    return Raking(weights, converged, rounds, gaps, int(at_limit.sum()))


def _gap(margin: Margin, weights: Array) -> float:
    sums = margin.sums(weights)
    return float(np.abs(sums / sums.sum() - margin.shares).max())


def _trimmed(weights: Array, limits: tuple[float, float]) -> Array:
    """Within the limits, with what is cut off shared among the others to keep a mean of 1."""
    for _ in range(MOST_ROUNDS):
        weights = np.clip(weights / weights.mean(), *limits)
        if abs(weights.mean() - 1) < TOLERANCE:
            break
    return weights


def _require_rakeable(
    margins: Sequence[Margin], weights: Array, limits: tuple[float, float]
) -> None:
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("A starting weight is missing or negative. Give each student one.")
    if not 0 <= limits[0] < 1 < limits[1]:
        raise InputError(
            f"Weights cannot average 1 within limits of {limits[0]:g} and {limits[1]:g}. "
            "Give a lower limit from 0 to under 1, and an upper one above 1."
        )
    for margin in margins:
        sums = dict(zip(margin.groups, margin.sums(weights), strict=True))
        if empty := [group for group, total in sums.items() if total == 0]:
            raise InputError(
                f"No student in the sample has {margin.variable} {listing(empty)}, so no weights "
                "can give that group its share. Merge it with another group."
            )
