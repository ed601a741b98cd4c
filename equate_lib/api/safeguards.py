"""Chooses the kind of calibration, and keeps unsound items from setting its scale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from equate_lib.api.sample import seen_items, unconnected
from equate_lib.arrays import ratio
from equate_lib.calibration.fitting import Fit, Options, fit
from equate_lib.calibration.item_keys import ItemKey
from equate_lib.calibration.remedies import AGAINST, Remedy
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.classical.key_check import is_clear
from equate_lib.errors import EstimationError, listing
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.concurrent import Group, concurrent
from equate_lib.linking.fixed_anchor import fixed_anchor, rough_link
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import Item, ItemSet
from equate_lib.responses import Responses
from equate_lib.shapes import Normal, Smooth

Separate = Sequence[SeparateCalibration | None]


def guarded_fit(
    items: Sequence[Item],
    samples: Sequence[Responses],
    options: Options,
    bank: SeparateCalibration | None,
) -> tuple[Fit, dict[str, Remedy]]:
    """The fit, and the items that were kept from setting its scale, each with the reason.

    As in the workflow, each group is first calibrated alone, and an item that needs a remedy there
    or has a caution in the bank is no anchor. The fit may hold a group's own copy of such an item.
    """
    if bank is None and len(samples) == 1:
        return _key_checked(fit(items, samples, options)), {}
    separate = _each_alone(items, samples, options, bank)
    groups, untied = _groups(items, samples, separate)
    if bank is None:
        ties = [seen_items(x.responses) & np.isin(x.responses.items, _tied(x)) for x in groups]
        if unconnected(ties):
            raise EstimationError(
                f"No item that the groups share is fit to link by: {_reasons(untied)}."
            )
        return concurrent(_started(groups, separate), options)[0], untied

    offered = [item.id for item in items if item.id in bank.estimates.items]
    unfit = {id: why for x in separate if x for id, why in x.remedies.items() if id not in untied}
    unfit = {id: why for id, why in (unfit | dict(bank.remedies)).items() if id in offered}
    anchors = bank.estimates.items.select([id for id in offered if id not in unfit])
    if not len(anchors):
        raise EstimationError(f"No fixed item is fit to link by: {_reasons(unfit)}.")
    if len(samples) > 1 or (only := separate[0]) is None:
        return concurrent(groups, options, anchors)[0], untied | unfit
    if Anchors.match(anchors, only.estimates.items, anchors.ids).reversed():
        only = only.reflected()
    return fixed_anchor(items, samples[0], options, anchors, only), unfit


def _each_alone(
    items: Sequence[Item],
    samples: Sequence[Responses],
    options: Options,
    bank: SeparateCalibration | None,
) -> Separate:
    """All with a smooth density if one of them, or the bank, called for it."""
    separate = [_alone(items, sample, options) for sample in samples]
    shapes = [x.population.shape for x in (*separate, bank) if x]
    if options.distribution != "auto" or not any(isinstance(x, Smooth) for x in shapes):
        return separate
    smooth = replace(options, distribution="smooth")
    return [
        _alone(items, sample, smooth) if x and isinstance(x.population.shape, Normal) else x
        for x, sample in zip(separate, samples, strict=True)
    ]


def _key_checked(found: Fit) -> Fit:
    """With a caution on each item whose score clearly falls as ability rises.

    A slope that is fixed or shared cannot turn negative to show that.
    """
    (e,), items = found.outcome.expectations, found.items
    students = e.counts.sum(axis=(1, 2))
    shares = e.counts / students[:, None, None]
    theta = e.nodes - (shares.sum(axis=2) @ e.nodes)[:, None]
    scores = items.layout.points - (shares.sum(axis=1) * items.layout.points).sum(1, keepdims=True)
    covariance = np.einsum("iqk,iq,ik->i", shares, theta, scores)
    variances = np.einsum("iqk,iq->i", shares, theta**2) * np.einsum("iqk,ik->i", shares, scores**2)
    correlations = ratio(covariance, np.sqrt(variances))
    against = {
        id: AGAINST
        for id, r, n in zip(items.ids, correlations, students, strict=True)
        if is_clear(-r, n)
    }
    return replace(found, remedies={**against, **found.remedies})


def _alone(items: Sequence[Item], group: Responses, options: Options) -> SeparateCalibration | None:
    """The group's separate calibration; None where its own responses cannot give one."""
    seen = [item for item, answered in zip(items, seen_items(group), strict=True) if answered]
    try:
        found = _key_checked(fit(seen, [group.select([item.id for item in seen])], options))
    except EstimationError:
        return None
    if not found.outcome.converged:
        return None
    estimates = Estimates.exact(found.items)
    return SeparateCalibration(estimates, found.populations[0], found.remedies, has_students=True)


def _groups(
    items: Sequence[Item], samples: Sequence[Responses], separate: Separate
) -> tuple[list[Group], dict[str, Remedy]]:
    """A group has its own copy of an item that needs a remedy there and is sound in another."""
    sound = {id for x in separate if x for id in x.estimates.items.ids if id not in x.remedies}
    groups, untied = [], dict[str, Remedy]()
    for number, (sample, calibration) in enumerate(zip(samples, separate, strict=True), 1):
        remedies = calibration.remedies if calibration else {}
        unfit = {id: why for id, why in remedies.items() if id in sound}
        keys = {id: ItemKey(id, f"group {number}" if id in unfit else None) for id in sample.items}
        groups.append(Group(items, sample, keys))
        untied |= unfit
    return groups, untied


def _tied(group: Group) -> list[str]:
    return [id for id, key in group.keys.items() if key.form is None]


def _started(groups: list[Group], separate: Separate) -> list[Group]:
    """Each group with a rough link to those before it, if every one of them can have one."""
    started: list[Group] = []
    linked = ItemSet.of([])
    for group, calibration in zip(groups, separate, strict=True):
        if calibration is None:
            return groups
        items = calibration.estimates.items
        sound = [id for id in items.ids if id not in calibration.remedies]
        group = replace(group, separate=calibration)
        if started:
            if not (anchors := [id for id in sound if id in linked]):
                return groups
            try:
                group = replace(
                    group, rough_link=rough_link(linked, calibration, anchors, "all_unit")
                )
            except NotApplicable:
                return groups
        fresh = items.select([id for id in sound if id not in linked]).rescale(group.rough_link)
        linked = ItemSet.of(x[id] for x in (linked, fresh) for id in x.ids)
        started.append(group)
    return started


def _reasons(unfit: Mapping[str, Remedy]) -> str:
    return listing((f"{id} ({why})" for id, why in unfit.items()), 3)
