"""Many forms linked to the base at once, through every item that any two of them share.

The tests hold the four methods to the answers of R's equateMultiple package.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from equate_lib.errors import InputError, listing
from equate_lib.linking import many_curves, many_moments
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.appearances import Appearances
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.estimate import LinkEstimate
from equate_lib.linking.many_moments import FreeSlopes
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet
from equate_lib.scales import Link, Quadrature
from equate_lib.uncertainty import Uncertainty

BY_MOMENTS = {"haberman": many_moments.haberman, "mean_mean": many_moments.mean_mean}
BY_CURVES = {"haebara": many_curves.haebara, "stocking_lord": many_curves.stocking_lord}
METHODS = (*BY_MOMENTS, *BY_CURVES)
# Suits forms whose students are near N(0, 1) on their own scales.
AMONG_STUDENTS = Criterion(on_base=None, on_new=Quadrature.gauss_hermite(30))


def link_many_forms(
    method: str, forms: Mapping[str, Estimates], base: str, criterion: Criterion = AMONG_STUDENTS
) -> dict[str, LinkEstimate]:
    """Each form's link to `base`, with its error from sampling students, by the delta method.

    Each form is on its own scale, and an id that two forms have is a common item. The curves are
    compared on each form's own scale, at the criterion's `on_new` or else its `on_base`.
    Separate calibrations must give the sources of their errors separate names.
    """
    if method not in METHODS:
        raise InputError(f"'{method}' cannot link many forms. Use {', '.join(METHODS)}.")
    if base not in forms:
        raise InputError(f"The base {base} is not among the forms. Use one of {listing(forms)}.")
    shared = _shared_items({base: forms[base], **forms})
    common = Appearances.of({name: own.items for name, own in shared.items()})
    _require_connected(common)
    free_slopes = FreeSlopes.of(common, criterion.hold_slope)
    if method in BY_MOMENTS:
        found = BY_MOMENTS[method](common, free_slopes)
    else:
        _require_one_direction(shared)
        found = BY_CURVES[method](common, free_slopes, criterion)

    # Rows run A and B of form 0, then of form 1, and so on.
    derivatives = np.stack([found.d_slopes, found.d_intercepts], axis=1).reshape(2 * len(forms), -1)
    errors = Uncertainty.unknown(len(derivatives))
    for number, own in enumerate(shared.values()):
        errors += derivatives[:, common.form[common.owner] == number] @ own.errors
    links = {base: LinkEstimate.exact(Link())}
    for number, name in enumerate(common.names[1:], 1):
        link = Link(float(found.slopes[number]), float(found.intercepts[number]))
        links[name] = LinkEstimate(link, errors[2 * number : 2 * number + 2])
    return {name: links[name] for name in forms}


def pooled_items(method: str, forms: Mapping[str, ItemSet], links: Mapping[str, Link]) -> ItemSet:
    """Every item once, on the base scale, as `method` pools its forms' parameters."""
    every = Appearances.of(forms)
    slopes, intercepts = np.array([links[name].constants for name in forms]).T
    on_base = every.tabled(every.rescaled(every.items.values, slopes, intercepts))
    pooled, is_a = every.averaged(on_base), every.is_column("a")
    if method == "haberman":
        log_sizes = np.log(np.abs(np.where(is_a, on_base, 1)))
        pooled[is_a] = np.copysign(np.exp(every.averaged(log_sizes)), pooled)[is_a]
    if method == "mean_mean":
        a = many_moments.mean_mean_slopes(every, slopes) / slopes[every.form]
        pooled[is_a] = a[every.owner][is_a]
    items = every.items.with_values(every.untabled(pooled))
    return items.select(list(dict.fromkeys(items.ids)))


def _shared_items(forms: Mapping[str, Estimates]) -> dict[str, Estimates]:
    uses = Counter(id for own in forms.values() for id in own.items.ids)
    if max(uses.values(), default=0) < 2:
        raise NotApplicable("no item is on two of the forms")
    return {
        name: own.select([id for id in own.items.ids if uses[id] > 1])
        for name, own in forms.items()
    }


def _require_connected(common: Appearances) -> None:
    clusters = common.clusters(np.ones(len(common.form), bool))
    if apart := np.array(common.names)[clusters != clusters[0]].tolist():
        raise NotApplicable(
            f"no chain of common items leads from {listing(apart)} to {common.names[0]}"
        )


def _require_one_direction(forms: Mapping[str, Estimates]) -> None:
    """Only nominal items without a key leave the direction of a form's scale open."""
    if all(item.model.ordered for own in forms.values() for item in own.items.items):
        return
    for (first, one), (second, other) in combinations(forms.items(), 2):
        ids = [id for id in one.items.ids if id in other.items]
        if len(ids) > 1 and Anchors.match(one.items, other.items, ids).reversed():
            raise NotApplicable(f"the scales of {first} and {second} run in opposite directions")
