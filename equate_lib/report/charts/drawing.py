"""A chart's marks, turned into shapes within its plot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from equate_lib.report.charts import shapes
from equate_lib.report.charts.axes import Axis, Floats, floats
from equate_lib.report.charts.labels import Labels, NamedPoint
from equate_lib.report.charts.marks import Band, Chart, Intervals, Line, Mark, Points, Rule
from equate_lib.report.charts.shapes import Box, Panel, Shape

Row = tuple[str, int]  # a name, and which use of that name it is


@dataclass(frozen=True)
class Projection:
    """Maps data to points on the page."""

    plot: Box
    x_axis: Axis
    y_axis: Axis

    def x(self, values: ArrayLike) -> Floats:
        return self.plot.left + self.plot.width * self.x_axis.share(values)

    def y(self, values: ArrayLike) -> Floats:
        return self.plot.bottom - self.plot.height * self.y_axis.share(values)


def in_order(marks: Sequence[Mark]) -> list[tuple[Mark, int]]:
    """Each mark with its rank among those of its kind, which picks its colour and pattern."""
    return [
        (mark, sum(type(other) is type(mark) for other in marks[:position]))
        for position, mark in enumerate(marks)
    ]


def interval_rows(*marks: Mark) -> list[Row]:
    """The rows of a forest plot. Series share a row where they share a name."""
    rows: dict[Row, None] = {}
    for mark in marks:
        uses: Counter[str] = Counter()
        for name in map(str, mark.names if isinstance(mark, Intervals) else ()):
            rows[name, uses[name]] = None
            uses[name] += 1
    return list(rows)


def lanes(chart: Chart) -> int:
    """How many series lie one above another in a row. Without bars, they share the row's line."""
    series = [mark for mark in chart.marks if isinstance(mark, Intervals)]
    barred = any(np.isfinite(floats(x)).any() for mark in series for x in (mark.low, mark.high))
    return len(series) if barred else 1


def draw_marks(chart: Chart, projection: Projection, rows: list[Row], panel: Panel) -> int:
    """Add the marks to the panel, and count the labels for which there was no room."""
    labels = Labels(panel)
    plot = projection.plot
    if chart.identity:
        diagonal = shapes.segment(plot.left, plot.bottom, plot.right, plot.top)
        panel.grid.append(Shape(diagonal, shapes.MUTED, 0.7, "3 2"))
        labels.avoid_curve(np.array([plot.left, plot.right]), np.array([plot.bottom, plot.top]))
    series = lanes(chart)
    named: list[NamedPoint] = []
    for mark, order in in_order(chart.marks):
        match mark:
            case Line():
                _draw_line(mark, order, projection, labels)
            case Band():
                _draw_band(mark, order, projection, panel)
            case Points():
                named += _draw_points(mark, order, projection, labels)
            case Intervals():
                _draw_intervals(mark, order, series, rows, projection, labels)
    _draw_rules([mark for mark in chart.marks if isinstance(mark, Rule)], projection, labels)
    labels.name_points(named)
    return labels.left_out


def _draw_line(line: Line, order: int, projection: Projection, labels: Labels) -> None:
    x, y = projection.x(line.x), projection.y(line.y)
    runs = shapes.unbroken_runs(x, y)
    path = "".join(shapes.polyline(x[run], y[run]) for run in runs if len(run) > 1)
    curve = shapes.line_shape(path, order)
    # A value between two gaps would otherwise leave no trace.
    lone = [run[0] for run in runs if len(run) == 1]
    dots = Shape(shapes.stamp(x[lone], y[lone], shapes.DOT), curve.stroke, 3.5, rounded=True)
    labels.panel.curves.extend([curve, dots])
    for run in runs:
        labels.avoid_curve(x[run], y[run])


def _draw_band(band: Band, order: int, projection: Projection, panel: Panel) -> None:
    x, low, high = projection.x(band.x), projection.y(band.low), projection.y(band.high)
    path = "".join(
        shapes.polyline(np.r_[x[run], x[run[::-1]]], np.r_[low[run], high[run[::-1]]]) + "z"
        for run in shapes.unbroken_runs(x, low, high)
    )
    panel.curves.insert(0, shapes.band_shape(path, order))


def _draw_points(
    points: Points, order: int, projection: Projection, labels: Labels
) -> list[NamedPoint]:
    """Returns the name and place of each point that is to be labelled."""
    x, y = projection.x(points.x), projection.y(points.y)
    flags = floats(points.marked)
    marked = flags > 0 if flags.size else np.zeros(len(x), dtype=bool)
    visible = projection.plot.holds(x, y)
    plain, marked = visible & ~marked, visible & marked
    labels.panel.shapes.append(shapes.symbol_shape(x[plain], y[plain], order))
    triangles = shapes.stamp(x[marked], y[marked], shapes.TRIANGLE)
    labels.panel.shapes.append(Shape(triangles, "#fff", 0.4, fill=shapes.ALERT))
    labels.avoid(x[plain], y[plain])
    named = [
        NamedPoint(str(name), x[i], y[i], shapes.ALERT if marked[i] else shapes.INK)
        for i, name in enumerate(points.names)
        if name != "" and (marked[i] or (i == points.outlier and visible[i]))
    ]
    # An outlier among its neighbours needs a ring to show which point the name is for.
    ringed = [i for i in [points.outlier] if i is not None and plain[i]]
    labels.panel.shapes.append(Shape(shapes.stamp(x[ringed], y[ringed], shapes.RING), shapes.INK))
    return named


def _draw_intervals(
    mark: Intervals,
    order: int,
    series: int,
    rows: list[Row],
    projection: Projection,
    labels: Labels,
) -> None:
    places = np.array([rows.index(row) if row in rows else np.nan for row in interval_rows(mark)])
    y = projection.y(len(rows) - places - (order % series + 1) / (series + 1))
    x, low, high = np.broadcast_arrays(*map(projection.x, (mark.estimate, mark.low, mark.high)))
    bars = "".join(
        shapes.segment(x[i], y[i], limit[i], y[i]) + "m0 -2v4"
        for limit in (low, high)
        for i in np.flatnonzero(~np.isnan(x + y + limit))
    )
    visible = projection.plot.holds(x, y)
    symbols = shapes.symbol_shape(x[visible], y[visible], order)
    labels.panel.curves.append(replace(symbols, path=bars, width=0.9))
    labels.panel.shapes.append(symbols)
    for ends in (x, low, high):
        labels.avoid(ends, y)


def _draw_rules(rules: list[Rule], projection: Projection, labels: Labels) -> None:
    plot = projection.plot
    vertical = [(r.label, projection.x(r.x)[0]) for r in rules if r.x is not None]
    vertical = [(name, x) for name, x in vertical if plot.left <= x <= plot.right]
    horizontal = [(r.label, projection.y(r.y)[0]) for r in rules if r.y is not None]
    horizontal = [(name, y) for name, y in horizontal if plot.top <= y <= plot.bottom]
    segments = [(x, plot.top, x, plot.bottom) for _, x in vertical]
    segments += [(plot.left, y, plot.right, y) for _, y in horizontal]
    path = "".join(shapes.segment(*ends) for ends in segments)
    labels.panel.grid.append(Shape(path, shapes.MUTED, 0.6))
    # A rule through a label strikes it out, which is worse than a curve that grazes it.
    for x1, y1, x2, y2 in segments:
        labels.avoid_curve(np.array([x1, x2]), np.array([y1, y2]), cost=3.0)
    for name, x in vertical:
        if name:
            labels.name_vertical(name, x)
    for name, y in horizontal:
        if name:
            labels.name_horizontal(name, y)
