"""Puts every form of a test on the base scale by one method, from the final anchors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from equate_lib.equating import Test
from equate_lib.errors import EstimationError
from equate_lib.linking.anchors import NotApplicable
from equate_lib.linking.chain import Chain, link_by_constants
from equate_lib.linking.linked_forms import LinkedForm, Links, Screening, Solution
from equate_lib.linking.pre_equating import link_by_bank, with_banked_anchors
from equate_lib.linking.recalibration import link_by_fixed_anchors, link_concurrently


def link_by(method: str, test: Test, screening: Screening) -> Solution:
    """Every form on the base scale by one method, from the final anchors."""
    return _link_forms(method, Chain(test, screening.calibrations, screening.used))


def link_with_all_anchors(test: Test, screening: Screening) -> Solution | None:
    """The official method with no anchor dropped; None if none was."""
    if screening.used == screening.sound or screening.official == "pre_equated":
        return None
    return _link_forms(screening.official, Chain(test, screening.calibrations, screening.sound))


def gather_links(
    solutions: Mapping[str, Solution], official: str, all_anchors: Solution | None
) -> Links:
    """Refuses a form that the official method could not link."""
    if reasons := solutions[official].reasons:
        name, reason = next(iter(reasons.items()))
        raise official_method_fails(name, official, reason)
    return Links(solutions, official, all_anchors)


def official_method_fails(form: str, method: str, reason: str) -> EstimationError:
    return EstimationError(
        f"Form {form} cannot be linked by the official method, {method}: {reason}. "
        "Choose another under linking.official."
    )


def _link_forms(method: str, chain: Chain) -> Solution:
    test, base = chain.test, chain.test.config.base
    base_form = LinkedForm.base(chain.calibrations[base])
    solution = link_concurrently(chain) if method == "concurrent" else Solution({base: base_form})
    for name, form in test.forms.items():
        target = test.config.link_target(name)
        if name == base or name in solution.reasons:
            continue
        if form.keeps_bank:
            solution.forms[name] = LinkedForm.base(chain.calibrations[name])
            continue
        if target in solution.reasons:
            solution.reasons[name] = solution.reasons[target]
            continue
        upstream = solution.forms[target]
        # The base's own parameters stand, whatever a concurrent run makes of them.
        banked = base_form if target == base else upstream
        if form.pre_equated:
            estimates = banked.estimates.extended(base_form.estimates)
            solution.forms[name] = replace(
                banked, estimates=estimates, without=None, freed_anchors=None
            )
            continue
        try:
            linked = solution.forms.get(name) or _link(method, chain, name, upstream, solution.runs)
        except NotApplicable as error:
            solution.reasons[name] = error.reason
            continue
        if test.config.linking.anchor_values == "bank":
            linked = with_banked_anchors(linked, banked, list(chain.anchors[name]))
        if form.is_adaptive and method != "pre_equated":
            # An estimate that the data do not support scores nobody.
            unsupported = [id for id in linked.remedies if id in banked.estimates.items]
            linked = replace(
                with_banked_anchors(linked, banked, unsupported), freed_anchors=linked.freed_anchors
            )
        solution.forms[name] = linked
    return solution


def _link(
    method: str, chain: Chain, name: str, upstream: LinkedForm, runs: list[dict[str, Any]]
) -> LinkedForm:
    if method == "pre_equated":
        return link_by_bank(chain, name, upstream, runs)
    if method == "fixed_anchor":
        return link_by_fixed_anchors(chain, name, upstream, runs)
    return link_by_constants(method, chain, name, upstream)
