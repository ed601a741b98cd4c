"""One group's responses as category indicators, so that sums over items are matrix products."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from equate_lib.arrays import Array, Integers
from equate_lib.models.items import Layout
from equate_lib.responses import MISSING, AnyResponses, Responses, SparseResponses

T = TypeVar("T")

# A chunk's indicators and posteriors stay in cache. Its size never depends on the number of
# threads, and chunks are summed in order, so every machine of one kind gives the same bits.
CHUNK = 2048
# Fewer students than this with the same items are pooled rather than given a block of their own.
SMALLEST_BLOCK = 200
# Where students saw a smaller share of the items, sparse products are quicker than dense ones.
SPARSE_BELOW = 0.15
# The sharpest posterior in a sparse block is looked for among this many of its students.
EXAMPLES = 500


@dataclass(frozen=True)
class Chunk:
    persons: Integers
    # (column, person), in an array or a sparse one; the first column is all ones.
    indicators: Any

    def as_numbers(self, dtype: DTypeLike) -> Any:
        """The indicators, ready for a matrix product."""
        stored = self.indicators
        if isinstance(stored, np.ndarray):
            return stored.astype(dtype)
        return type(stored)(
            (stored.data.astype(dtype), stored.indices, stored.indptr), stored.shape
        )


@dataclass(frozen=True)
class ResponseBlock:
    """Students who saw the same items, so that absent items cost nothing.

    Category 0 needs no column. An item that only some of them saw has one for MISSING.
    """

    rows: Integers  # the items seen, as rows of the layout
    column_rows: Integers
    column_categories: Integers
    chunks: tuple[Chunk, ...]

    def coefficients(self, table: Array) -> Array:
        """(node, column), whose product with indicators sums `table` over each person's responses.

        `table` is (item, node, category).
        """
        chosen = table[self.column_rows, :, self.column_categories]
        chosen[self.column_categories == MISSING] = 0
        lowest = table[self.rows, :, 0].sum(axis=0)
        return np.vstack([lowest, chosen - table[self.column_rows, :, 0]]).T

    def tally(self, sums: Array, counts: Array) -> None:
        """Add (column, node) sums over persons into (item, node, category) counts."""
        counts[self.rows, :, 0] += sums[0]
        np.subtract.at(counts[:, :, 0], self.column_rows, sums[1:])
        given = self.column_categories != MISSING
        counts[self.column_rows[given], :, self.column_categories[given]] += sums[1:][given]

    def peak(self, information: Array) -> float:
        """The most that one student's items add up to, from an (item, node) table."""
        return float(information[self.rows].sum(axis=0).max())


@dataclass(frozen=True)
class SparseBlock(ResponseBlock):
    """Students who each saw their own few items. Every category has a column."""

    examples: Any  # the indicators of students spread over the block

    def coefficients(self, table: Array) -> Array:
        chosen = table[self.column_rows, :, self.column_categories]
        return np.vstack([np.zeros(table.shape[1]), chosen]).T

    def tally(self, sums: Array, counts: Array) -> None:
        counts[self.column_rows, :, self.column_categories] += sums[1:]

    def peak(self, information: Array) -> float:
        return float((self.examples[1:].T @ information[self.column_rows]).max())


@dataclass(frozen=True)
class Sample:
    """Responses to items of `layout`, ready for estimation on `threads` threads."""

    responses: AnyResponses
    layout: Layout
    blocks: tuple[ResponseBlock, ...]
    threads: int

    @classmethod
    def of(cls, responses: AnyResponses, layout: Layout, threads: int = 1) -> "Sample":
        if isinstance(responses, SparseResponses):
            everyone = np.arange(len(responses))
            return cls(responses, layout, (_sparse_block(responses, layout, everyone),), threads)
        common, rest = responses.by_pattern(SMALLEST_BLOCK)
        blocks = [_block(_part(responses, persons), layout, persons) for persons in common]
        if len(rest):
            others = _part(responses, rest)
            counts = others.counts_by_item()
            if counts.sum() < SPARSE_BELOW * len(rest) * np.count_nonzero(counts):
                blocks.append(_sparse_block(others.sparse(), layout, rest))
            else:
                blocks.append(_block(others, layout, rest))
        return cls(responses, layout, tuple(blocks), threads)

    @property
    def is_sparse(self) -> bool:
        return all(isinstance(block, SparseBlock) for block in self.blocks)

    def __len__(self) -> int:
        return len(self.responses)

    def map(self, work: Callable[[Chunk], T], block: ResponseBlock) -> Iterator[T]:
        """`work` on each chunk of the block, in order."""
        return self.each(work, block.chunks)

    def each(self, work: Callable[[Any], T], parts: Sequence[Any]) -> Iterator[T]:
        """The same for any parts of a job."""
        if self.threads == 1 or len(parts) == 1:
            yield from map(work, parts)
        else:
            yield from _pool(self.threads, os.getpid()).map(work, parts)

    def per_person(
        self, tables: list[Array], summarise: Callable[..., Array], dtype: DTypeLike = np.float64
    ) -> Array:
        """(statistic, person): `summarise` of each table's (node, person) sums over responses."""
        persons: list[Integers] = []
        parts: list[Array] = []
        for block in self.blocks:
            coefficients = [block.coefficients(table).astype(dtype) for table in tables]

            def work(chunk: Chunk, coefficients: list[Array] = coefficients) -> Array:
                indicators = chunk.as_numbers(dtype)
                return summarise(*(matrix @ indicators for matrix in coefficients))

            parts.extend(self.map(work, block))
            persons.extend(chunk.persons for chunk in block.chunks)
        result = np.empty((len(parts[0]), len(self)))
        result[:, np.concatenate(persons)] = np.hstack(parts)
        return result

    def category_sums(self, values: Array) -> Array:
        """(item, statistic, category): sums of (person, statistic) values over each category."""
        sums = np.zeros((len(self.layout.items), values.shape[1], self.layout.width))
        for block in self.blocks:
            parts = (c.as_numbers(values.dtype) @ values[c.persons] for c in block.chunks)
            block.tally(np.sum(list(parts), axis=0, dtype=float), sums)
        return sums

    def category_counts(self) -> Array:
        """(item, category)."""
        return self.category_sums(np.ones((len(self), 1), np.float32))[:, 0]


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Starting threads takes as long as a small E step. A forked process needs its own."""
    return ThreadPoolExecutor(threads)


def _part(responses: Responses, persons: Integers) -> Responses:
    return responses if len(persons) == len(responses) else responses.take(persons)


def _sparse_block(responses: SparseResponses, layout: Layout, persons: Integers) -> SparseBlock:
    # Slow to import, and fixed forms do without it.
    from scipy import sparse

    rows = layout.rows(responses.items)
    pairs, by_column = [], [np.arange(len(persons), dtype=np.int32)]
    for row, (own, categories) in zip(rows, responses.columns, strict=True):
        for category in range(layout.items[row].categories if len(own) else 0):
            pairs.append((row, category))
            by_column.append(own[categories == category])
    starts = np.cumsum([0, *map(len, by_column)], dtype=np.int32)
    cells = np.ones(starts[-1], np.uint8), np.concatenate(by_column), starts
    indicators = sparse.csr_array(cells, (len(by_column), len(persons))).tocsc()
    chunks = [
        Chunk(persons[start : start + CHUNK], indicators[:, start : start + CHUNK])
        for start in range(0, len(persons), CHUNK)
    ]
    column_rows, wanted = np.array(pairs, dtype=int).reshape(-1, 2).T
    examples = indicators[:, np.arange(0, len(persons), 1 + len(persons) // EXAMPLES)]
    seen = rows[responses.counts_by_item() > 0]
    return SparseBlock(seen, column_rows, wanted, tuple(chunks), examples)


def _block(responses: Responses, layout: Layout, persons: Integers) -> ResponseBlock:
    """`responses` are those of the `persons` alone."""
    categories, rows = responses.categories, layout.rows(responses.items)
    seen = np.flatnonzero(categories.max(axis=0) != MISSING)
    incomplete = categories.min(axis=0) == MISSING
    pairs = [
        (column, category)
        for column in seen
        for category in range(
            MISSING if incomplete[column] else 1, layout.items[rows[column]].categories
        )
        if category
    ]
    columns, wanted = np.array(pairs, dtype=int).reshape(-1, 2).T
    chunks = []
    for start in range(0, len(persons), CHUNK):
        part = categories[start : start + CHUNK].T
        indicators = np.ones((len(columns) + 1, part.shape[1]), bool)
        np.equal(part[columns], wanted.astype(part.dtype)[:, None], out=indicators[1:])
        chunks.append(Chunk(persons[start : start + CHUNK], indicators.view(np.uint8)))
    return ResponseBlock(rows[seen], rows[columns], wanted, tuple(chunks))
