"""Conversions that match percentile ranks, on any scale of scores."""

from collections.abc import Mapping

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.classical import neat
from equate_lib.classical.designs import CommonItems, Design, MethodSettings, Tables
from equate_lib.classical.equipercentile import equipercentile
from equate_lib.classical.kernel import Continuous, best_bandwidth
from equate_lib.errors import EstimationError


def by_ranks(method: str, design: Design, tables: Tables, settings: MethodSettings) -> Array:
    """Equipercentile equating. A score stands for the interval halfway to its neighbours."""
    if method == "frequency_estimation":
        require_overlap(tables)
        places = equipercentile(*neat.synthetic_totals(tables[0], tables[1], settings.new_weight))
    elif method == "chained_equipercentile":
        places, _ = neat.chained_equipercentile(tables[0], tables[1], tables[0], tables[1])
    else:
        places = equipercentile(*design.totals(tables))
    scores = design.scales[1]
    return np.interp(places, np.arange(-1, len(scores) + 1), _extended(scores))


def within_data(
    method: str, design: Design, tables: Tables, settings: MethodSettings, equated: Array
) -> Mask:
    """Which new scores, and their equivalents, lie among the scores that students earned."""
    observed = [group.weights for group in design.groups.values()]
    both = observed[0], observed[-1], tables[0], tables[-1]
    if method == "frequency_estimation":
        return neat.frequency_estimation(*both, settings.new_weight)[1]
    if method == "chained_equipercentile":
        return neat.chained_equipercentile(*both)[1]
    (new, base), scores = design.totals(observed), design.scales[1]
    places = np.interp(equated, _extended(scores), np.arange(-1, len(scores) + 1))
    earned = neat.within_data(np.arange(len(new), dtype=float), new)
    return earned & neat.within_data(places, base, neat.BASE_MARGIN)


def _extended(scores: Array) -> Array:
    """With one more step at each end."""
    return np.concatenate([[2 * scores[0] - scores[1]], scores, [2 * scores[-1] - scores[-2]]])


def kernel(
    design: Design, tables: Tables, settings: MethodSettings, bandwidths: Mapping[str, float]
) -> Array:
    """e(x) = G^-1(F(x)). Chained, it goes from the new total to the anchor and on to the base."""
    curves = {
        name: Continuous.of(scores, counts, bandwidths[name])
        for name, (scores, counts) in _distributions(design, tables, settings).items()
    }
    deviates = curves["new"].deviates(design.scales[0])
    if "new_anchor" in curves:
        deviates = curves["base_anchor"].deviates(curves["new_anchor"].scores_at(deviates))
    return curves["base"].scores_at(deviates)


def kernel_bandwidths(design: Design, tables: Tables, settings: MethodSettings) -> dict[str, float]:
    """For `new` and `base` and, when chained, for `new_anchor` and `base_anchor`."""
    return {
        name: best_bandwidth(scores, counts) if settings.bandwidth == "auto" else settings.bandwidth
        for name, (scores, counts) in _distributions(design, tables, settings).items()
    }


def _distributions(
    design: Design, tables: Tables, settings: MethodSettings
) -> dict[str, tuple[Array, Array]]:
    """The scores and counts of each distribution that the kernel makes continuous."""
    new, base = design.totals(tables)
    anchors = {}
    if isinstance(design, CommonItems):
        if settings.kernel_anchor == "poststratified":
            require_overlap(tables)
            new, base = neat.synthetic_totals(tables[0], tables[1], settings.new_weight)
        else:
            anchors["new_anchor"] = design.new.scales[1], tables[0].sum(axis=0)
            anchors["base_anchor"] = design.base.scales[1], tables[1].sum(axis=0)
    return {"new": (design.scales[0], new), "base": (design.scales[1], base), **anchors}


def require_overlap(tables: Tables) -> None:
    if not (tables[0].any(axis=0) & tables[1].any(axis=0)).any():
        raise EstimationError("the two groups have no anchor score in common")
