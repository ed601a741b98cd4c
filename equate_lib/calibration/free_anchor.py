"""What a fit would be if one group had parameters of its own for some items."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equate_lib.arrays import Array
from equate_lib.calibration.fitting import Fit, fit
from equate_lib.calibration.precision import Precision
from equate_lib.models.items import ItemSet
from equate_lib.responses import Responses

# Past this move in a slope or an intercept the likelihood is far from quadratic, and a 3PL item's
# may not even be concave.
LONGEST_TRUSTED_STEP = 0.5
# Marks the group's copy of an item. No id holds it.
COPY = "\t"


def release(
    found: Fit, precision: Precision, group: int, ids: Sequence[str]
) -> tuple[Array, Array]:
    """The change in the fit's whole vector, and in the group's own values for these items."""
    change, own = precision.release(group, ids)
    if np.abs(own).max() <= LONGEST_TRUSTED_STEP:
        return change, own
    groups = [sample.responses for sample in found.problem.samples]
    elsewhere = {id for number, x in enumerate(groups) if number != group for id in x.items}
    names = {id: id + COPY * (id in elsewhere) for id in ids}
    groups[group] = Responses(
        tuple(names.get(id, id) for id in groups[group].items), groups[group].categories
    )
    kept = [id for id in found.items.ids if id not in names.values()]
    fixed = [id for id in found.fixed if id not in ids]
    if not (fixed or elsewhere.intersection(groups[group].items)):
        # Nothing would be left to hold the group on the scale.
        return 0 * change, 0 * own
    copies = [replace(found.items[id][0], id=name) for id, name in names.items() if name != id]
    again = fit(
        [*found.items.items, *copies],
        groups,
        found.options,
        known=found.items.select(kept),
        fixed=fixed,
        populations=found.populations,
    )
    before = found.items.select(ids).values
    return (
        _vector(again, found.items) - _vector(found, found.items),
        again.items.select(list(names.values())).values - before,
    )


def _vector(found: Fit, items: ItemSet) -> Array:
    moments = [(x.mean, x.sd) for x in found.populations]
    return np.append(found.items.select(items.ids).values, moments)
