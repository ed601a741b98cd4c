"""Where on theta, and with what weights, a link is judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from equate_lib.config.choices import HoldSlope
from equate_lib.scales import Population, Quadrature

if TYPE_CHECKING:
    from equate_lib.config.settings import LinkingGrid, LinkingSettings


@dataclass(frozen=True)
class Criterion:
    """How a link is judged. The curves are compared on either scale or, added up, on both."""

    on_base: Quadrature | None = field(default_factory=Quadrature.uniform)
    on_new: Quadrature | None = None
    # Baker counts both curves of a 0/1 item in Haebara's loss; plink counts one.
    dichotomous_curves: int = 2
    # Baker's weights of the categories in a true score, where they are not the scores.
    category_weights: Mapping[str, Sequence[float]] = field(default_factory=dict)
    hold_slope: HoldSlope = "all_unit"


def stated_criterion(settings: "LinkingSettings", base: Population, new: Population) -> Criterion:
    """For a link between forms with these students, each on its own scale."""
    among_students = settings.grid.weights == "students"
    on_base = settings.symmetric or not among_students
    on_new = settings.symmetric or among_students
    return Criterion(
        _quadrature(settings.grid, base) if on_base else None,
        _quadrature(settings.grid, new) if on_new else None,
        settings.dichotomous_curves,
        settings.category_weights,
        settings.hold_slope,
    )


def _quadrature(grid: "LinkingGrid", students: Population) -> Quadrature:
    if grid.weights == "gauss_hermite":
        return Quadrature.gauss_hermite(grid.points)
    equal = Quadrature.uniform(grid.low, grid.to, grid.points)
    if grid.weights == "equal":
        return equal
    normal = Population().weigh(equal.nodes)
    return students.place(normal) if grid.weights == "students" else normal
