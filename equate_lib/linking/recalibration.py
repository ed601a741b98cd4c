"""Links a test's forms by the two methods that calibrate again, where its data allow them."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from equate_lib.calibration.fitting import Fit
from equate_lib.calibration.forms import (
    errors_given,
    fewest_to_estimate,
    fit_options,
    rarely_seen,
    run_record,
)
from equate_lib.calibration.item_keys import ItemKey
from equate_lib.equating import Test
from equate_lib.errors import listing
from equate_lib.linking.anchors import NotApplicable
from equate_lib.linking.chain import Chain
from equate_lib.linking.concurrent import Group, concurrent
from equate_lib.linking.fixed_anchor import fixed_anchor, rough_link
from equate_lib.linking.implied_links import Recalibration, linked_forms
from equate_lib.linking.linked_forms import LinkedForm, Solution
from equate_lib.linking.ties import item_keys
from equate_lib.scales import Link


def link_by_fixed_anchors(
    chain: Chain, name: str, upstream: LinkedForm, runs: list[dict[str, Any]]
) -> LinkedForm:
    """With the anchors at their `upstream` values. The fit is added to `runs` even if it fails."""
    test = chain.test
    require_refit(test, name)
    entries = [entry for entry in test.forms[name].entries.values() if entry.sets_scale]
    anchors = upstream.estimates.select(chain.anchors[name])
    found = fixed_anchor(
        [entry.item for entry in entries],
        test.sample(name, entries).dense(),
        fit_options(test, name),
        anchors.items,
        chain.calibrations[name],
        test.config.linking.hold_slope,
    )
    runs.append(run_record(found, name, "fixed_anchor"))
    if not found.outcome.converged:
        raise NotApplicable(_unconverged(found))
    precision = found.precision()
    errors = errors_given(precision, f"fixed_anchor:{name}", anchors)
    names = {name: {id: id for id in found.items.ids}}
    return linked_forms(chain, Recalibration(found, precision, errors, names), Link())[name]


def link_concurrently(chain: Chain) -> Solution:
    """The base and every linked form, or the reason why a form could not join the fit."""
    base = chain.test.config.base
    reference = chain.calibrations[base]
    rough, reasons = _rough_links(chain)
    unlinked = {base: LinkedForm.base(reference)}
    if len(rough) == 1:
        return Solution(unlinked, reasons)

    # The fit holds the base group standard; a base with tabled parameters is moved back afterwards.
    to_base = reference.from_standard()
    keys = item_keys(chain, list(rough))
    groups = [
        _group(chain, name, keys[name], link.then(to_base.inverse()))
        for name, link in rough.items()
    ]
    found, names = concurrent(groups, fit_options(chain.test))
    runs = [run_record(found, name, "concurrent", group) for group, name in enumerate(rough)]
    if not found.outcome.converged:
        reasons |= {name: _unconverged(found) for name in rough if name != base}
        return Solution(unlinked, reasons, runs)

    # Joint estimation fixes the origin by the items, and leaves the base group's mean free.
    to_base = Link(1, -found.populations[0].mean).then(to_base)
    precision, by_form = found.precision(), dict(zip(rough, names, strict=True))
    recalibration = Recalibration(found, precision, precision.errors("concurrent:"), by_form)
    return Solution(linked_forms(chain, recalibration, to_base), reasons, runs)


def _rough_links(chain: Chain) -> tuple[dict[str, Link], dict[str, str]]:
    """A link to the base for each form that can join a concurrent fit; a reason for the others."""
    test, config = chain.test, chain.test.config
    links, reasons = {config.base: Link()}, dict[str, str]()
    require_refit_once = cache(partial(require_refit, test))
    for name in test.linked_forms:
        target, anchors = config.link_target(name), chain.anchors[name]
        try:
            for form in config.path_to_base(name):
                require_refit_once(form)
            if target not in links:
                raise NotApplicable(reasons[target])
            if test.forms[target].entries.keys().isdisjoint(anchors):
                raise NotApplicable(f"the students of form {target} saw none of the anchors")
            onto = chain.calibrations[target].estimates.items.rescale(links[target])
            separate = chain.calibrations[name]
            links[name] = rough_link(onto, separate, anchors, config.linking.hold_slope)
        except NotApplicable as error:
            reasons[name] = error.reason
    return links, reasons


def _group(chain: Chain, name: str, keys: Mapping[str, ItemKey], rough: Link) -> Group:
    test, separate = chain.test, chain.calibrations[name]
    return Group(
        separate.estimates.items.select(list(keys)).items,
        test.sample(name, [test.forms[name].entries[id] for id in keys]).dense(),
        keys,
        separate,
        rough,
        fit_options(test, name).fixed_guessing,
    )


def require_responses(test: Test, name: str) -> None:
    if name not in test.students:
        raise NotApplicable(f"form {name} has no responses")
    if test.students[name].in_sample.sum() < fewest_to_estimate(test):
        raise NotApplicable(f"form {name} has too few students")
    if not test.forms[name].is_adaptive and (rare := rarely_seen(test, name)):
        raise NotApplicable(f"too few students of form {name} saw {listing(rare)}")


def require_refit(test: Test, name: str) -> None:
    """A fit beside other groups or around anchors has no guard for a pool's thinly seen items."""
    if test.forms[name].is_adaptive:
        raise NotApplicable(f"form {name} is adaptive")
    require_responses(test, name)


def _unconverged(found: Fit) -> str:
    return f"its calibration {found.failure}"
