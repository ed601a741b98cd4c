"""Equating without IRT: from a design's frequencies and a method's name to a conversion."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.classical import moment_methods, rank_methods
from equate_lib.classical.designs import CommonItems, Design, MethodSettings, Tables
from equate_lib.classical.equating_error import bootstrap, delta_method
from equate_lib.classical.frequencies import Frequencies
from equate_lib.classical.smoothing import Smoothed, best_smoothing, smooth, terms
from equate_lib.errors import EstimationError, InputError
from equate_lib.uncertainty import Uncertainty

ANCHOR_LINES = ("tucker", "levine", "levine_true", "chained_linear")
ANCHOR_RANKS = ("frequency_estimation", "chained_equipercentile")
BY_MOMENTS: Mapping[str, Callable[..., Array]] = {
    "mean": moment_methods.mean,
    "linear": moment_methods.linear,
    "circle_arc": moment_methods.circle_arc,
    "nominal_weights": moment_methods.nominal_weights,
    **{kind: partial(moment_methods.anchor_line, kind) for kind in ANCHOR_LINES},
}
IN_ANY_DESIGN = ("identity", "mean", "circle_arc", "kernel")
METHODS_OF_DESIGN = {
    "random_groups": (*IN_ANY_DESIGN, "linear", "equipercentile"),
    "single_group": (*IN_ANY_DESIGN, "linear", "equipercentile"),
    "common_items": (*IN_ANY_DESIGN, "nominal_weights", *ANCHOR_LINES, *ANCHOR_RANKS),
}


@dataclass(frozen=True)
class Conversion:
    """The base equivalent of each new raw score. It never falls, and is not cut to any range."""

    method: str
    raw: Array
    equated: Array
    errors: Uncertainty  # of `equated`, from sampling students, given the degree and bandwidths
    # Elsewhere an equivalent and its error are the method's extrapolation.
    within_data: Mask
    # By group: new and base, or both. A degree of 0 says that the table was not smoothed.
    degrees: Mapping[str, int] = field(default_factory=dict)
    cross_degrees: Mapping[str, int] = field(default_factory=dict)
    bandwidths: Mapping[str, float] = field(default_factory=dict)
    # The groups whose error is from the bootstrap. The others' is by the delta method.
    resampled: Sequence[str] = ()

    @property
    def standard_errors(self) -> Array:
        """In base raw points; NaN if they could not be estimated."""
        return self.errors.standard_errors()


def equate_scores(
    design: Design,
    method: str,
    settings: MethodSettings,
    rng: np.random.Generator,
    source: str = "scores",
) -> Conversion:
    """The conversion by `method`, with its errors under the name `source`.

    Where the data cannot support the method, an EstimationError holds a clause that says why.
    """
    if method not in METHODS_OF_DESIGN[design.name]:
        raise InputError(
            f"The design {design.name} cannot be equated by '{method}'. "
            f"Use {', '.join(METHODS_OF_DESIGN[design.name])}."
        )
    raw = design.scales[0]
    if method == "identity":
        no_error = Uncertainty.of(source, np.zeros((len(raw), 1)))
        return Conversion(method, raw, raw.copy(), no_error, np.ones(len(raw), bool))
    _require_spread(design, method)

    fits = {}
    tables = [group.counts for group in design.groups.values()]
    if method not in BY_MOMENTS:
        if isinstance(design, CommonItems):
            rank_methods.require_overlap(tables)
        fits = {name: _smoothed(group, settings) for name, group in design.groups.items()}
        tables = [fit.counts for fit in fits.values()]

    bandwidths = {}
    convert: Callable[[Tables], Array]
    if method in BY_MOMENTS:
        convert = partial(BY_MOMENTS[method], design, settings=settings)
    elif method == "kernel":
        bandwidths = rank_methods.kernel_bandwidths(design, tables, settings)
        convert = partial(rank_methods.kernel, design, settings=settings, bandwidths=bandwidths)
    else:
        convert = partial(rank_methods.by_ranks, method, design, settings=settings)

    # Every method rises in exact arithmetic. Rounding must not undo that where it is level.
    equated = np.maximum.accumulate(convert(tables))
    loadings = _loadings(convert, design, tables, fits, settings.resamples, rng)
    return Conversion(
        method,
        raw,
        equated,
        Uncertainty.unknown(len(raw)) if loadings is None else Uncertainty.of(source, loadings),
        rank_methods.within_data(method, design, tables, settings, equated),
        degrees={name: fit.degree for name, fit in fits.items()},
        cross_degrees={name: fit.cross_degree for name, fit in fits.items()},
        bandwidths=bandwidths,
        resampled=tuple(name for name, fit in fits.items() if not fit.degree),
    )


def _require_spread(design: Design, method: str) -> None:
    """A sample in which everyone has one score would show no error at all."""
    tables = [group.weights for group in design.groups.values()]
    if any(np.count_nonzero(counts) < 2 for counts in design.totals(tables)):
        raise EstimationError("a form needs students with at least two different scores")
    if any(group.effective_n < 2 for group in design.groups.values()):
        raise EstimationError("the weights leave a group worth fewer than two students")
    needs_anchor_spread = isinstance(design, CommonItems) and method != "nominal_weights"
    if needs_anchor_spread and any(np.count_nonzero(table.any(axis=0)) < 2 for table in tables):
        raise EstimationError("a group's students all have the same anchor score")


def _smoothed(group: Frequencies, settings: MethodSettings) -> Smoothed:
    if settings.degree == "auto":
        return best_smoothing(group.counts, group.scales)
    if settings.degree == 0:
        return Smoothed(group.counts)
    if fit := smooth(group.counts, group.scales, settings.degree):
        return fit
    raise EstimationError(f"the presmoothing of degree {settings.degree} did not converge")


def _loadings(
    convert: Callable[[Tables], Array],
    design: Design,
    tables: Tables,
    fits: Mapping[str, Smoothed],
    resamples: int,
    rng: np.random.Generator,
) -> Array | None:
    """(score, column). The groups are independent, so each has columns of its own."""
    columns = []
    for place, (name, group) in enumerate(design.groups.items()):

        def with_counts(counts: Array, place: int = place) -> Array:
            return convert([*tables[:place], counts, *tables[place + 1 :]])

        # A method that smooths nothing uses only the moments that a fit of degree 2 keeps.
        fit = fits.get(name, Smoothed(tables[place], degree=2, cross_degree=1))
        if fit.degree:
            kept = terms(group.counts, group.scales, fit.degree, fit.cross_degree)
            columns.append(delta_method(with_counts, group, fit.counts, kept))
        elif (resampled := bootstrap(with_counts, group, resamples, rng)) is not None:
            columns.append(resampled)
        else:
            return None
    return np.hstack(columns)
