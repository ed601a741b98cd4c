"""The sections of a test's settings. The docstrings of the fields are the config reference."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from equate_lib.config.choices import GUESSING_SHAPES, Distribution, Family, HoldSlope

Method = Literal[
    "mean_mean", "mean_sigma", "haebara", "stocking_lord", "fixed_anchor", "concurrent"
]
Ability = Literal["eap", "ml", "wle"]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Words = Annotated[str, Field(min_length=1)]
# One value may stand without its brackets.
AS_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Texts = Annotated[list[str], AS_LIST]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
    )


class Codes(Section):
    omitted: Texts = []
    """Values that mean a skipped item. They score 0."""
    not_reached: Texts = []
    """Values that mean the student stopped before the item. They score 0."""
    not_presented: Texts = []
    """Values that mean the student was not given the item. They never score 0."""
    multiple: Texts = []
    """Values that mean several marks. They score 0."""
    condition: Texts = []
    """Condition codes of constructed responses, such as B, I, L, T and M. They score 0."""


def _one_value(value: Any) -> Any:
    if isinstance(value, str) and re.search("[,;]", value):
        raise ValueError(f"a list needs brackets, as in [{value.replace(';', ',')}]")
    return value


class Exclusion(Section):
    column: Words
    """A column of the response file."""
    values: Annotated[Texts, BeforeValidator(_one_value)] = []
    """The values that exclude a student. The config is shared with the results, so ids and names
    belong in a `file`."""
    file: Words | None = None
    """A table that lists them instead, under the column's name."""
    reason: str = ""
    """The rule's name in the report."""
    scored: bool = True
    """Whether these students still get scores and count in impact. False suits voided tests."""

    @model_validator(mode="after")
    def _has_values(self) -> "Exclusion":
        if bool(self.values) == bool(self.file):
            raise ValueError("give either values or a file of them")
        return self


class SampleRules(Section):
    exclude: list[Exclusion] = []
    """Rules that keep students out of the calibration sample, counted in order."""
    duplicates: Literal["refuse", "keep_first", "keep_last", "exclude"] = "refuse"
    """What to do when a student id is repeated. Records that go are not scored either."""
    min_answered: int = Field(default=1, ge=0)
    """A student who answered fewer items is scored but is not in the calibration sample."""
    min_share_answered: Share = 0.25
    """The same for a smaller share of the items that the student was given."""
    screen: bool = True
    """The same for those who stopped early or scored far below guessing, where there are many more
    of them than weak students who tried would explain. It finds omits that were scored 0."""
    not_reached: Literal["missing", "wrong"] = "missing"
    """How calibration treats a not-reached code."""


class Intervention(Section):
    item: Words
    """The item's id."""
    action: Literal["fix_c", "collapse", "do_not_score", "accept"]
    """`accept` changes nothing: it records that a doubt about the item was reviewed."""
    value: Annotated[float, Field(ge=0, lt=1)] | None = None
    """For `fix_c`, the lower asymptote."""
    scores: list[int] | None = None
    """For `collapse`, the new score for each old one from the lowest up, such as [0, 1, 1, 2]."""
    form: str | None = None
    """The one form it applies to. By default, every form."""
    reason: Words
    """Printed in the report."""
    by: str = ""
    """Who decided."""

    @model_validator(mode="after")
    def _complete(self) -> "Intervention":
        if (self.action == "fix_c") != (self.value is not None):
            raise ValueError("fix_c needs a value, and no other action takes one")
        if (self.action == "collapse") != (self.scores is not None):
            raise ValueError("collapse needs scores, and no other action takes them")
        if self.scores is not None:
            rises = {high - low for low, high in zip(self.scores, self.scores[1:], strict=False)}
            if 1 not in rises or not rises <= {0, 1} or self.scores[0] < 0:
                raise ValueError("scores must rise by 0 or 1 at each step, as in [0, 1, 1, 2]")
        return self


PriorSetting = Annotated[dict[Family, tuple[float, float]], Field(min_length=1, max_length=1)]
FAMILIES = {"a": ("lognormal", "normal"), "b": ("normal",), "c": ("beta", "logit_normal")}


class PriorSettings(Section):
    a: PriorSetting | None = None
    """`{lognormal: [mean, sd]}` of log a, or `{normal: [mean, sd]}`, on the metric of `D`."""
    b: PriorSetting | None = None
    """`{normal: [mean, sd]}`, on each difficulty, step or threshold."""
    c: PriorSetting | None = {"beta": GUESSING_SHAPES}
    """`{beta: [alpha, beta]}`, `{logit_normal: [mean, sd]}` or `none`."""

    @model_validator(mode="before")
    @classmethod
    def _from_words(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: None if prior == "none" else prior for key, prior in value.items()}
        if value not in ("default", "none"):
            raise ValueError("give default, none, or a prior for each of a, b and c")
        return {} if value == "default" else {"c": None}

    @model_validator(mode="after")
    def _proper(self) -> "PriorSettings":
        for letter, prior in self:
            if prior is None:
                continue
            ((family, (first, second)),) = prior.items()
            if family not in FAMILIES[letter]:
                raise ValueError(f"a prior on {letter} is {' or '.join(FAMILIES[letter])}")
            if second <= 0 or (family == "beta" and min(first, second) < 1):
                raise ValueError("a prior needs an sd above 0, or beta shapes of at least 1")
        return self


class CalibrationGrid(Section):
    spacing: float = Field(ge=0.01, le=1)
    """Between nodes, in standard deviations of each group."""
    reach: float = Field(default=6, ge=3, le=15)
    """How many standard deviations the nodes extend on either side."""


class CalibrationSettings(Section):
    estimator: Literal["mml", "jml"] = "mml"
    """Marginal maximum likelihood, or joint for Rasch and partial credit items."""
    population: Distribution = "auto"
    """The shape of each group's abilities. `auto` is `smooth` if any form rejects `normal`."""
    without_students: Literal["centred", "standard"] = "centred"
    """The normal group that stands in on a form with no students: centred on its items, or
    N(0, 1)."""
    priors: PriorSettings = PriorSettings()
    """`default`, `none`, or a prior for each parameter."""
    grid: CalibrationGrid | None = None
    """The quadrature. By default it is chosen from the data."""
    tolerance: float = Field(default=1e-5, ge=1e-9, le=1e-2)
    """The largest remaining change in any parameter at convergence."""
    max_cycles: int = Field(default=2000, ge=1, le=100_000)
    """A fit that has not converged by then yields no table."""
    fit_ability: Ability = "wle"
    """The abilities behind infit, outfit and Q3. Under `jml` they are always `ml`."""

    @model_validator(mode="after")
    def _shape_is_estimable(self) -> "CalibrationSettings":
        if self.estimator == "jml" and self.population in ("smooth", "histogram"):
            raise ValueError(f"jml fits no distribution, so population {self.population} needs mml")
        return self


class LinkingGrid(Section):
    low: float = Field(default=-4, alias="from")
    """The lowest point: on the base scale, or under `students` in SDs from their mean."""
    to: float = 4
    """The highest point."""
    points: int = Field(default=81, ge=3, le=2001)
    """How many points."""
    weights: Literal["students", "equal", "normal", "gauss_hermite"] = "students"
    """`students` weighs by the new group's fitted density, on its own scale. `normal` weighs by
    N(0, 1). `gauss_hermite` also places the points, at most 150. A grid that gives `from`, `to` or
    `points` is `equal` unless it says otherwise."""

    @model_validator(mode="before")
    @classmethod
    def _equal_where_placed(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.keys() & {"from", "to", "points"}:
            return {"weights": "equal"} | value
        return value

    @model_validator(mode="after")
    def _rising(self) -> "LinkingGrid":
        if self.low >= self.to:
            raise ValueError("from must be below to")
        if self.weights == "gauss_hermite" and self.points > 150:
            raise ValueError("gauss_hermite takes at most 150 points")
        return self


class LinkingSettings(Section):
    methods: Annotated[list[Method], AS_LIST] = [
        "mean_mean",
        "mean_sigma",
        "haebara",
        "stocking_lord",
        "fixed_anchor",
        "concurrent",
    ]
    """The methods to compare. A test of adaptive forms alone has none by default."""
    official: Literal[Method, "pre_equated"] | None = None
    """Gives the score tables. By default `stocking_lord`; `haebara` where an anchor has no true
    score; the first listed if neither is. Under `pre_equated` the bank's parameters give them, and
    the methods only check them. That is the default for a test of adaptive forms."""
    anchor_values: Literal["new", "bank"] = "new"
    """Whether the final anchors are scored by this year's estimates, or by the values that they are
    linked to. Under `bank`, next year's bank gives this year's table."""
    grid: LinkingGrid = LinkingGrid()
    """Where Haebara and Stocking-Lord compare the curves."""
    symmetric: bool = False
    """Add the loss in the other direction."""
    dichotomous_curves: int = Field(default=2, ge=1, le=2)
    """Curves of a 0/1 item in Haebara's loss: 2 as Baker counts, 1 as plink does."""
    category_weights: dict[str, list[float]] = {}
    """For an anchor, its categories' weights in Stocking-Lord's true score. By default, scores."""
    hold_slope: HoldSlope = "all_unit"
    """A is held at 1 where all anchors are Rasch or partial credit items. Under `any_unit` one is
    enough, which is right only if its slope is the same on both forms."""

    @model_validator(mode="after")
    def _official_is_listed(self) -> "LinkingSettings":
        if self.official not in (None, "pre_equated", *self.methods):
            raise ValueError(f"the official method {self.official} must be among the methods")
        return self

    def methods_to_run(self) -> list[str]:
        return list(dict.fromkeys([*self.methods, *filter(None, [self.official])]))


class Decision(Section):
    item: Words
    """The anchor's id."""
    action: Literal["keep", "drop"]
    """Overrides the drift rule."""
    reason: Words
    """Printed in the report and in anchors.csv."""
    by: str = ""
    """Who decided."""
    form: str | None = None
    """The one new form it applies to. By default, every form."""


Screen = Literal[
    "default", "robust_z", "displacement", "rmsd", "identity_line", "delta_plot", "lord", "raju"
]


class DriftLimits(Section):
    shift: Positive = 0.15
    """Default rule: the smallest change that matters, in standard deviations of ability."""
    p: Annotated[float, Field(gt=0, lt=1)] = 0.002
    """Default rule, Lord's chi-square and Raju's area: the significance level."""
    robust_z: Positive = 2.576
    """On log a and on b."""
    displacement: Positive = 0.3
    """In units of theta."""
    rmsd: Annotated[list[Positive], AS_LIST, Field(min_length=1)] = [0.1, 0.15, 0.225, 0.3, 0.375]
    """For items of 1, 2, ... points; the last serves for longer items."""
    distance: Positive = 3
    """From the identity line or the delta plot's axis, in standard deviations of the distances."""


class AnchorSetChecks(Section):
    count: int = 16
    """The fewest anchors."""
    share: Share = 0.2
    """The smallest share of the form's points."""
    correlation: Share = 0.95
    """The lowest correlation of difficulties."""
    sd_ratio: tuple[float, float] = (0.9, 1.1)
    """The range for the ratio of their standard deviations, after linking."""
    content_gap: Share = 0.1
    """The largest gap between a content area's share of the anchors and of the form."""
    position_shift: int = 5
    """The most places an anchor may move."""


class AnchorSettings(Section):
    items: Texts | None = None
    """By default the map's anchors, else every shared item."""
    on_drift: Literal["drop", "keep"] = "drop"
    """`keep` only flags."""
    decisions: list[Decision] = []
    """Staff decisions on single anchors."""
    rule: Screen = "default"
    """The statistic that flags an anchor."""
    limits: DriftLimits = DriftLimits()
    """Where each statistic flags."""
    max_dropped: Share = 0.2
    """The rule stops at this share of the anchors, and the test then needs a decision."""
    min_kept: int = Field(default=5, ge=1)
    """The rule never leaves fewer anchors than this."""
    by_passage: bool = False
    """Drop a flagged anchor's whole passage."""
    checks: AnchorSetChecks = AnchorSetChecks()
    """What the final anchor set is held to. A miss is reported and changes nothing."""


class Flags(Section):
    p: tuple[Share, Share] = (0.1, 0.95)
    """The usual range of an item's mean, as a share of its points."""
    r_total: float = 0.2
    """The lowest usual item-total correlation."""
    omitted: Share = 0.05
    """The highest usual share of omits."""
    rare_score: Share = 0.03
    """The lowest usual share at each score of a polytomous item."""
    mean_square: tuple[Positive, Positive] = (0.7, 1.3)
    """The usual range of infit."""
    rmsd: Positive = 0.05
    """The largest usual gap between an item's curves and its responses."""
    q3: Positive = 0.2
    """The largest usual residual correlation, above the form's mean."""
    impact_move: Positive = 3
    """The largest usual move in the percent at or above a cut, in points."""


class DifSettings(Section):
    purify: bool = True
    """Match a second time without the C items."""
    min_focal: int = Field(default=100, ge=0)
    """A smaller focal group gets no class."""
    min_reference: int = Field(default=100, ge=0)
    """The same for the reference group."""
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The significance level."""
    delta_b: Positive = 1.0
    """The Mantel-Haenszel delta at which class B starts."""
    delta_c: Positive = 1.5
    """The same for class C."""
    smd_b: Positive = 0.17
    """For polytomous items, the effect size at which class B starts."""
    smd_c: Positive = 0.25
    """The same for class C."""
