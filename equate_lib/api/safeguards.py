"""The workflow's safeguards around a calibration, for responses that come in one frame."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.arrays import Integers, Mask
from equate_lib.calibration.attempts import non_attempts
from equate_lib.calibration.fitting import Fit, Options, fit
from equate_lib.calibration.remedies import Remedy
from equate_lib.calibration.separate import FEWEST_STUDENTS, SeparateCalibration
from equate_lib.errors import EstimationError, InputError, listing
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.fixed_anchor import fixed_anchor_fit
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import Item
from equate_lib.responses import MISSING, Responses

NO_RESPONSE = "Presented with no item"


@dataclass(frozen=True)
class CalibrationSample:
    groups: list[Responses]
    kept: Mask  # for each row of the frame
    exclusions: Mapping[str, int]


def rows_by_group(responses: Responses, groups: Sequence[Any] | None) -> Mapping[Any, Integers]:
    if groups is None:
        return {None: np.arange(len(responses))}
    codes, labels = pd.Series(groups).factorize()
    if len(codes) != len(responses) or (codes < 0).any():
        raise InputError(
            "groups needs one label, and no missing one, for each row of the responses."
        )
    rows = {label: np.flatnonzero(codes == number) for number, label in enumerate(labels)}
    if apart := _unconnected([responses.take(own) for own in rows.values()]):
        raise InputError(
            f"Group {labels[apart[0]]} shares no item with group {labels[0]}, even through "
            "others. Calibrate it apart."
        )
    return rows


def calibration_sample(
    responses: Responses, items: Sequence[Item], rows: Mapping[Any, Integers], *, screen: bool
) -> CalibrationSample:
    """Each group without its empty rows and, if `screen`, without those who barely attempted."""
    scored = [item for item in items if item.points is not None]
    groups, kept, exclusions = [], np.ones(len(responses), bool), Counter[str]()
    for label, own in rows.items():
        group = responses if len(rows) == 1 else responses.take(own)
        marked = {NO_RESPONSE: group.categories.max(axis=1) == MISSING}
        if screen and scored:
            scores = group if len(scored) == len(items) else group.select([x.id for x in scored])
            marked |= non_attempts(scores, scored)
        exclusions.update({rule: int(hit.sum()) for rule, hit in marked.items()})
        kept[own] = stays = ~np.any(list(marked.values()), axis=0)
        if stays.sum() < FEWEST_STUDENTS:
            raise EstimationError(
                f"{'The responses have' if label is None else f'Group {label} has'} "
                f"{stays.sum()} rows to calibrate on, and a calibration needs at least "
                f"{FEWEST_STUDENTS}. To score them from known parameters, use abilities."
            )
        groups.append(group if stays.all() else group.take(stays))
    return CalibrationSample(groups, kept, dict(exclusions))


def guarded_fit(
    items: Sequence[Item],
    groups: Sequence[Responses],
    options: Options,
    bank: SeparateCalibration | None,
) -> tuple[Fit, dict[str, Remedy]]:
    """The fit, and the items that were kept from setting its scale, each with the reason.

    As in the workflow, each group is first calibrated alone, and an item that needs a remedy there
    or has a caution in the bank is no anchor.
    """
    if bank is None and len(groups) == 1:
        return fit(items, groups, options), {}
    alone = [_alone(items, group, options) for group in groups]
    groups, skipped = _untied(groups, alone)
    if bank is None:
        if _unconnected(groups):
            raise EstimationError(
                f"No item that the groups share is fit to link by: {_reasons(skipped)}."
            )
        return fit(items, groups, options), skipped

    offered = [item.id for item in items if item.id in bank.estimates.items]
    unfit = {
        id: why for own in alone if own for id, why in own.remedies.items() if id not in skipped
    }
    unfit = {id: why for id, why in (unfit | dict(bank.remedies)).items() if id in offered}
    anchors = bank.estimates.items.select([id for id in offered if id not in unfit])
    if not len(anchors):
        raise EstimationError(f"No fixed item is fit to link by: {_reasons(unfit)}.")
    if len(groups) > 1 or (own := alone[0]) is None:
        return fit(items, groups, options, known=anchors, fixed=anchors.ids), skipped | unfit
    if Anchors.match(anchors, own.estimates.items, anchors.ids).reversed():
        own = own.reflected()
    return fixed_anchor_fit(items, groups[0], options, anchors, own), unfit


def _alone(items: Sequence[Item], group: Responses, options: Options) -> SeparateCalibration | None:
    """The group's separate calibration; None where its own responses cannot give one."""
    seen = [item for item, answered in zip(items, _seen(group), strict=True) if answered]
    try:
        found = fit(seen, [group.select([item.id for item in seen])], options)
    except EstimationError:
        return None
    if not found.outcome.converged:
        return None
    estimates = Estimates.exact(found.items)
    return SeparateCalibration(estimates, found.populations[0], found.remedies, has_students=True)


def _untied(
    groups: Sequence[Responses], alone: Sequence[SeparateCalibration | None]
) -> tuple[list[Responses], dict[str, Remedy]]:
    """Without a group's responses to an item that needs a remedy there and is sound in another."""
    calibrated = [own for own in alone if own]
    sound = {id for own in calibrated for id in own.estimates.items.ids if id not in own.remedies}
    result, skipped = [], dict[str, Remedy]()
    for group, own in zip(groups, alone, strict=True):
        if own and (unfit := {id: why for id, why in own.remedies.items() if id in sound}):
            skipped |= unfit
            categories = group.categories.copy(order="F")
            categories[:, np.isin(group.items, list(unfit))] = MISSING
            group = Responses(group.items, categories)
        result.append(group)
    return result, skipped


def _seen(group: Responses) -> Mask:
    seen: Mask = group.categories.max(axis=0) != MISSING
    return seen


def _unconnected(groups: Sequence[Responses]) -> list[int]:
    """The groups that no chain of shared items joins to the first."""
    seen = np.array([_seen(group) for group in groups])
    reached = np.arange(len(groups)) == 0
    for _ in groups:
        reached |= seen @ seen[reached].any(axis=0)
    return np.flatnonzero(~reached).tolist()


def _reasons(unfit: Mapping[str, Remedy]) -> str:
    return listing((f"{id} ({why})" for id, why in unfit.items()), 3)
