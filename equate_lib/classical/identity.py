"""Whether a small sample is better equated or left as it is."""

from dataclasses import dataclass

import numpy as np

from equate_lib.classical.conversion import Conversion
from equate_lib.classical.designs import Design


@dataclass(frozen=True)
class IdentityComparison:
    """Mean squared errors over the new form's students, in squared raw points.

    Neither includes what the method cannot follow, such as a bend under mean equating.
    """

    equating_mse: float
    identity_mse: float

    @property
    def equating_is_better(self) -> bool | None:
        """None where the conversion has no standard errors."""
        if np.isnan(self.equating_mse):
            return None
        return self.equating_mse < self.identity_mse


def compare_with_identity(design: Design, conversion: Conversion) -> IdentityComparison:
    """Equating's error is its variance. The identity's is its bias, (e(x) - x)^2.

    The estimated gap is too wide by the variance of e(x), which is therefore taken off.
    """
    students, _ = design.totals([group.weights for group in design.groups.values()])
    variance = float(np.average(conversion.standard_errors**2, weights=students))
    squared_gap = float(np.average((conversion.equated - conversion.raw) ** 2, weights=students))
    return IdentityComparison(variance, float(np.maximum(squared_gap - variance, 0)))
