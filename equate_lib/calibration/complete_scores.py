"""The derivatives of each student's log-likelihood at each node, for the missing information."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from equate_lib.arrays import Array, Integers
from equate_lib.calibration.sample import ResponseBlock
from equate_lib.models.items import ItemSet
from equate_lib.responses import MISSING

# Where more of a matrix than this is filled, BLAS squares it sooner than a sparse product does.
FILLED = 0.04


@dataclass(frozen=True)
class ScoreChange:
    """What one category of some items adds to a student's complete-data scores."""

    rows: Integers  # of the parameters whose scores it changes
    indicators: Integers  # for each of those, the indicator that says who gave that response
    by_node: Array  # (row, node)


@dataclass(frozen=True)
class CompleteScores:
    """The derivatives of a student's log-likelihood, were the student's theta known."""

    values: Integers  # the items' parameters, as positions among all values; the group's follow
    lowest: Array  # (parameter, node), for a student with category 0 on every item
    changes: list[ScoreChange]

    @classmethod
    def of(
        cls,
        block: ResponseBlock,
        items: ItemSet,
        rows: Integers,
        nodes: Array,
        population_scores: Array,
    ) -> "CompleteScores":
        # The indicator of each item's categories, and last of its being missing; 0 if it has none.
        indicator = np.zeros((len(items), items.layout.width + 1), int)
        numbers = np.arange(1, len(block.column_rows) + 1)
        indicator[block.column_rows, block.column_categories] = numbers
        values, lowest, changes = np.empty(0, int), [], []
        for alike in items.layout.blocks:
            shown = np.isin(alike.rows, rows)
            if not shown.any():
                continue
            dlog = alike.model.dlog_dparams(items.values[alike.index[shown]], nodes)
            # A constant has no covariance, and would only bring rounding error.
            dlog = dlog - dlog[:, len(nodes) // 2, None]
            indicators, at_zero = indicator[alike.rows[shown]], dlog[:, :, 0]
            for k in range(1, alike.categories):
                changes.append(
                    _score_change(len(values), indicators[:, k], dlog[:, :, k] - at_zero)
                )
            if (missing := indicators[:, MISSING]).any():
                undone = -at_zero * (missing > 0)[:, None, None]
                changes.append(_score_change(len(values), missing, undone))
            lowest.append(_by_parameter(at_zero))
            values = np.append(values, alike.index[shown])
        return cls(values, np.vstack([*lowest, population_scores]).astype(np.float32), changes)

    def series(self, indicators: Array, polynomials: Iterator[Array]) -> Iterator[Array]:
        """For each polynomial, the sum over students of the squared projections on it."""
        gave = [indicators[change.indicators] for change in self.changes]
        for polynomial in polynomials:
            projections = self.lowest @ polynomial
            for change, students in zip(self.changes, gave, strict=True):
                projections[change.rows] += (change.by_node @ polynomial) * students
            yield projections @ projections.T


@dataclass(frozen=True)
class SparseScores:
    """The same for a sparse block, where a response brings scores for its own item alone."""

    values: Integers
    # A line for each parameter of each response, and then for each of the group's.
    rows: Integers  # (line,): its parameter, among `values` and then the group's
    indicators: Integers  # (line,)
    by_node: Array  # (line, node)

    @classmethod
    def of(
        cls,
        block: ResponseBlock,
        items: ItemSet,
        rows: Integers,
        nodes: Array,
        population_scores: Array,
    ) -> "SparseScores":
        indicator = np.zeros((len(items), items.layout.width), int)
        numbers = np.arange(1, len(block.column_rows) + 1)
        indicator[block.column_rows, block.column_categories] = numbers
        values, lines = np.empty(0, int), []
        for alike in items.layout.blocks:
            if (shown := np.isin(alike.rows, rows)).any():
                dlog = alike.model.dlog_dparams(items.values[alike.index[shown]], nodes)
                dlog = dlog - dlog[:, len(nodes) // 2, None]
                lines += [
                    _score_change(len(values), indicator[alike.rows[shown], k], dlog[:, :, k])
                    for k in range(alike.categories)
                ]
                values = np.append(values, alike.index[shown])
        of_group = population_scores.T[None]
        lines.append(_score_change(len(values), np.zeros(1, int), of_group))
        return cls(
            values,
            np.concatenate([x.rows for x in lines]),
            np.concatenate([x.indicators for x in lines]),
            np.vstack([x.by_node for x in lines]),
        )

    def series(self, indicators: Any, polynomials: Iterator[Array]) -> Iterator[Array]:
        from scipy import sparse

        lines, persons = indicators.tocsr()[self.indicators].tocoo().coords
        shape = self.rows.max() + 1, indicators.shape[1]
        for polynomial in polynomials:
            cells = (self.by_node @ polynomial)[lines, persons]
            projections = sparse.coo_array((cells, (self.rows[lines], persons)), shape)
            if len(cells) > FILLED * shape[0] * shape[1]:
                yield (filled := projections.toarray()) @ filled.T
            else:
                yield (projections @ projections.T).toarray()


def _by_parameter(table: Array) -> Array:
    """From (item, node, parameter) to (parameter of any item, node)."""
    return table.transpose(0, 2, 1).reshape(-1, table.shape[1])


def _score_change(first_row: int, indicators: Integers, change: Array) -> ScoreChange:
    """From each item's indicator and its (item, node, parameter) change."""
    by_node = _by_parameter(change)
    # Most of these rows are zero in the divide-by-total models.
    live = np.flatnonzero(np.abs(by_node).max(axis=1) > 1e-9)
    of_rows = np.repeat(indicators, change.shape[2])
    return ScoreChange(first_row + live, of_rows[live], by_node[live].astype(np.float32))
