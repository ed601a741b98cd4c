"""Mean-mean and mean-sigma: one slope for each anchor, and every step as one difficulty."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from equate_lib.arrays import Array
from equate_lib.config.choices import HoldSlope
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.models.base import jacobian
from equate_lib.models.items import ItemSet
from equate_lib.scales import Link


@dataclass(frozen=True)
class Moments:
    """The mean slope, mean difficulty and SD of difficulty, with (3, value) derivatives."""

    slope: float
    mean: float
    sd: float
    derivatives: Array

    @classmethod
    def of(cls, items: ItemSet) -> "Moments":
        tabled, chain = np.empty(len(items.values)), np.zeros((len(items.values),) * 2)
        letter = np.empty(len(items.values), "U1")
        for block in items.layout.blocks:
            convert, params = partial(block.model.to_table, D=1), items.values[block.index]
            tabled[block.index] = convert(params)
            chain[block.index[:, :, None], block.index[:, None]] = jacobian(convert, params)
            letter[block.index] = [name[0] for name in block.model.columns(block.categories)]
        a, b = (letter == "a") / (letter == "a").sum(), (letter == "b") / (letter == "b").sum()
        deviations = tabled - b @ tabled
        sd = float(np.sqrt(b @ deviations**2))
        derivatives = np.stack([a, b, b * deviations / (sd or 1)]) @ chain
        return cls(float(a @ tabled), float(b @ tabled), sd, derivatives)


def moment_link(
    anchors: Anchors, hold_slope: HoldSlope, *, sigma: bool
) -> tuple[Link, Array, Array]:
    """The link, and its (2, value) derivatives in the base and in the new parameters."""
    if not anchors.ordered:
        raise NotApplicable("nominal anchors have no difficulties to average")
    base, new = Moments.of(anchors.base), Moments.of(anchors.new)
    if (slope := anchors.known_slope(hold_slope)) is not None:
        by_base, by_new = 0 * base.derivatives[0], 0 * new.derivatives[0]
    elif sigma:
        if min(base.sd, new.sd) < 1e-9:
            raise NotApplicable("it needs anchors of at least two different difficulties")
        slope = base.sd / new.sd
        by_base, by_new = base.derivatives[2] / new.sd, -slope * new.derivatives[2] / new.sd
    else:
        if base.slope * new.slope <= 0:
            raise NotApplicable("the anchors' mean slope is not positive")
        slope = new.slope / base.slope
        by_base, by_new = -slope * base.derivatives[0] / base.slope, new.derivatives[0] / base.slope
    return (
        Link(slope, base.mean - slope * new.mean),
        np.stack([by_base, base.derivatives[1] - new.mean * by_base]),
        np.stack([by_new, -slope * new.derivatives[1] - new.mean * by_new]),
    )
