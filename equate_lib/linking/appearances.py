"""The items of several forms, laid out for linking all the forms at once."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse.csgraph import connected_components

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.errors import listing
from equate_lib.linking.anchors import NotApplicable
from equate_lib.models.base import jacobian
from equate_lib.models.items import ItemSet
from equate_lib.scales import Link


@dataclass(frozen=True)
class Appearances:
    """Each item as each of its forms describes it, form after form. Form 0 is the base."""

    names: tuple[str, ...]  # of the forms
    items: ItemSet  # in which an id comes once for each of its forms
    form: Integers  # (appearance,)
    item: Integers  # (appearance,): the same number for the same id

    @classmethod
    def of(cls, forms: Mapping[str, ItemSet]) -> "Appearances":
        items = ItemSet.of(own[id] for own in forms.values() for id in own.ids)
        kinds = {(item.id, type(item.model), item.categories) for item in items.items}
        if unlike := sorted(id for id, n in Counter(kind[0] for kind in kinds).items() if n > 1):
            raise NotApplicable(
                f"the model or the categories of {listing(unlike)} differ from form to form"
            )
        form = np.repeat(np.arange(len(forms)), [len(own) for own in forms.values()])
        return cls(tuple(forms), items, form, np.unique(items.ids, return_inverse=True)[1])

    @property
    def owner(self) -> Integers:
        """(value,): the appearance that each value belongs to."""
        return self.items.layout.owner

    @cached_property
    def place(self) -> Integers:
        """(value,): which of its item's parameters each value is."""
        return np.arange(len(self.owner)) - self.items.layout.offsets[self.owner]

    @cached_property
    def parameter(self) -> Integers:
        """(value,): the same number for the same parameter of the same item."""
        keys = self.item[self.owner] * (self.place.max() + 1) + self.place
        return np.unique(keys, return_inverse=True)[1]

    def clusters(self, rows: Mask) -> Integers:
        """(form,): the same number for the forms that these appearances connect."""
        holds = np.zeros((len(self.names), len(self.item)))
        holds[self.form[rows], self.item[rows]] = 1
        return np.asarray(connected_components(holds @ holds.T, directed=False)[1])

    def is_column(self, letter: str) -> Mask:
        """(value,): the slopes a, or the difficulties b, among the tabled values."""
        mask = np.zeros(len(self.owner), bool)
        for block in self.items.layout.blocks:
            if block.model.ordered:
                names = block.model.columns(block.categories)
                mask[block.index] = [name[0] == letter for name in names]
        return mask

    def tabled(self, values: Array) -> Array:
        """(value,): as a, b and c with D = 1. Nominal items have none, and stay as they are."""
        table = values.copy()
        for block in self.items.layout.blocks:
            if block.model.ordered:
                table[block.index] = block.model.to_table(values[block.index], 1)
        return table

    def untabled(self, table: Array) -> Array:
        values = table.copy()
        for block in self.items.layout.blocks:
            if block.model.ordered:
                values[block.index] = block.model.from_table(table[block.index], 1)
        return values

    def by_values(self, by_table: Array) -> Array:
        """(estimate, value) derivatives in the values, from those in the tabled values."""
        result = np.empty_like(by_table)
        for block in self.items.layout.blocks:
            convert = partial(block.model.to_table, D=1)
            d_table = jacobian(convert, self.items.values[block.index])
            result[:, block.index] = np.einsum("eit,itp->eip", by_table[:, block.index], d_table)
        return result

    def rescaled(self, values: Array, slopes: Array, intercepts: Array) -> Array:
        """(value,): each form's values under its own link, from (form,) constants."""
        # Halving the unit doubles the slopes and changes nothing else.
        slope_values = self.items.with_values(values).rescale(Link(0.5, 0)).values - values
        stretched = values + (1 / slopes[self.form[self.owner]] - 1) * slope_values
        return self.items.with_values(stretched).shifted(intercepts[self.form]).values

    def averaged(self, table: Array) -> Array:
        """(value,): the mean of each parameter over its item's forms."""
        means: Array = np.bincount(self.parameter, table) / np.bincount(self.parameter)
        return means[self.parameter]


def form_effects(design: Array, units: Integers, weights: Array | None = None) -> Array:
    """(effect, row): takes y to the least-squares effects in y = design @ effects + u[units].

    Each unit, such as an item, has a level u of its own, which centring within it removes.
    """
    weights = np.ones(len(units)) if weights is None else weights
    _, units = np.unique(units, return_inverse=True)
    sums = np.zeros((units.max() + 1, design.shape[1]))
    np.add.at(sums, units, weights[:, None] * design)
    centred = design - (sums / np.bincount(units, weights)[:, None])[units]
    weighted = centred.T * weights
    return np.linalg.solve(weighted @ centred, weighted)
