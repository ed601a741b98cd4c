"""Labels inside a plot, kept apart from each other and, where there is room, from the data."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equate_lib.report.charts.axes import Floats
from equate_lib.report.charts.shapes import (
    LEADING,
    MUTED,
    SIZE,
    Box,
    Panel,
    Shape,
    Text,
    segment,
)
from equate_lib.report.charts.typeface import shorten, text_width

DIRECTIONS = ((1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, 1), (-1, -1), (1, 1))
SLANTS = ((1, 0.4), (1, -0.4), (-1, 0.4), (-1, -0.4), (0.5, 1), (0.5, -1), (-0.5, 1), (-0.5, -1))
DISTANCES = (5.0, 12.0, 21.0, 32.0, 45.0)
LATER_OPTION = 0.05  # the cost of each step down the list of places


class NamedPoint(NamedTuple):
    name: str
    x: float
    y: float
    colour: str


class Labels:
    """Adds labels to a panel one by one, each in the best place still free."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.ink = np.empty((3, 0))  # x, y and the cost of covering each spot
        self.taken: list[Box] = []
        self.left_out = 0

    def avoid(self, x: Floats, y: Floats, cost: float = 3.0) -> None:
        self.ink = np.hstack([self.ink, [x, y, np.full(len(x), cost)]])

    def avoid_curve(self, x: Floats, y: Floats, cost: float = 0.3) -> None:
        steps = np.linspace(0, len(x) - 1, 100)
        self.avoid(np.interp(steps, range(len(x)), x), np.interp(steps, range(len(y)), y), cost)

    def name_points(self, points: Sequence[NamedPoint]) -> None:
        self.taken += [Box(x - 3.5, y - 3.5, 7, 7) for _, x, y, _ in points]
        for name, x, y, colour in points:
            text, width = self._fit(name)
            options = []
            for distance in DISTANCES:
                for dx, dy in (*DIRECTIONS, *SLANTS):
                    reach = distance / math.hypot(dx, dy)
                    left = x + dx * reach + (dx - 1) * width / 2
                    top = y + dy * reach + (dy - 1) * LEADING / 2
                    options.append(Box(left, top, width, LEADING))
            if box := self._place(text, options, colour):
                near_x, near_y = min(max(x, box.left), box.right), min(max(y, box.top), box.bottom)
                if math.hypot(near_x - x, near_y - y) > DISTANCES[0] + 1:
                    self.panel.shapes.append(Shape(segment(x, y, near_x, near_y), colour, 0.4))

    def name_vertical(self, name: str, x: float) -> None:
        plot = self.panel.plot
        text, width = self._fit(name)
        tops = [
            top
            for row in range(3)
            for top in (plot.top + 1 + row * LEADING, plot.bottom - 1 - (row + 1) * LEADING)
        ]
        lefts = (x + 2, x - 2 - width)
        self._place(text, [Box(left, top, width, LEADING) for top in tops for left in lefts], MUTED)

    def name_horizontal(self, name: str, y: float) -> None:
        plot = self.panel.plot
        text, width = self._fit(name)
        lefts = (plot.right - 2 - width, plot.left + 2, plot.left + (plot.width - width) / 2)
        tops = (y - 1 - LEADING, y + 1)
        self._place(text, [Box(left, top, width, LEADING) for left in lefts for top in tops], MUTED)

    def _fit(self, name: str) -> tuple[str, float]:
        text = shorten(name, 0.55 * self.panel.plot.width, SIZE)
        return text, text_width(text, SIZE) + 2

    def _place(self, text: str, options: list[Box], colour: str) -> Box | None:
        """Take the option that covers least data, the earlier ones being preferred."""
        plot = self.panel.plot
        best, least = None, math.inf
        for rank, box in enumerate(options):
            if LATER_OPTION * rank >= least:
                break
            inside = plot.left <= box.left <= plot.right - box.width
            inside = inside and plot.top <= box.top <= plot.bottom - box.height
            if inside and not any(map(box.overlaps, self.taken)):
                covered = box.holds(self.ink[0], self.ink[1], margin=1.5) @ self.ink[2]
                if (cost := covered + LATER_OPTION * rank) < least:
                    best, least = box, cost
        if best is None:
            self.left_out += 1
            return None
        self.taken.append(best)
        self.panel.texts.append(Text(text, best.left + 1, best.bottom - 2.2, colour=colour))
        return best
