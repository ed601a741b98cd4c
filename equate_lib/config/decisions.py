"""When a check asks for a decision, and how staff record theirs."""

from typing import Annotated, Literal

from pydantic import Field

from equate_lib.config.settings import Positive, Section, Words

# Those that `accepted` settles. The others are about one item, and are settled item by item.
FormCheck = Literal[
    "anchor_agreement",
    "too_few_anchors",
    "anchor_group",
    "anchor_spread",
    "link_error",
    "cross_check",
    "other_method",
    "post_equating",
    "unanswered",
    "parameter_drift",
    "untaken_table",
    "routing",
]
ItemCheck = Literal[
    "flagged_anchors",
    "suspect_key",
    "negative_slope",
    "no_finite_estimate",
    "bank_caution",
    "changed_key",
]


class CheckLimits(Section):
    students: Positive = 1
    """A doubt matters if it would carry more than this percent of the students across a cut."""
    p: Annotated[float, Field(gt=0, lt=1)] = 0.005
    """A doubt is beyond chance if its p is under this, allowing for the number of comparisons."""
    group_p: Annotated[float, Field(gt=0, lt=1)] = 0.02
    """The same for groups of anchors, whose test is cautious already since it allows for drift."""
    link_error: tuple[Positive, Positive] = (1.5, 4)
    """The largest standard error of a cut, in percent of the students, is three times the sampling
    error of a percent among so many students, held within this range."""


class Acceptance(Section):
    check: FormCheck
    """The check's name in decisions.csv."""
    form: str | None = None
    """The one form it applies to. By default, every form."""
    reason: Words
    """Printed in the report and in decisions.csv."""
    by: Words
    """Who decided."""
