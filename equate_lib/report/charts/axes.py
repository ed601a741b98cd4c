"""The range of a chart's axis, and its round ticks."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from equate_lib.report.charts.marks import Band, Chart, Intervals, Line, Points, Rule
from equate_lib.report.formats import format_number

Floats = NDArray[np.float64]


def floats(values: ArrayLike) -> Floats:
    """A flat array in which whatever cannot be drawn is NaN."""
    array = np.asarray(values, dtype=float).ravel()
    return np.where(np.isfinite(array), array, np.nan)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    whole: bool = False  # years and counts have no ticks between whole numbers

    def share(self, values: ArrayLike) -> Floats:
        """Positions from 0 at the low end to 1 at the high end."""
        return (floats(values) - self.low) / (self.high - self.low)

    def ticks(self, most: float) -> dict[float, str]:
        """Multiples of 1, 2 or 5 times a power of ten, with their labels."""
        step, exponent = self._step(most)
        grouped = max(-self.low, self.high) >= 10_000
        return {
            count * step: format_number(count * step, max(-exponent, 0), grouped)
            for count in self._multiples(step)
        }

    def _step(self, most: float) -> tuple[float, int]:
        """The finest with at most `most` ticks, unless that leaves under two; and its exponent."""
        power = math.floor(math.log10((self.high - self.low) / max(most, 2)))
        exponents = range(max(power - 1, 0) if self.whole else power - 1, max(power, 0) + 2)
        steps = [(factor * 10.0**k, k) for k in exponents for factor in (1, 2, 5)]
        for (step, exponent), (coarser, _) in pairwise(steps):
            count = len(self._multiples(step))
            if count and (count <= most or len(self._multiples(coarser)) < 2):
                return step, exponent
        return steps[-1]

    def _multiples(self, step: float) -> range:
        return range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)


def chart_axes(chart: Chart) -> tuple[Axis, Axis]:
    """The x and y axes that hold every mark, unless the chart sets its own ranges."""
    xs: list[ArrayLike] = []
    ys: list[ArrayLike] = []
    for mark in chart.marks:
        match mark:
            case Line() | Points():
                xs.append(mark.x)
                ys.append(mark.y)
            case Band():
                xs.append(mark.x)
                ys += [mark.low, mark.high]
            case Intervals():
                xs += [mark.estimate, mark.low, mark.high]
            case Rule():
                xs.append([] if mark.x is None else mark.x)
                ys.append([] if mark.y is None else mark.y)
    if chart.identity:
        both = _axis(xs + ys, chart.x_range or chart.y_range)
        return both, both
    return _axis(xs, chart.x_range), _axis(ys, chart.y_range)


def _axis(series: list[ArrayLike], limits: tuple[float, float] | None) -> Axis:
    values = np.concatenate([np.empty(0), *map(floats, series)])
    values = values[~np.isnan(values)]
    whole = bool(values.size and (values == values.round()).all())
    if limits is not None and 0 < limits[1] - limits[0] < math.inf:
        return Axis(*limits, whole=whole and limits[1] - limits[0] >= 2)
    if not values.size:
        return Axis(0.0, 1.0)
    low, high = float(values.min()), float(values.max())
    if math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-9):
        margin = 1.0 if whole or abs(low) < 1e-9 else abs(low) / 10
    else:
        margin = 0.05 * (high - low)
    return Axis(low - margin, high + margin, whole)
