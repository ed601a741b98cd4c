"""Kernel equating: equipercentile equating of scores made continuous by a Gaussian kernel.

The tests hold it to the answers of R's kequate package.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from equate_lib.arrays import Array
from equate_lib.errors import EstimationError

# A normal deviate whose tail, at 1e-198, is still well clear of underflow.
FARTHEST = 30.0


@dataclass(frozen=True)
class Continuous:
    """F(x) = sum_j r_j Phi((x - a x_j - (1 - a) mean) / (a h)), with a^2 = var / (var + h^2).

    It has the mean and the variance of the scores x_j, whose shares are r_j. h is the bandwidth.
    """

    shares: Array
    centres: Array
    width: float

    @classmethod
    def of(cls, scores: Array, counts: Array, bandwidth: float) -> "Continuous":
        if np.count_nonzero(counts) < 2:
            raise EstimationError("the students who can be compared all have the same score")
        shares = counts / counts.sum()
        mean = shares @ scores
        variance = shares @ (scores - mean) ** 2
        a = float(np.sqrt(variance / (variance + bandwidth**2)))
        return cls(shares, a * scores + (1 - a) * mean, a * bandwidth)

    def density(self, x: Array) -> Array:
        z = (x[:, None] - self.centres) / self.width
        density: Array = np.exp(-(z**2) / 2) @ self.shares / (self.width * np.sqrt(2 * np.pi))
        return density

    def deviates(self, x: Array) -> Array:
        """The normal deviates with the percentile ranks of x."""
        # 1 - 1e-30 rounds to 1, so the upper half is counted from the top down.
        side = np.where(x < self.shares @ self.centres, 1.0, -1.0)
        tail = ndtr(side[:, None] * (x[:, None] - self.centres) / self.width) @ self.shares
        deviates: Array = side * ndtri(tail.clip(1e-300, 1 - 1e-16))
        return deviates

    def scores_at(self, deviates: Array) -> Array:
        # scipy.optimize is slow to import, and only this method needs it.
        from scipy.optimize.elementwise import find_root

        z = deviates.clip(-FARTHEST, FARTHEST)
        # F lies between its lowest and its highest normal curve.
        bracket = self.centres[0] + self.width * (z - 1), self.centres[-1] + self.width * (z + 1)
        gap: Callable[..., Array] = lambda x, z: self.deviates(x) - z  # noqa: E731
        root = find_root(gap, bracket, args=(z,), tolerances={"xatol": 1e-11})
        return np.asarray(root.x, float)


def best_bandwidth(scores: Array, counts: Array) -> float:
    """The h that minimises sum_j (r_j / w_j - F'(x_j))^2, where w_j is the step at score x_j."""
    from scipy.optimize import minimize_scalar

    steps = np.gradient(scores)
    heights = counts / counts.sum() / steps

    def penalty(bandwidth: float) -> float:
        density = Continuous.of(scores, counts, bandwidth).density(scores)
        return float(np.square(heights - density).sum())

    # The penalty can have several dips, so a scan finds the deepest first.
    scan = np.median(steps) * np.geomspace(0.1, 10, 41)
    best = int(np.argmin([penalty(bandwidth) for bandwidth in scan]))
    bounds = scan[max(best - 1, 0)], scan[min(best + 1, len(scan) - 1)]
    return float(minimize_scalar(penalty, bounds=bounds, options={"xatol": 1e-7}).x)
