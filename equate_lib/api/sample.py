"""The calibration sample of responses that come in one frame, by the workflow's rules."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.arrays import Integers, Mask
from equate_lib.calibration.attempts import non_attempts
from equate_lib.calibration.separate import FEWEST_STUDENTS
from equate_lib.errors import EstimationError, InputError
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
    if apart := unconnected([seen_items(responses.take(own)) for own in rows.values()]):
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


def seen_items(group: Responses) -> Mask:
    seen: Mask = group.categories.max(axis=0) != MISSING
    return seen


def unconnected(ties: Sequence[Mask]) -> list[int]:
    """The groups that no chain of shared items joins to the first, from each one's (item,) mask."""
    seen = np.array(ties)
    reached = np.arange(len(ties)) == 0
    for _ in ties:
        reached |= seen @ seen[reached].any(axis=0)
    return np.flatnonzero(~reached).tolist()
