"""What staff must settle before a test's tables go out, and the status that follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from equate_lib.config.schema import TestConfig
from equate_lib.design import FEWEST_TO_SCREEN
from equate_lib.readers.table import fold

READY, NEEDS_DECISION, FAILED = "ready", "needs decision", "failed"

Check = Literal[
    "too_few_anchors", "flagged_anchors", "negative_slope", "no_finite_estimate", "suspect_key"
]
DOUBTFUL_REMEDIES: dict[str, Check] = {
    "negative_slope": "negative_slope",
    "held_slope": "no_finite_estimate",
}


@dataclass(frozen=True)
class OpenDecision:
    """A check that failed, and that the config does not yet settle."""

    check: Check
    """Which check."""
    form: str
    """The form on which it failed."""
    items: tuple[str, ...] = ()
    """The anchors that are flagged but still in the link, or the one doubtful item."""
    n_anchors: int = 0
    """For `too_few_anchors`, the anchors in the link."""
    key: str = ""
    """For `suspect_key`, the item's key."""
    likely_key: str = ""
    """For `suspect_key`, the option that abler students choose, if one stands out."""


def open_decisions(config: TestConfig, tables: Mapping[str, pd.DataFrame]) -> list[OpenDecision]:
    """Those on the links first, then those on single items."""
    return [
        *_too_few_anchors(config, tables["linking"]),
        *_flagged_anchors(tables["anchors"]),
        *_doubtful_items(config, tables["remedies"], tables["item_statistics"]),
    ]


def status(config: TestConfig, tables: Mapping[str, pd.DataFrame]) -> str:
    """Of a test that ran to its end: READY or NEEDS_DECISION."""
    return NEEDS_DECISION if open_decisions(config, tables) else READY


def _too_few_anchors(config: TestConfig, linking: pd.DataFrame) -> list[OpenDecision]:
    """Drift in one or two anchors looks just like a change in the students."""
    fewest = min(FEWEST_TO_SCREEN, config.anchors.min_kept)
    return [
        OpenDecision("too_few_anchors", link["form"], n_anchors=int(link["n_anchors"]))
        for link in linking.to_dict("records")
        if link["official"] and link["n_anchors"] < fewest
    ]


def _flagged_anchors(anchors: pd.DataFrame) -> list[OpenDecision]:
    """Anchors that stay in the link only because the drift rule may drop no more."""
    undecided = anchors[anchors["needs_decision"].eq(True)]
    return [
        OpenDecision("flagged_anchors", str(form), tuple(rows["item"]))
        for form, rows in undecided.groupby("form", sort=False)
    ]


def _doubtful_items(
    config: TestConfig, remedies: pd.DataFrame, statistics: pd.DataFrame
) -> list[OpenDecision]:
    """One decision for each item. A suspect key explains a bad slope, so it takes its place."""
    doubts = {}
    for kind, check in DOUBTFUL_REMEDIES.items():
        for form, item in remedies.loc[remedies["kind"] == kind, ["form", "item"]].to_numpy():
            doubts[form, item] = OpenDecision(check, form, (item,))
    suspects = statistics[statistics["suspect_key"].eq(True)]
    for form, item, key, likely_key in suspects[["form", "item", "key", "likely_key"]].to_numpy():
        doubts[form, item] = OpenDecision(
            "suspect_key", form, (item,), key=key, likely_key=likely_key
        )

    # Field-test items count in no score, so they hold nothing up.
    on_trial = statistics[statistics["role"] == "field_test"]
    field_test = set(zip(on_trial["form"], on_trial["item"], strict=True))
    return [
        decision
        for (form, item), decision in doubts.items()
        if (form, item) not in field_test and not _accepted(config, form, item)
    ]


def _accepted(config: TestConfig, form: str, item: str) -> bool:
    return any(
        intervention.action == "accept"
        and intervention.form in (None, form)
        and fold(intervention.item) == fold(item)
        for intervention in config.interventions
    )
