"""Orlando and Thissen's S-X2: observed against expected responses at each summed score."""

import numpy as np

from equate_lib.arrays import Array
from equate_lib.models.items import ItemSet, fit_scores
from equate_lib.responses import MISSING, Responses
from equate_lib.scales import Quadrature
from equate_lib.scoring.summed import rest_distributions

SMALLEST_EXPECTED = 1.0


def s_x2(responses: Responses, items: ItemSet, grid: Quadrature, estimated: Array) -> Array:
    """(2, item): the statistic and its degrees of freedom, net of `estimated` parameters.

    S-X2 = sum (O - E)^2 / E, over the item's categories at each total score.
    Students who saw the same items form a table of their own, and the tables add up.
    """
    totals = np.zeros((2, len(items)))
    curves, steps = items.probabilities(grid.nodes), np.rint(fit_scores(items)).astype(int)
    for persons in responses.by_pattern(min(200, len(responses) // 2 + 1))[0]:
        rows = np.flatnonzero(responses.categories[persons[0]] != MISSING)
        if len(rows) < 3:
            continue
        given = responses.take(persons).categories.T[rows]
        total = np.zeros(len(persons), int)
        for row, column in zip(rows, given, strict=True):
            total += steps[row].take(column)
        top = steps[rows].max(axis=1).sum()
        for row, column, rest in zip(
            rows, given, rest_distributions(curves[rows], steps[rows]), strict=True
        ):
            categories = items.items[row].categories
            observed = np.bincount(
                total * categories + column, minlength=(top + 1) * categories
            ).reshape(-1, categories)
            joint = np.zeros(observed.shape)
            for k in range(categories):
                joint[steps[row, k] : steps[row, k] + len(rest), k] = rest @ (
                    curves[row, :, k] * grid.weights
                )
            # A score at which only one response is possible tests nothing.
            tested = (observed.sum(axis=1) > 0) & (np.count_nonzero(joint, axis=1) > 1)
            observed, joint = observed[tested], joint[tested]
            expected = joint * (observed.sum(axis=1) / joint.sum(axis=1))[:, None]
            totals[:, row] += (_by_merged_scores if categories == 2 else _by_merged_categories)(
                observed, expected
            )
    totals[1] -= estimated
    return np.where(totals[1] > 0, totals, np.nan)


def _by_merged_scores(observed: Array, expected: Array) -> tuple[float, int]:
    """Join neighbouring score groups until both expected counts are large enough."""
    starts = _runs(expected.tolist())
    if not starts:
        return 0.0, 0
    observed, expected = np.add.reduceat(observed, starts), np.add.reduceat(expected, starts)
    return float((np.square(observed - expected) / expected).sum()), len(starts)


def _by_merged_categories(observed: Array, expected: Array) -> tuple[float, int]:
    """For polytomous items: join neighbouring categories at each score."""
    roomy = expected.min(axis=1) >= SMALLEST_EXPECTED
    statistic = float((np.square(observed - expected)[roomy] / expected[roomy]).sum())
    freedom = int(roomy.sum()) * (expected.shape[1] - 1)
    for seen, due in zip(observed[~roomy], expected[~roomy], strict=True):
        if len(starts := _runs(due[:, None].tolist())) > 1:
            seen, due = np.add.reduceat(seen, starts), np.add.reduceat(due, starts)
            statistic = statistic + (np.square(seen - due) / due).sum()
            freedom = freedom + len(starts) - 1
    return statistic, freedom


def _runs(rows: list[list[float]]) -> list[int]:
    """Where each run of rows starts whose sums are all large enough. Leftovers join the last."""
    starts, start, sums = [], 0, None
    for number, row in enumerate(rows):
        sums = row if sums is None else [a + b for a, b in zip(sums, row, strict=True)]
        if min(sums) >= SMALLEST_EXPECTED:
            starts.append(start)
            start, sums = number + 1, None
    return starts
