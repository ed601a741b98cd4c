"""Which items share one set of parameters when a test's forms are calibrated concurrently."""

from collections.abc import Sequence

from equate_lib.calibration.item_keys import ItemKey
from equate_lib.linking.chain import Chain


def item_keys(chain: Chain, forms: Sequence[str]) -> dict[str, dict[str, ItemKey]]:
    """For each form, the key of each of its items. A form comes after its target.

    Only final anchors tie one year to another, since no other item was screened for drift. Forms
    of one sitting share their sound common items: all of them, unless anchors were named.
    """
    test = chain.test
    anchors = {id for name in forms for id in chain.anchors.get(name, ())}
    anchors_were_named = test.config.anchors.items is not None or any(
        entry.role != "operational" and entry.sets_scale
        for name in forms
        for entry in test.forms[name].entries.values()
    )
    keys: dict[str, dict[str, ItemKey]] = {}
    first_sitting: dict[str, tuple[object, ...]] = {}
    for name in forms:
        target, separate = test.config.link_target(name), chain.calibrations[name]
        on_target = keys.get(target, {})
        keys[name] = {}
        for id, entry in test.forms[name].entries.items():
            if id not in separate.estimates.items or not (entry.sets_scale or id in anchors):
                continue
            item = separate.estimates.items[id][0]
            sitting = (target, test.years.get(name) or name, item.model, item.categories)
            in_first_sitting = first_sitting.setdefault(id, sitting) == sitting
            may_tie = id not in separate.remedies and (id in anchors or not anchors_were_named)
            if id in on_target and id in chain.anchors[name]:
                keys[name][id] = on_target[id]
            elif id not in on_target and in_first_sitting and may_tie:
                keys[name][id] = ItemKey(id)
            else:
                keys[name][id] = ItemKey(id, name)
    return keys
