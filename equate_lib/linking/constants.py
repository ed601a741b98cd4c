"""The four methods that link two separate calibrations by a pair of constants, by name."""

from collections.abc import Sequence

from equate_lib.linking.anchors import Anchors
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.curves import haebara, stocking_lord
from equate_lib.linking.estimate import LinkEstimate
from equate_lib.linking.moments import mean_mean, mean_sigma
from equate_lib.models.estimates import Estimates
from equate_lib.scales import Link

# Each takes the anchors, the criterion, and a link at which to start if it has to search.
METHODS = {
    "mean_mean": mean_mean,
    "mean_sigma": mean_sigma,
    "haebara": haebara,
    "stocking_lord": stocking_lord,
}


def find_link(
    method: str, anchors: Anchors, criterion: Criterion, start: Link | None = None
) -> Link:
    """A and B with theta_base = A theta_new + B, without standard errors."""
    return METHODS[method](anchors, criterion, start).link


def estimate_link(
    method: str, base: Estimates, new: Estimates, ids: Sequence[str], criterion: Criterion
) -> LinkEstimate:
    """A and B with their error from sampling students, by the delta method."""
    base, new = base.select(ids), new.select(ids)
    constants = METHODS[method](Anchors(base.items, new.items), criterion)
    by_base, by_new = constants.derivatives()
    errors = by_base @ base.errors + by_new @ new.errors
    return LinkEstimate(constants.link, errors, constants.loss)
