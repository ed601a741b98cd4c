"""Takes flagged anchors out of the link one at a time, and keeps the trail."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from equate_lib.design import FEWEST_TO_SCREEN
from equate_lib.errors import InputError
from equate_lib.linking.anchors import Anchors
from equate_lib.scales import Link
from equate_lib.screening.screens import Screens


@dataclass(frozen=True)
class Policy:
    rule: str = "default"
    drop: bool = True
    max_dropped: float = 0.2
    min_kept: int = 5
    passages: Mapping[str, str] = field(default_factory=dict)  # items that go together
    keep: Collection[str] = ()  # by staff decision, as is the next
    remove: Sequence[str] = ()


@dataclass(frozen=True)
class Step:
    items: tuple[str, ...]  # the first is the cause
    statistic: float
    before: Link
    after: Link
    by_rule: bool


@dataclass(frozen=True)
class Purified:
    kept: Anchors
    link: Link
    steps: tuple[Step, ...]
    flagged: frozenset[str]
    undecided: tuple[str, ...]  # flagged, but the cap or the minimum stopped the rule


def purify(screens: Screens, policy: Policy, relink: Callable[[Anchors], Link]) -> Purified:
    """Staff decisions come first. The cap limits what the rule may drop, not what staff may."""
    kept = screens.anchors
    link = relink(kept)
    if len(kept) < FEWEST_TO_SCREEN and not policy.remove:
        return Purified(kept, link, (), frozenset(), ())
    verdicts = screens.verdicts(policy.rule, kept, link)
    if policy.rule != "default" and verdicts["statistic"].isna().all():
        raise InputError(
            f"anchors.rule: {policy.rule} cannot be computed for these anchors. It may need "
            "standard errors, responses on both forms or another model. Choose another rule."
        )
    steps: list[Step] = []
    flagged: set[str] = set()
    allowance = int(policy.max_dropped * len(kept) + 1e-9)
    by_staff = [id for id in policy.remove if id in kept.ids]
    while True:
        over = _over_the_limit(verdicts)
        suspects = [id for id in over if id in kept.ids and id not in policy.keep]
        if len(kept) < FEWEST_TO_SCREEN or not policy.drop:
            suspects = []
        by_rule = not by_staff
        if by_rule:
            room = min(allowance, len(kept) - policy.min_kept)
            if not (unit := _first_that_fits(suspects, room, kept, policy)):
                break
            allowance -= len(unit)
        else:
            unit = (by_staff.pop(0),)
        flagged.update(id for id in unit if id in over)
        kept, before = kept.without(unit), link
        link = relink(kept)
        steps.append(Step(unit, float(verdicts["statistic"][unit[0]]), before, link, by_rule))
        verdicts = screens.verdicts(policy.rule, kept, link)
    if len(kept) >= FEWEST_TO_SCREEN:
        flagged.update(over)
    return Purified(kept, link, tuple(steps), frozenset(flagged), tuple(suspects))


def _over_the_limit(verdicts: pd.DataFrame) -> list[str]:
    """The worst first."""
    over = verdicts[verdicts["excess"] > 1]
    return list(over.sort_values("excess", ascending=False, kind="stable").index)


def _first_that_fits(
    suspects: Sequence[str], room: int, kept: Anchors, policy: Policy
) -> tuple[str, ...]:
    """The worst suspect that there is room to drop, followed by the rest of its passage."""
    for cause in suspects:
        passage = policy.passages.get(cause)
        others = [id for id in kept.ids if id != cause and id not in policy.keep]
        unit = (cause, *(id for id in others if passage and policy.passages.get(id) == passage))
        if len(unit) <= room:
            return unit
    return ()
