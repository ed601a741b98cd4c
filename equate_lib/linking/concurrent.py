"""Concurrent calibration: all forms are fitted at once, tied together by the items they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from equate_lib.arrays import Array
from equate_lib.calibration.fitting import Fit, Options, fit
from equate_lib.calibration.item_keys import ItemKey, names_in_fit
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.models.items import Item, ItemSet
from equate_lib.responses import Responses
from equate_lib.scales import Link


@dataclass(frozen=True)
class Group:
    """The students of one form."""

    items: Sequence[Item]  # the columns of the responses
    responses: Responses
    keys: Mapping[str, ItemKey]  # by id; items with one key have one set of parameters
    # The fit starts from the separate calibration, moved by this link, if there is one.
    separate: SeparateCalibration | None = None
    rough_link: Link = field(default_factory=Link)
    fixed_guessing: Mapping[str, float] = field(default_factory=dict)


def concurrent(
    groups: Sequence[Group], options: Options, fixed: ItemSet | None = None
) -> tuple[Fit, list[dict[str, str]]]:
    """Maximises sum_g sum_j log integral prod_i P_i(x_gij | theta) f_g(theta) dtheta.

    Each group g of students j has its own density f_g. The first is standard, unless `fixed` items
    set the scale, so another group's mean is its B and its SD its A.

    Returns the fit and, for each group, the names that its items have there.
    """
    by_key = names_in_fit(key for group in groups for key in group.keys.values())
    names = [{id: by_key[key] for id, key in group.keys.items()} for group in groups]
    items: dict[str, Item] = {}
    start: dict[str, tuple[Item, Array]] = {}
    guessing: dict[str, float] = {}
    responses, populations = [], []
    for group, name_of in zip(groups, names, strict=True):
        for item in group.items:
            items.setdefault(name_of[item.id], replace(item, id=name_of[item.id]))
        columns = tuple(name_of[id] for id in group.responses.items)
        responses.append(Responses(columns, group.responses.categories))
        guessing |= {name_of[id]: c for id, c in group.fixed_guessing.items() if id in name_of}
        if group.separate is not None:
            moved = group.separate.estimates.items.rescale(group.rough_link)
            moved = moved.renamed({id: name for id, name in name_of.items() if id in moved})
            start |= {name: moved[name] for name in moved.ids if name not in start}
            populations.append(group.separate.population.rescale(group.rough_link))
    held = fixed or ItemSet.of([])
    start |= {id: held[id] for id in held.ids}
    found = fit(
        list(items.values()),
        responses,
        replace(options, fixed_guessing=guessing),
        known=ItemSet.of(start.values()),
        fixed=held.ids,
        populations=populations if len(populations) == len(groups) else None,
    )
    return found, names
