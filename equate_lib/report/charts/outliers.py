"""Which point of a scatter to name. Each function gives its position, or None without points."""

import numpy as np
from numpy.typing import ArrayLike

from equate_lib.report.charts.axes import floats

# Nearer than this, a point is on the line but for rounding.
ON_THE_LINE = 1e-9


def off_the_identity(x: ArrayLike, y: ArrayLike) -> int | None:
    """The furthest from y = x."""
    gaps = np.nan_to_num(np.abs(floats(y) - floats(x)))
    return int(gaps.argmax()) if (gaps > ON_THE_LINE).any() else None


def off_the_trend(x: ArrayLike, y: ArrayLike) -> int | None:
    """The furthest from the line through the means whose slope is the ratio of the SDs."""
    x, y = floats(x), floats(y)
    known = ~np.isnan(x + y)
    if known.sum() < 3 or not (np.ptp(x[known]) and np.ptp(y[known])):
        return None
    return off_the_identity(*((z - z[known].mean()) / z[known].std() for z in (x, y)))
