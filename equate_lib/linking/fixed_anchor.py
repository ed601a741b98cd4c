"""Fixed-anchor calibration: the new form is fitted again with the anchors at their base values."""

from collections.abc import Sequence
from dataclasses import replace

from equate_lib.calibration.fitting import Fit, Options, fit
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.config.choices import HoldSlope
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.constants import find_link
from equate_lib.linking.criterion import Criterion
from equate_lib.models.items import Item, ItemSet
from equate_lib.responses import Responses
from equate_lib.scales import Link


def fixed_anchor_fit(
    items: Sequence[Item],
    responses: Responses,
    options: Options,
    anchors: ItemSet,
    own: SeparateCalibration,
    hold_slope: HoldSlope = "all_unit",
) -> Fit:
    """`anchors` are on the base scale, and `own` is the form's separate calibration.

    The form's own Rasch and partial credit items keep the slope that linking `own` gives them.
    """
    rough = rough_link(anchors, own, anchors.ids, hold_slope)
    moved = own.estimates.items.rescale(rough)
    start = [anchors[id] if id in anchors else moved[id] for id in moved.ids]
    if hold_slope == "any_unit":
        start = [x for x in start if x[0].id in anchors or x[0].model.slope != "unit"]
    models = {item.id: item.model for item in (*moved.items, *anchors.items)}
    return fit(
        [replace(item, model=models[item.id]) for item in items],
        [responses],
        options,
        known=ItemSet.of(start),
        fixed=anchors.ids,
        populations=[own.population.rescale(rough)],
    )


def rough_link(
    onto: ItemSet, own: SeparateCalibration, ids: Sequence[str], hold_slope: HoldSlope
) -> Link:
    """Haebara's link of the separate calibration, which starts a fit close to where it will end."""
    criterion = Criterion(on_base=None, on_new=own.population.place(), hold_slope=hold_slope)
    return find_link("haebara", Anchors.match(onto, own.estimates.items, ids), criterion)
