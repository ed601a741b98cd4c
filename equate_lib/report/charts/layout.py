"""Where a figure's plots, titles, axes and legends go. Lengths are in points."""

from collections.abc import Sized
from dataclasses import dataclass, replace

import numpy as np

from equate_lib.report.charts import shapes
from equate_lib.report.charts.axes import Axis, chart_axes
from equate_lib.report.charts.drawing import (
    Projection,
    Row,
    draw_marks,
    in_order,
    interval_rows,
    lanes,
)
from equate_lib.report.charts.marks import Band, Chart, Figure, Line, Rule
from equate_lib.report.charts.shapes import LEADING, MUTED, SIZE, Box, Panel, Shape, Text
from equate_lib.report.charts.typeface import TEXT_WIDTH, shorten, text_width, wrap
from equate_lib.report.formats import counted

GUTTER = 12.0
PLOT_HEIGHTS = {1: 170.0, 2: 140.0, 3: 108.0, 4: 84.0, 6: 42.0}  # by the number of columns
THUMBNAILS = 6  # so many across share their axes, which only the outer ones number
LARGEST_SQUARE = 230.0
TALLEST_FOREST = 520.0
TALLEST_UNBROKEN = 460.0
SWATCH = 20.0
LEGEND_GAP = 10.0

Key = tuple[str, type, int]  # a legend entry: the label, the kind of mark and its rank


@dataclass(frozen=True)
class Strip:
    """One row of charts. Pages break between strips."""

    alt: str
    panels: list[Panel]
    width: float
    height: float


@dataclass(frozen=True)
class FigureLayout:
    strips: list[Strip]
    unbroken: bool  # short enough to move to the next page whole


def lay_out_figure(figure: Figure) -> FigureLayout:
    """Charts in rows. Charts whose legends would be the same share one, under the last row."""
    columns = figure.columns
    if columns not in PLOT_HEIGHTS:
        raise ValueError(f"A figure has 1 to 4 columns or 6, not {columns}.")
    width = (TEXT_WIDTH - GUTTER * (columns - 1)) / columns
    parts = [(chart, rows) for chart in figure.charts for rows in _forest_pages(chart)]
    legends = {_legend_keys(chart) for chart in figure.charts}
    shared = len(legends) == 1 and len(parts) > 1

    strips = []
    for start in range(0, len(parts), columns):
        row = parts[start : start + columns]
        title_lines = max(len(_title(chart, width)) for chart, _ in row)
        title_lines = 1 if columns == THUMBNAILS else title_lines
        square = any(chart.identity for chart, _ in row)
        height = min(width - 36, LARGEST_SQUARE) if square else PLOT_HEIGHTS[columns]
        panels = []
        for column, (chart, rows) in enumerate(row):
            cell = Box(column * (width + GUTTER), title_lines * LEADING + 5, width, 0)
            if columns == THUMBNAILS:
                in_last_row = start + columns >= len(parts)
                panel = _thumbnail(chart, cell, height, in_last_row, column == 0)
            else:
                panel = _chart_panel(chart, rows, cell, height)
            panels.append(panel)
            if not shared:
                panels.append(_legend(_legend_keys(chart), cell.left, panel.bottom, width))
        if shared and start + columns >= len(parts):
            top = max(panel.bottom for panel in panels)
            panels.append(_legend(_legend_keys(figure.charts[0]), 0, top, TEXT_WIDTH))
        titles = "; ".join(chart.title for chart, _ in row if chart.title)
        alt = f"{figure.caption} (continued)" if start else figure.alt or figure.caption
        if titles and len(parts) > 1:
            alt = f"{alt.rstrip('.')}. Panels: {titles}."
        strips.append(Strip(alt, panels, TEXT_WIDTH, max(panel.bottom for panel in panels) + 7))
    return FigureLayout(strips, sum(strip.height for strip in strips) <= TALLEST_UNBROKEN)


def columns_for(charts: Sized, most: int) -> int:
    """How many charts go across: a few are drawn larger, and a last row is not left with one."""
    if most == 4 and len(charts) in (5, 6):
        return 3
    return min(most, max(len(charts), most - 1))


def _row_height(chart: Chart) -> float:
    return 8.0 + 5.0 * lanes(chart)


def _forest_pages(chart: Chart) -> list[list[Row]]:
    """A forest plot's rows in lots that fit on a page. Any other chart has one empty lot."""
    rows = interval_rows(*chart.marks)
    lots = 1 + int(len(rows) * _row_height(chart) // TALLEST_FOREST)
    size = -(-len(rows) // lots)
    return [rows[lot * size : (lot + 1) * size] for lot in range(lots)]


def _title(chart: Chart, width: float) -> list[str]:
    return wrap(chart.title, width - 2, SIZE, bold=True)


def _chart_panel(chart: Chart, rows: list[Row], cell: Box, height: float) -> Panel:
    """The chart, with the top of its plot at the top of `cell` and its title above that."""
    x_axis, y_axis = chart_axes(chart)
    y_ticks = y_axis.ticks(min(height / 17, 8))
    if rows:
        height, y_axis = len(rows) * _row_height(chart), Axis(0, len(rows))
        y_ticks = {
            len(rows) - place - 0.5: shorten(name, 0.42 * cell.width, SIZE)
            for place, (name, _) in enumerate(rows)
        }
    y_label = wrap(chart.y_label, height + 8, SIZE)
    # The least width lines up the plots of neighbouring charts.
    tick_width = max([12.5, *(text_width(text, SIZE) for text in y_ticks.values())])
    margin = len(y_label) * LEADING + tick_width + 7
    plot = Box(cell.left + margin, cell.top, cell.width - margin - 4, height)
    if chart.identity:
        side = min(plot.width, height)
        plot = Box(plot.left + (plot.width - side) // 2, plot.top, side, side)
    x_ticks = _x_ticks(x_axis, plot.width)
    if chart.identity and not rows:
        y_ticks = x_ticks = min(x_ticks, y_ticks, key=len)

    projection = Projection(plot, x_axis, y_axis)
    panel = Panel(plot, plot.bottom)
    _draw_axes(panel, projection, x_ticks, y_ticks, cell)
    left_out = draw_marks(chart, projection, rows, panel)

    for number, line in enumerate(reversed(_title(chart, cell.width))):
        x = _centre(line, plot.left + plot.width / 2, cell, bold=True)
        panel.texts.append(Text(line, x, plot.top - 5 - number * LEADING, "middle", bold=True))
    for number, line in enumerate(y_label):
        x = plot.left - margin + 7 + number * LEADING
        panel.texts.append(Text(line, x, plot.top + plot.height / 2, "middle", turned=True))
    below = [(line, shapes.INK) for line in wrap(chart.x_label, cell.width - 2, SIZE)]
    if left_out:
        below.append((f"No room for {counted(left_out, 'label')}", MUTED))
    for number, (line, colour) in enumerate(below):
        x = _centre(line, plot.left + plot.width / 2, cell)
        panel.texts.append(Text(line, x, plot.bottom + 21 + number * LEADING, "middle", colour))
    return replace(panel, bottom=plot.bottom + 15 + len(below) * LEADING)


def _thumbnail(chart: Chart, cell: Box, height: float, number_x: bool, number_y: bool) -> Panel:
    x_axis, y_axis = chart_axes(chart)
    plot = Box(cell.left + 15, cell.top, cell.width - 16, height)
    x_ticks = {x: text if number_x else "" for x, text in x_axis.ticks(5).items()}
    y_ticks = {y: text if number_y else "" for y, text in y_axis.ticks(3).items()}
    projection, panel = Projection(plot, x_axis, y_axis), Panel(plot, plot.bottom + 13 * number_x)
    _draw_axes(panel, projection, x_ticks, y_ticks, cell)
    draw_marks(chart, projection, [], panel)
    title = shorten(chart.title, cell.width - 2, SIZE, bold=True)
    x = _centre(title, plot.left + plot.width / 2, cell, bold=True)
    panel.texts.append(Text(title, x, plot.top - 4, "middle", bold=True))
    return replace(panel, texts=[text for text in panel.texts if text.text])


def _centre(text: str, x: float, cell: Box, bold: bool = False) -> float:
    """The centre nearest to `x` at which the text stays within the cell."""
    half = text_width(text, SIZE, bold) / 2
    return min(max(x, cell.left + half), cell.right - half)


def _x_ticks(axis: Axis, width: float) -> dict[float, str]:
    labels = axis.ticks(min(width / 20, 10)).values()
    widest = max((text_width(label, SIZE) for label in labels), default=0.0)
    return axis.ticks(min(width / max(widest + 7, 20), 10))


def _draw_axes(
    panel: Panel,
    projection: Projection,
    x_ticks: dict[float, str],
    y_ticks: dict[float, str],
    cell: Box,
) -> None:
    plot = panel.plot
    xs, ys = projection.x(list(x_ticks)), projection.y(list(y_ticks))
    grid = [shapes.segment(x, plot.top, x, plot.bottom) for x in xs]
    grid += [shapes.segment(plot.left, y, plot.right, y) for y in ys]
    frame = shapes.segment(plot.left, plot.top, plot.left, plot.bottom) + f"H{plot.right:.1f}"
    panel.grid.extend([Shape("".join(grid), shapes.GRID), Shape(frame, MUTED)])
    for x, text in zip(xs, x_ticks.values(), strict=True):
        panel.texts.append(Text(text, _centre(text, x, cell), plot.bottom + 10, "middle", MUTED))
    for y, text in zip(ys, y_ticks.values(), strict=True):
        panel.texts.append(Text(text, plot.left - 3.5, y + 2.6, "end", MUTED))


def _legend_keys(chart: Chart) -> tuple[Key, ...]:
    keys = tuple(
        (mark.label, type(mark), order)
        for mark, order in in_order(chart.marks)
        if mark.label.strip() and not isinstance(mark, Rule)
    )
    return keys if len(keys) > 1 else ()


def _legend(keys: tuple[Key, ...], left: float, top: float, width: float) -> Panel:
    """Entries from left to right: centred if one line holds them, else on as many as they need."""
    panel = Panel(Box(left, top, width, 0), top)
    labels = [wrap(label, width - SWATCH - 5, SIZE) for label, _, _ in keys]
    lengths = [SWATCH + 4 + max(text_width(line, SIZE) for line in lines) for lines in labels]
    spare = width - sum(lengths) - LEGEND_GAP * (len(keys) - 1)
    x, y, bottom = left + max(spare, 0) // 2, top + 7, top
    for (_, kind, order), lines, length in zip(keys, labels, lengths, strict=True):
        if x > left and x + length > left + width:
            x, y = left, bottom + 6
        if kind is Line:
            swatch = shapes.line_shape(shapes.segment(x, y, x + SWATCH, y), order)
        elif kind is Band:
            swatch = shapes.band_shape(f"M{x:.1f} {y - 3.5:.1f}h{SWATCH}v7h-{SWATCH}z", order)
        else:
            swatch = shapes.symbol_shape(np.array([x + SWATCH - 3]), np.array([y]), order)
        panel.shapes.append(swatch)
        for number, line in enumerate(lines):
            panel.texts.append(Text(line, x + SWATCH + 4, y + 2.6 + number * LEADING))
        x, bottom = x + length + LEGEND_GAP, max(bottom, y + (len(lines) - 0.5) * LEADING)
    return replace(panel, bottom=bottom)
