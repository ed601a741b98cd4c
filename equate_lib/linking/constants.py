"""The four methods that link two separate calibrations by a pair of constants."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.curves import CurveLoss
from equate_lib.linking.moments import moment_link
from equate_lib.models.estimates import Estimates
from equate_lib.scales import Link
from equate_lib.uncertainty import ANCHORS, Uncertainty

METHODS = ("mean_mean", "mean_sigma", "haebara", "stocking_lord")


@dataclass(frozen=True)
class LinkEstimate:
    link: Link
    errors: Uncertainty  # of (A, B)
    loss: float = np.nan  # Baker's F, for the curve methods

    def then(self, outer: "LinkEstimate") -> "LinkEstimate":
        """This link followed by `outer`, as along a chain of forms."""
        by_outer = np.array([[self.link.slope, 0], [self.link.intercept, 1]])
        errors = outer.link.slope * np.eye(2) @ self.errors + by_outer @ outer.errors
        return LinkEstimate(self.link.then(outer.link), errors, self.loss)

    def apply(self, estimates: Estimates) -> Estimates:
        """The parameters on the linked scale, with the link's error carried into theirs."""
        by_values, by_link = estimates.items.rescale_derivatives(self.link)
        errors = by_values @ estimates.errors + by_link @ self.errors
        return Estimates(estimates.items.rescale(self.link), errors)


def curve_loss(method: str, anchors: Anchors, criterion: Criterion) -> CurveLoss:
    return (CurveLoss.haebara if method == "haebara" else CurveLoss.stocking_lord)(
        anchors, criterion
    )


def find_link(
    method: str, anchors: Anchors, criterion: Criterion, start: Link | None = None
) -> Link:
    """The constants alone."""
    if method in ("mean_mean", "mean_sigma"):
        return moment_link(anchors, criterion.hold_slope, sigma=method == "mean_sigma")[0]
    return curve_loss(method, anchors, criterion).minimise(start)[0]


def estimate_link(
    method: str, base: Estimates, new: Estimates, ids: Sequence[str], criterion: Criterion
) -> LinkEstimate:
    """The constants with their error from sampling students, by the delta method."""
    base, new = base.select(ids), new.select(ids)
    anchors, loss = Anchors(base.items, new.items), np.nan
    if method in ("mean_mean", "mean_sigma"):
        link, by_base, by_new = moment_link(
            anchors, criterion.hold_slope, sigma=method == "mean_sigma"
        )
    else:
        objective = curve_loss(method, anchors, criterion)
        link, loss = objective.minimise()
        by_base, by_new = objective.derivatives(link)
    return LinkEstimate(link, by_base @ base.errors + by_new @ new.errors, loss)


def links_without(
    method: str, anchors: Anchors, units: Sequence[Sequence[str]], criterion: Criterion, link: Link
) -> Array:
    """(unit, 2): the constants with each unit of anchors left out; NaN where there are none."""
    result = np.full((len(units), 2), np.nan)
    for number, unit in enumerate(units):
        if len(unit) < len(anchors):
            try:
                result[number] = find_link(method, anchors.without(unit), criterion, link).constants
            except NotApplicable:
                continue
    return result


def jackknife(form: str, replicates: Array) -> Uncertainty:
    """The error from the choice of anchors, from (unit, estimate) leave-one-out estimates."""
    units, size = replicates.shape
    if units < 2 or np.isnan(replicates).any():
        return Uncertainty.unknown(size)
    return Uncertainty.of(
        ANCHORS + form, np.sqrt(1 - 1 / units) * (replicates - replicates.mean(axis=0)).T
    )
