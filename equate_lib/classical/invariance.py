"""How far the conversions within groups lie from the one for everyone.

With d_g(x) the gap between group g's conversion and the overall one, and w_g the group's share.
The tests hold the indices to the answers of R's SEAsic package.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array


@dataclass(frozen=True)
class Invariance:
    """In the units of the conversions. Divide by the base form's SD to standardise."""

    rmsd: Array  # (score,): sqrt(sum_g w_g d_g^2), of Dorans and Holland (2000)
    remsd: float  # the root of the students' mean of RMSD^2
    resd: Mapping[str, float]  # the root of the students' mean of d_g^2, of Yang (2004)
    # The REMSD that sampling alone would give if the groups' true conversions were the same.
    remsd_by_chance: float


def invariance(
    overall: Array,
    by_group: Mapping[str, Array],
    group_sizes: Mapping[str, float],
    frequencies: Array,
    standard_errors: Mapping[str, Array] | None = None,
) -> Invariance:
    """All arrays are (score,). Every group is judged on the `frequencies` of all the students.

    Sizes and frequencies may be counts or shares. Without the `standard_errors` of the groups'
    conversions, `remsd_by_chance` is NaN. So is an index that lacks an equivalent which it needs.
    """
    shares = np.array([group_sizes[group] for group in by_group], float)
    shares /= shares.sum()
    squared_gaps = np.square(np.array(list(by_group.values())) - overall)
    earned = frequencies > 0

    def root_mean(squares: Array) -> float:
        return float(np.sqrt(np.average(squares[earned], weights=frequencies[earned])))

    by_chance = np.nan
    if standard_errors is not None:
        # Each group is part of the overall conversion, which therefore shares w_g of its error.
        variances = np.square([standard_errors[group] for group in by_group])
        by_chance = root_mean((shares * (1 - shares)) @ variances)
    return Invariance(
        rmsd=np.sqrt(shares @ squared_gaps),
        remsd=root_mean(shares @ squared_gaps),
        resd=dict(zip(by_group, map(root_mean, squared_gaps), strict=True)),
        remsd_by_chance=by_chance,
    )
