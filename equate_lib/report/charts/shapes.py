"""The strokes and texts that a chart is made of. Lengths are in points, and y runs down."""

from dataclasses import dataclass, field

import numpy as np

from equate_lib.report.charts.axes import Floats
from equate_lib.report.charts.typeface import text_width

SIZE = 8.0
LEADING = 9.5
INK, MUTED, GRID, ALERT = "#1c2530", "#566270", "#e3e7ec", "#c44e00"

# Safe for colour-blind readers. Dashes and symbols repeat the distinction for print in grey.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#222222", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("", "5 2", "1.3 1.7", "7 2 1.3 2", "3 3", "10 2.5", "5 1.5 1.3 1.5 1.3 1.5", "1.3 4")

# Path pieces that start at the symbol's centre. A dot is a very short, round-capped stroke,
# which the PDF renderer draws much faster than arcs.
DOT = "h.01"
SYMBOLS = (
    (DOT, 3.8),
    ("m-1.7 -1.7h3.4v3.4h-3.4z", 0.9),
    ("m-1.8 -1.8l3.6 3.6m0 -3.6l-3.6 3.6", 1.0),
    ("m-2.3 0h4.6m-2.3 -2.3v4.6", 1.0),
    ("m0 -2.5l2.5 2.5l-2.5 2.5l-2.5 -2.5z", 0.9),
)
RING = "m-3.2 0c0 -4.3 6.4 -4.3 6.4 0c0 4.3 -6.4 4.3 -6.4 0"
TRIANGLE = "m0 -3.8l3.5 6h-7z"


@dataclass(frozen=True)
class Shape:
    """An SVG path. A whole series is one path, since each element costs rendering time."""

    path: str
    stroke: str = ""
    width: float = 0.5
    dash: str = ""
    fill: str = ""
    opacity: float = 1.0
    rounded: bool = False


@dataclass(frozen=True)
class Text:
    """One line of text. A `turned` one reads upwards."""

    text: str
    x: float
    y: float
    anchor: str = "start"
    colour: str = INK
    bold: bool = False
    turned: bool = False

    @property
    def shift(self) -> float:
        """From the anchor to where the text starts. The PDF renderer is slow to work this out."""
        share = {"start": 0.0, "middle": 0.5, "end": 1.0}[self.anchor]
        return -share * text_width(self.text, SIZE, self.bold)


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def holds(self, x: Floats, y: Floats, margin: float = 0.01) -> np.ndarray:
        across = (x >= self.left - margin) & (x <= self.right + margin)
        return across & (y >= self.top - margin) & (y <= self.bottom + margin)

    def overlaps(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


@dataclass(frozen=True)
class Panel:
    """A chart or a legend, in the order of drawing. `curves` are cut off at the edge of `plot`."""

    plot: Box
    bottom: float
    grid: list[Shape] = field(default_factory=list)
    curves: list[Shape] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def segment(x1: float, y1: float, x2: float, y2: float) -> str:
    return f"M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}"


def stamp(x: Floats, y: Floats, symbol: str) -> str:
    return "".join(f"M{a:.1f} {b:.1f}{symbol}" for a, b in zip(x, y, strict=True))


def polyline(x: Floats, y: Floats) -> str:
    """A path through the points, less those that no eye could tell from a straight run."""
    keep = np.zeros(len(x), dtype=bool)
    keep[[0, -1]] = True
    points, spans = x + 1j * y, [(0, len(x) - 1)]
    while spans:
        first, last = spans.pop()
        if last - first < 2:
            continue
        chord, offsets = points[last] - points[first], points[first:last] - points[first]
        along = np.clip((offsets / chord).real, 0, 1) if chord else 0
        gaps = np.abs(offsets - along * chord)
        if gaps.max() > 0.06:
            middle = first + int(gaps.argmax())
            keep[middle] = True
            spans += [(first, middle), (middle, last)]
    return "M" + "L".join(f"{point.real:.2f} {point.imag:.2f}" for point in points[keep])


def unbroken_runs(*series: Floats) -> list[np.ndarray]:
    """The indices of each stretch in which no series has a missing value."""
    known = np.flatnonzero(~np.isnan(series).any(axis=0))
    return np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if known.size else []


def line_shape(path: str, order: int) -> Shape:
    return Shape(path, COLOURS[order % len(COLOURS)], 1.2, DASHES[order % len(DASHES)])


def band_shape(path: str, order: int) -> Shape:
    return Shape(path, fill=COLOURS[order % len(COLOURS)], opacity=0.16)


def symbol_shape(x: Floats, y: Floats, order: int) -> Shape:
    symbol, width = SYMBOLS[order % len(SYMBOLS)]
    return Shape(stamp(x, y, symbol), COLOURS[order % len(COLOURS)], width, rounded=True)
