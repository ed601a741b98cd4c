"""What a fit would be if one group had parameters of its own for some items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from equate_lib.arrays import Array
from equate_lib.calibration.fitting import Fit, fit
from equate_lib.calibration.item_keys import ItemKey, names_in_fit
from equate_lib.calibration.precision import Precision
from equate_lib.models.items import ItemSet

# Past this move in a slope or an intercept the likelihood is far from quadratic, and a 3PL item's
# may not even be concave.
LONGEST_TRUSTED_STEP = 0.5


@dataclass(frozen=True)
class Freed:
    """How a fit changes when some items no longer tie a group to the scale."""

    in_fit: Array  # the change in all items' values, and then in each group's mean and SD
    in_items: Array  # the change in the group's own values for the freed items


def free_items(found: Fit, precision: Precision, group: int, ids: Sequence[str]) -> Freed:
    """By one Newton step, or by fitting again where that step is too long to trust."""
    step = Freed(*precision.freeing_step(group, ids))
    if np.abs(step.in_items).max() <= LONGEST_TRUSTED_STEP:
        return step
    groups = [sample.responses for sample in found.problem.samples]
    elsewhere = {id for number, x in enumerate(groups) if number != group for id in x.items}
    keys = {id: ItemKey(id, f"group {group}" if id in elsewhere else None) for id in ids}
    names = names_in_fit([*map(ItemKey, found.items.ids), *keys.values()])
    freed = {id: names[key] for id, key in keys.items()}
    columns = tuple(freed.get(id, id) for id in groups[group].items)
    groups[group] = replace(groups[group], items=columns)
    fixed = [id for id in found.fixed if id not in ids]
    if not (fixed or elsewhere.intersection(columns)):
        # Nothing would be left to hold the group on the scale.
        return Freed(np.zeros_like(step.in_fit), np.zeros_like(step.in_items))
    copies = found.items.renamed({id: name for id, name in freed.items() if name != id})
    again = fit(
        [*found.items.items, *copies.items],
        groups,
        found.options,
        known=found.items.select([id for id in found.items.ids if id not in freed.values()]),
        fixed=fixed,
        populations=found.populations,
    )
    return Freed(
        _vector(again, found.items) - _vector(found, found.items),
        again.items.select(list(freed.values())).values - found.items.select(ids).values,
    )


def _vector(found: Fit, items: ItemSet) -> Array:
    moments = [(x.mean, x.sd) for x in found.populations]
    return np.append(found.items.select(items.ids).values, moments)
