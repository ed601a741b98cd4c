"""Conversions that rest on the groups' means, variances and covariances alone.

Each gives the base equivalents of the new form's scores, not cut to the base's range.
"""

from dataclasses import replace

import numpy as np

from equate_lib.arrays import Array
from equate_lib.classical.designs import CommonItems, Design, MethodSettings, Tables
from equate_lib.classical.neat import Moments, linear_conversions
from equate_lib.errors import EstimationError


def mean(design: Design, tables: Tables, settings: MethodSettings) -> Array:
    """e(x) = x - mean_new + mean_base."""
    new_mean, base_mean = _means(design, tables, settings)
    return design.scales[0] - new_mean + base_mean


def nominal_weights(design: Design, tables: Tables, settings: MethodSettings) -> Array:
    """Mean equating in which the test's length over the anchor's stands in for a regression."""
    return mean(design, tables, replace(settings, anchor_slope="nominal_weights"))


def linear(design: Design, tables: Tables, settings: MethodSettings) -> Array:
    """e(x) = mean_base + (x - mean_new) sd_base / sd_new, with n - 1 in the variances."""
    new_mean, base_mean = _means(design, tables, settings)
    (new_scores, base_scores), (new, base) = design.scales, design.totals(tables)
    new_variance = new @ (new_scores - new_mean) ** 2 / (new.sum() - 1)
    base_variance = base @ (base_scores - base_mean) ** 2 / (base.sum() - 1)
    return base_mean + (new_scores - new_mean) * float(np.sqrt(base_variance / new_variance))


def anchor_line(kind: str, design: Design, tables: Tables, settings: MethodSettings) -> Array:
    """One of the lines of `linear_conversions`."""
    assert isinstance(design, CommonItems)
    new, base = Moments.of(tables[0], design.new.scales), Moments.of(tables[1], design.base.scales)
    lines = linear_conversions(design.scales[0], new, base, design.internal, settings.new_weight)
    if kind not in lines:
        raise EstimationError(
            "total and anchor scores do not rise together, or imply a variance below zero"
        )
    return lines[kind]


def circle_arc(design: Design, tables: Tables, settings: MethodSettings) -> Array:
    """The line through two end points, plus the arc that takes it through the two means.

    Livingston and Kim's method. The upper end is at both maxima. Below the lower end, a straight
    line leads to both minima.
    """
    new, base = design.scales
    low_x, low_y = settings.arc_start or (new[0], base[0])
    middle_x, middle_y = _means(design, tables, settings)
    if not (low_x < middle_x < new[-1] and low_y < middle_y < base[-1]):
        raise EstimationError("a mean score does not lie between the ends of the arc")
    slope = (base[-1] - low_y) / (new[-1] - low_x)

    # x is measured from the middle of the chord, and heights from the line.
    half = (new[-1] - low_x) / 2
    x = new.clip(low_x) - low_x - half
    height = middle_y - low_y - slope * (middle_x - low_x)
    tilt = slope if settings.symmetric_arc else 0.0
    arc = _arc(x, half, middle_x - low_x - half, height, tilt)
    # A deep arc would pass an end point and come back to it.
    curve = np.clip(low_y + slope * (x + half) + arc, low_y, base[-1])
    below = np.interp(new, [new[0], low_x], [base[0], low_y])
    equated: Array = np.where(new < low_x, below, curve)
    return equated


def _arc(x: Array, half: float, middle: float, height: float, tilt: float) -> Array:
    """Heights g, above a chord of slope `tilt`, of the circle through its ends and one more point.

    The circles through the ends, at x = ±half, are g = t (q - 2 tilt x g - g^2), with
    q = (1 + tilt^2) (half^2 - x^2). The point (middle, height) gives t, which is 0 for a line.
    """
    inside = (1 + tilt**2) * (half**2 - middle**2) - 2 * tilt * middle * height - height**2
    if inside <= abs(2 * tilt * half * height):
        raise EstimationError("the forms differ too much in difficulty for an arc of a circle")
    t, q = height / inside, (1 + tilt**2) * (half**2 - x**2).clip(0)
    b = 1 + 2 * t * tilt * x
    heights: Array = 2 * t * q / (b + np.sqrt(b**2 + 4 * t**2 * q))
    return heights


def _means(design: Design, tables: Tables, settings: MethodSettings) -> tuple[float, float]:
    """The new group's mean on the new form, and the mean that it would have on the base."""
    if isinstance(design, CommonItems):
        new = Moments.of(tables[0], design.new.scales)
        base = Moments.of(tables[1], design.base.scales)
        gamma = _anchor_slope(design, base, settings)
        return new.mean, base.mean + gamma * (new.anchor_mean - base.anchor_mean)
    new_mean, base_mean = (
        float(np.average(scores, weights=counts))
        for scores, counts in zip(design.scales, design.totals(tables), strict=True)
    )
    return new_mean, base_mean


def _anchor_slope(design: CommonItems, base: Moments, settings: MethodSettings) -> float:
    match settings.anchor_slope:
        case "nominal_weights":
            totals, anchor_scores = design.base.scales
            return float(np.ptp(totals) / np.ptp(anchor_scores))
        case "tucker":
            return base.tucker_gamma()
        case "chained_linear":
            return base.chained_gamma()
        case stated:
            return float(stated)
