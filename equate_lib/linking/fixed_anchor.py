"""Fixed-anchor calibration: the new form is fitted again with the anchors at their base values."""

from collections.abc import Sequence
from dataclasses import replace

from equate_lib.calibration.fitting import Fit, Options, fit
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.config.choices import HoldSlope
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.curves import haebara
from equate_lib.models.items import Item, ItemSet
from equate_lib.responses import Responses
from equate_lib.scales import Link


def fixed_anchor(
    items: Sequence[Item],
    responses: Responses,
    options: Options,
    anchors: ItemSet,
    separate: SeparateCalibration,
    hold_slope: HoldSlope = "all_unit",
) -> Fit:
    """Maximises sum_j log integral prod_i P_i(x_ij | theta) f(theta) dtheta over students j.

    The `anchors` stay at their values on the base scale. The other items and the group's density f
    are free, so its mean is B and its SD is A.

    The fit starts from the form's `separate` calibration. The form's own Rasch and partial credit
    items keep the slope that linking that calibration gives them.
    """
    rough = rough_link(anchors, separate, anchors.ids, hold_slope)
    moved = separate.estimates.items.rescale(rough)
    start = [anchors[id] if id in anchors else moved[id] for id in moved.ids]
    if hold_slope == "any_unit":
        start = [(item, x) for item, x in start if item.id in anchors or item.model.slope != "unit"]
    models = {item.id: item.model for item in (*moved.items, *anchors.items)}
    return fit(
        [replace(item, model=models[item.id]) for item in items],
        [responses],
        options,
        known=ItemSet.of(start),
        fixed=anchors.ids,
        populations=[separate.population.rescale(rough)],
    )


def rough_link(
    onto: ItemSet, separate: SeparateCalibration, ids: Sequence[str], hold_slope: HoldSlope
) -> Link:
    """Haebara's link of the separate calibration, which starts a fit close to where it will end."""
    criterion = Criterion(on_base=None, on_new=separate.population.place(), hold_slope=hold_slope)
    return haebara(Anchors.match(onto, separate.estimates.items, ids), criterion).link
