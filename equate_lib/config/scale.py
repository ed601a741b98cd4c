"""The reporting scale, and the rules by which students get their scores on it."""

from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from equate_lib.config.settings import Ability, Positive, Section, Share
from equate_lib.config.tailored import Fill

Rounding = Literal["half_up", "half_even", "down", "up"]
OntoCut = Literal["first_above", "last_below", "nearest"]


class ScoringSettings(Section):
    official: Literal["raw_score", "pattern"] = "raw_score"
    """Whether a student's scale score comes from the score table or from the whole pattern. On an
    adaptive form it always comes from the pattern."""
    ability: Ability = "eap"
    """The pattern-based ability in each student's record. Under `official: pattern` it gives the
    score, and is `ml` by default, as in a test with an adaptive form."""
    prior: tuple[float, Positive] | None = None
    """The mean and SD of the EAP's normal prior. By default it is the form's fitted group."""
    extreme_patterns: Literal["limits", "half_point"] = "limits"
    """A pattern with no finite estimate takes the lowest or highest theta. Under `half_point`, one
    that is all wrong or all right first has its flattest item moved half a point inward."""
    theta_limits: tuple[float, float] | None = None
    """Those two thetas. By default LOSS and HOSS, or else the ends of the score table, or 6 from a
    pool's middle. On a multistage form they are also the ends of each path's table."""
    max_error: Positive | None = None
    """The largest standard error of an adaptive score, on theta. By default 2.5, times the scale's
    unit where the pool's slopes show that to be far from 1."""
    fill: Fill | None = None
    """For adaptive tests that end early. By default they are scored on the items given."""
    table_theta: Literal["inverse_tcc", "summed_eap"] = "inverse_tcc"
    """How the score table turns a raw score into theta."""
    extreme_adjustment: float = Field(default=0.3, gt=0, le=0.5)
    """Zero, chance-level and perfect scores take the theta of a score this far inside."""
    extreme_scores: Literal["ends", "adjusted"] = "ends"
    """Under `ends` they then move out to LOSS and HOSS, where those are given."""
    below_chance: Literal["lowest", "interpolated"] = "lowest"
    """Scores at or below chance all take the lowest score's theta, or lie on a straight line from
    it to the first score above chance."""
    min_items: int = Field(default=10, ge=0)
    """A student who was given fewer scored items gets no score, unless they are over half of the
    version's. With 1, any item is enough."""
    new_weight: Share = 0.5
    """The new group's weight in the synthetic population of the observed-score methods."""
    smoothing_degree: int = Field(default=4, ge=0, le=8)
    """Of the log-linear presmoothing in the classical cross-check; 0 for none."""
    extrapolate: bool = False
    """Give equipercentile equivalents outside the data too, as R's equate package does."""

    @model_validator(mode="before")
    @classmethod
    def _ml_for_patterns(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("official") == "pattern":
            return {"ability": "ml"} | value
        return value

    @model_validator(mode="after")
    def _rising(self) -> "ScoringSettings":
        if self.theta_limits and self.theta_limits[0] >= self.theta_limits[1]:
            raise ValueError("theta_limits gives the lowest theta and then the highest")
        return self


class ScaleSettings(Section):
    slope: Positive | None = None
    """Scale score = slope × theta + intercept, rounded. Give these two, `points` or `at_cuts`."""
    intercept: float | None = None
    """See `slope`."""
    points: Annotated[list[tuple[float, float]], Field(min_length=2, max_length=2000)] | None = None
    """Pairs of [theta, scale score]. The first and last segments go on beyond them."""
    between: Literal["line", "step"] = "line"
    """Under `step`, `points` is a table: a theta takes the score of the last pair that it
    reaches."""
    at_cuts: Annotated[dict[str, float], Field(min_length=2)] | None = None
    """The scale scores of two or more levels of `theta_cuts`, which then serve as `points`."""
    round_to: Positive = 1
    """Scale scores are multiples of this."""
    rounding: Rounding = "half_up"
    """To the nearest multiple, with a half going up or to the even one; or always down or up."""
    loss: int | None = None
    """The lowest obtainable scale score. Zero and chance-level scores get it."""
    hoss: int | None = None
    """The highest obtainable scale score. A perfect score gets it."""
    onto_cut: OntoCut | None = None
    """Gives one raw score each cut's own scale score, if none has it: the first above the cut, the
    last below it, or the nearer of the two. The last two can lower a raw cut."""
    max_csem: Positive | None = None
    """The largest conditional SEM that is reported, in scale points."""

    @model_validator(mode="after")
    def _proper(self) -> "ScaleSettings":
        is_line = self.slope is not None or self.intercept is not None
        if is_line + bool(self.points) + bool(self.at_cuts) != 1:
            raise ValueError("give one of: slope and intercept, points, or at_cuts")
        if is_line and (self.slope is None or self.intercept is None):
            raise ValueError("give both slope and intercept")
        if any(a[0] >= b[0] or a[1] >= b[1] for a, b in pairwise(self.points or ())):
            raise ValueError("both the thetas and the scores of points must rise")
        if self.between == "step" and not self.points:
            raise ValueError("between: step needs points")
        if self.loss is not None and self.hoss is not None and self.loss >= self.hoss:
            raise ValueError("loss must be below hoss")
        return self


class SubscoreSettings(Section):
    report: bool = True
    """Whether to score the map's `content` categories, where a form has two or more."""
    min_items: int = Field(default=3, ge=2)
    """A category with fewer scored items gets no subscore."""
    band: Positive = 1.5
    """A subscore is below or above the proficient cut if it lies this many SEMs from it."""
    augmented: Literal["haberman", "wainer"] | None = None
    """Adds an estimate that borrows from the total, or from the other subscores."""
