"""The settings of tests whose items are chosen for each student: adaptive and multistage ones."""

from itertools import pairwise
from typing import Annotated, Any

from pydantic import Field, model_validator

from equate_lib.config.conventions import with_defaults
from equate_lib.config.settings import Positive, Section, Texts
from equate_lib.readers.cells import fold


class Route(Section):
    to: Annotated[Texts, Field(min_length=1)]
    """The modules that can follow, from the easiest to the hardest."""
    theta_cuts: list[float] = []
    """A student goes on to the next harder module if the tabled theta so far reaches its cut."""
    raw_cuts: list[float] = []
    """The same on the raw score so far."""

    @model_validator(mode="after")
    def _a_cut_between_modules(self) -> "Route":
        cuts = self.theta_cuts or self.raw_cuts
        if self.theta_cuts and self.raw_cuts:
            raise ValueError("give theta_cuts or raw_cuts, not both")
        if len(cuts) != len(self.to) - 1 or any(low >= high for low, high in pairwise(cuts)):
            raise ValueError("give a cut between each module under `to` and the next, rising")
        return self


class Fill(Section):
    to: int = Field(ge=1, le=500)
    """A shorter adaptive test is filled to this many items with wrong answers, and has no
    subscores."""
    a: Positive | None = None
    """The slope of those items, on the metric of `D`. By default the mean of the pool's 0/1
    items."""
    b: float | None = None
    """Their difficulty, with the same default."""


def with_adaptive_defaults(test: dict[str, Any]) -> dict[str, Any]:
    """What follows from `delivery: adaptive` for the settings that are not stated."""
    forms = {name: x for name, x in test["forms"].items() if isinstance(x, dict)}
    adaptive = [name for name, x in forms.items() if fold(str(x.get("delivery"))) == "adaptive"]
    if not adaptive:
        return test
    linking = test["linking"] if isinstance(test.get("linking"), dict) else {}
    official = linking.get("official")
    named = [official] if isinstance(official, str) and fold(official) != "pre_equated" else []
    asks_for_a_link = bool(linking.get("methods") or named)
    defaults: dict[str, Any] = {"scoring": {"ability": "ml"}}
    if fold(str(test.get("conventions"))) == "textbook":
        defaults["scoring"]["prior"] = (0, 1)
    new = [name for name in adaptive if name != test.get("base")]
    defaults["forms"] = {
        name: {"recalibrate": asks_for_a_link}
        for name in new
        if forms[name].get("responses") and not forms[name].get("scored_from")
    }
    others = [x for name, x in forms.items() if name not in adaptive and name != test.get("base")]
    if all(form.get("scored_from") for form in others):
        defaults["linking"] = {"official": "pre_equated"}
        recalibrates = any(forms[name].get("recalibrate", asks_for_a_link) for name in new)
        methods = dict.fromkeys([*named, "stocking_lord", "haebara"])
        defaults["linking"]["methods"] = list(methods) if recalibrates else named
    merged: dict[str, Any] = with_defaults(defaults, test)
    return merged | {"forms": {name: merged["forms"][name] for name in test["forms"]}}
