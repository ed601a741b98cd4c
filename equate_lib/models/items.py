"""A set of items of any mix of models, with their parameters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.models.base import Model, jacobian
from equate_lib.scales import Link, Population

# The logistic slope of a usual item, for students whose SD is 1.
USUAL_SLOPE = 1.3


@dataclass(frozen=True)
class Item:
    """What is known of an item before it has parameters."""

    id: str
    model: Model
    categories: int
    # What each category adds to the raw score; None for a nominal item without a key.
    points: tuple[float, ...] | None

    @classmethod
    def scored(cls, id: str, model: Model, categories: int) -> "Item":
        """An item whose categories are its scores, if its model has scores at all."""
        points = tuple(map(float, range(categories))) if model.ordered else None
        return cls(id, model, categories, points)


@dataclass(frozen=True)
class Block:
    """The items of a set that share a model and a number of categories."""

    model: Model
    categories: int
    rows: Integers  # (item,) positions in the set
    index: Integers  # (item, parameter) positions in the set's values


@dataclass(frozen=True)
class Layout:
    """Where each item's parameters lie in one flat vector. Estimation changes only the vector."""

    items: tuple[Item, ...]

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(item.id for item in self.items)

    @cached_property
    def row(self) -> dict[str, int]:
        return {item: number for number, item in enumerate(self.ids)}

    @cached_property
    def offsets(self) -> Integers:
        return np.cumsum([0, *(i.model.parameter_count(i.categories) for i in self.items)])

    @cached_property
    def owner(self) -> Integers:
        """(value,): the row of the item that each value belongs to."""
        return np.repeat(np.arange(len(self.items)), np.diff(self.offsets))

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        kinds: dict[tuple[Model, int], list[int]] = {}
        for row, item in enumerate(self.items):
            kinds.setdefault((item.model, item.categories), []).append(row)
        return tuple(
            Block(model, k, np.array(rows), self.offsets[rows, None] + np.arange(count))
            for (model, k), rows in kinds.items()
            for count in [model.parameter_count(k)]
        )

    @cached_property
    def width(self) -> int:
        """The largest number of categories; arrays over categories are padded to it."""
        return max((item.categories for item in self.items), default=2)

    @cached_property
    def points(self) -> Array:
        """(item, category), zero where there is no score."""
        points = np.zeros((len(self.items), self.width))
        for row, item in enumerate(self.items):
            points[row, : item.categories] = item.points or 0
        return points

    @cached_property
    def padded_index(self) -> Integers:
        """(item, parameter): positions in the flat vector, and -1 past an item's last."""
        index = self.offsets[:-1, None] + np.arange(np.diff(self.offsets).max(initial=0))
        return np.where(index < self.offsets[1:, None], index, -1)

    def padded(self, by_value: Array) -> Array:
        """From (value, ...) to (item, parameter, ...), with zeros past an item's last."""
        result = by_value[self.padded_index]
        result[self.padded_index < 0] = 0
        return result

    def by_item(self, by_value: Array) -> "scipy.sparse.csr_array":
        """(item, value): the derivatives of something that each item has from its own values."""
        return scipy.sparse.csr_array((by_value, np.arange(len(by_value)), self.offsets))

    def rows(self, ids: Iterable[str]) -> Integers:
        return np.array([self.row[item] for item in ids], dtype=int)

    def index(self, ids: Iterable[str]) -> Integers:
        """The positions in the flat vector of these items' parameters, in their order."""
        index = self.padded_index[self.rows(ids)]
        positions: Integers = index[index >= 0]
        return positions

    def slopes(self, kind: str) -> Mask:
        """(value,): the slopes of the items whose model's slope is of this kind."""
        mask = np.zeros(self.offsets[-1], bool)
        mask[self.offsets[:-1]] = [item.model.slope == kind for item in self.items]
        return mask


@dataclass(frozen=True)
class ItemSet:
    """Items with parameters on one scale."""

    layout: Layout
    values: Array

    @classmethod
    def of(cls, entries: Iterable[tuple[Item, Array]]) -> "ItemSet":
        pairs = list(entries)
        values = np.concatenate([np.empty(0), *(params for _, params in pairs)])
        return cls(Layout(tuple(item for item, _ in pairs)), values)

    def __len__(self) -> int:
        return len(self.layout.items)

    def __contains__(self, id: str) -> bool:
        return id in self.layout.row

    def __getitem__(self, id: str) -> tuple[Item, Array]:
        row = self.layout.row[id]
        return self.items[row], self.values[self.layout.offsets[row] : self.layout.offsets[row + 1]]

    @property
    def ids(self) -> tuple[str, ...]:
        return self.layout.ids

    @property
    def items(self) -> tuple[Item, ...]:
        return self.layout.items

    @property
    def in_logits(self) -> bool:
        """Whether a Rasch or partial credit item sets the unit of the scale."""
        return any(block.model.slope == "unit" for block in self.layout.blocks)

    @property
    def logits_per_unit(self) -> float:
        """The slope of those items. It is 1 unless a table or a link has rescaled them."""
        return float(self.values[self.layout.slopes("unit")].mean()) if self.in_logits else 1.0

    def select(self, ids: Sequence[str]) -> "ItemSet":
        items = self.items
        layout = Layout(tuple(items[row] for row in self.layout.rows(ids).tolist()))
        return ItemSet(layout, self.values[self.layout.index(ids)].astype(float, copy=False))

    def renamed(self, ids: Mapping[str, str]) -> "ItemSet":
        """The items that are keys of `ids`, in that order, each under its value."""
        return ItemSet.of((replace(self[old][0], id=new), self[old][1]) for old, new in ids.items())

    def with_values(self, values: Array) -> "ItemSet":
        return replace(self, values=values)

    def rescale(self, link: Link) -> "ItemSet":
        values = np.empty_like(self.values)
        for block in self.layout.blocks:
            values[block.index] = block.model.rescale(self.values[block.index], link)
        return self.with_values(values)

    def shifted(self, shifts: Array) -> "ItemSet":
        """Each item moved up theta by its own shift, which makes it harder."""
        per_unit = self.rescale(Link(1, 1)).values - self.values
        return self.with_values(self.values + shifts[self.layout.owner] * per_unit)

    def rescale_derivatives(self, link: Link) -> tuple["scipy.sparse.csr_array", Array]:
        """Of the rescaled values: (value, value) in the values, (value, 2) in the constants."""
        by_values = self.derivatives(lambda model, params: model.rescale(params, link))
        by_link = [
            self.rescale(Link(*link.constants + step)).values
            - self.rescale(Link(*link.constants - step)).values
            for step in 1e-6 * np.eye(2)
        ]
        return by_values, np.column_stack(by_link) / 2e-6

    def derivatives(self, function: Callable[[Model, Array], Array]) -> "scipy.sparse.csr_array":
        """(value, value): of a function that turns each item's values into as many others."""
        entries: list[Array] = [np.empty(0)]
        rows, columns = [np.empty(0, int)], [np.empty(0, int)]
        for block in self.layout.blocks:
            by_item = jacobian(partial(function, block.model), self.values[block.index])
            entries.append(by_item.ravel())
            rows.append(block.index.repeat(block.index.shape[1]))
            columns.append(block.index.repeat(block.index.shape[1], axis=0).ravel())
        positions, size = (np.concatenate(rows), np.concatenate(columns)), len(self.values)
        return scipy.sparse.csr_array((np.concatenate(entries), positions), shape=(size, size))

    def steepness(self) -> Array:
        result = np.empty(len(self))
        for block in self.layout.blocks:
            result[block.rows] = block.model.steepness(self.values[block.index])
        return result

    def locations(self) -> Array:
        result = np.empty(len(self))
        for block in self.layout.blocks:
            result[block.rows] = block.model.location(self.values[block.index])
        return result

    def suited_population(self) -> Population:
        """A normal group at the items' median location, to stand in where there are no students.

        Its SD is 1, unless the slopes show that the scale's unit is far from the students' SD.
        """
        implied_sd = USUAL_SLOPE / max(float(np.median(np.abs(self.steepness()))), 1e-6)
        sd = float(np.clip(1, implied_sd / 2, implied_sd * 2))
        return Population(float(np.median(self.locations())), sd)

    def log_probabilities(self, theta: Array) -> Array:
        """(item, node, category); zero, not minus infinity, in the padding."""
        return self._curves(theta, lambda model, params: model.log_probabilities(params, theta))

    def probabilities(self, theta: Array) -> Array:
        return self._curves(theta, lambda model, p: np.exp(model.log_probabilities(p, theta)))

    def dlog_dtheta(self, theta: Array) -> Array:
        return self._curves(theta, lambda model, params: model.dlog_dtheta(params, theta))

    def gradient(self, theta: Array, weights: Array) -> Array:
        """(value, node): derivatives of the sum over categories of `weights` * log probability."""
        result = np.empty((len(self.values), len(theta)))
        for block in self.layout.blocks:
            dlog = block.model.dlog_dparams(self.values[block.index], theta)
            block_weights = weights[block.rows, :, : block.categories]
            result[block.index] = np.einsum("iqk,iqkp->ipq", block_weights, dlog)
        return result

    def expected_scores(self, theta: Array) -> Array:
        """(item, node), in raw-score points."""
        return (self.probabilities(theta) @ self.layout.points[..., None])[..., 0]

    def true_scores(self, theta: Array) -> Array:
        """(node,): the test characteristic curve."""
        total: Array = self.expected_scores(theta).sum(axis=0)
        return total

    def score_variances(self, theta: Array) -> Array:
        """(item, node): the variance of each item's points, given theta."""
        deviations = self.layout.points[:, None] - self.expected_scores(theta)[..., None]
        result: Array = (self.probabilities(theta) * deviations**2).sum(axis=2)
        return result

    def expected_score_slopes(self, theta: Array) -> Array:
        """(item, node), in raw-score points per unit of theta."""
        slopes = self.probabilities(theta) * self.dlog_dtheta(theta)
        return (slopes @ self.layout.points[..., None])[..., 0]

    def true_score_slopes(self, theta: Array) -> Array:
        total: Array = self.expected_score_slopes(theta).sum(axis=0)
        return total

    def information(self, theta: Array) -> Array:
        """(item, node): Fisher information about theta."""
        result: Array = (self.probabilities(theta) * self.dlog_dtheta(theta) ** 2).sum(axis=2)
        return result

    def _curves(self, theta: Array, curve: Callable[[Model, Array], Array]) -> Array:
        result = np.zeros((len(self), len(theta), self.layout.width))
        for block in self.layout.blocks:
            result[block.rows, :, : block.categories] = curve(block.model, self.values[block.index])
        return result


def fit_scores(items: ItemSet) -> Array:
    """(item, category): the scores that fit is judged on.

    An unkeyed nominal item has none, so its options are scored by the rank of their slopes.
    """
    scores = items.layout.points.copy()
    slopes = items.dlog_dtheta(np.zeros(1))[:, 0]
    for row, item in enumerate(items.items):
        if item.points is None:
            scores[row, : item.categories] = slopes[row, : item.categories].argsort().argsort()
    return scores
