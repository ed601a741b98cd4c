"""What a figure shows. `layout` works out where it goes, and chart.svg.j2 draws it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import nan

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Line:
    """A curve, broken wherever a value is missing."""

    label: str
    x: ArrayLike
    y: ArrayLike


@dataclass(frozen=True)
class Points:
    """A scatter. Points that are `marked` get another shape, and their name beside them.

    The point at position `outlier` is named too.
    """

    label: str
    x: ArrayLike
    y: ArrayLike
    names: Iterable[object] = ()
    marked: ArrayLike = ()
    outlier: int | None = None


@dataclass(frozen=True)
class Band:
    """The shaded area between two curves."""

    label: str
    x: ArrayLike
    low: ArrayLike
    high: ArrayLike


@dataclass(frozen=True)
class Rule:
    """A reference line, vertical at `x` or horizontal at `y`, labelled in the plot."""

    label: str
    x: float | None = None
    y: float | None = None


@dataclass(frozen=True)
class Intervals:
    """A forest plot: a named row for each estimate, with a bar to each limit that is known."""

    label: str
    names: Iterable[object]
    estimate: ArrayLike
    low: ArrayLike = nan
    high: ArrayLike = nan


Mark = Line | Points | Band | Rule | Intervals


@dataclass(frozen=True)
class Chart:
    """One plot. `identity` gives both axes the same range and draws the line y = x."""

    title: str
    x_label: str
    y_label: str
    marks: Sequence[Mark]
    identity: bool = False
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Figure:
    """Charts under one caption, 1 to 4 across, or 6 as thumbnails.

    `alt` is read out in place of the picture.
    """

    caption: str
    alt: str
    charts: Sequence[Chart]
    columns: int = 1
