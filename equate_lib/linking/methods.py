"""Links by every method from the same final anchors."""

from collections.abc import Mapping
from dataclasses import replace

from equate_lib.equating import Test
from equate_lib.errors import EstimationError
from equate_lib.linking.anchors import NotApplicable
from equate_lib.linking.chain import Linking
from equate_lib.linking.linked_forms import Links, Screening, Solution
from equate_lib.linking.recalibration import concurrent, fixed_anchor


def link_by(method: str, test: Test, screening: Screening) -> Solution:
    """Every form on the base scale by one method, from the final anchors."""
    return _solve(Linking(test, screening.calibrations, screening.used), method)


def link_with_all_anchors(test: Test, screening: Screening) -> Solution | None:
    """The official method with no anchor dropped; None if none was."""
    if screening.used == screening.sound:
        return None
    return _solve(Linking(test, screening.calibrations, screening.sound), screening.official)


def gather_links(
    solutions: Mapping[str, Solution], official: str, all_anchors: Solution | None
) -> Links:
    """Refuses a form that the official method could not link."""
    if reasons := solutions[official].reasons:
        name, reason = next(iter(reasons.items()))
        raise EstimationError(
            f"Form {name} cannot be linked by the official method, {official}: {reason}. "
            "Choose another under linking.official."
        )
    return Links(solutions, official, all_anchors)


def _solve(linking: Linking, method: str) -> Solution:
    test, solution = linking.test, linking.start()
    if method == "concurrent":
        concurrent(linking, solution)
    for name in list(test.forms)[1:]:
        target = test.config.link_target(name)
        if name in solution.forms or name in solution.reasons:
            continue
        if target in solution.reasons:
            solution.reasons[name] = solution.reasons[target]
        elif test.forms[name].pre_equated:
            # The base's own parameters stand, whatever a concurrent run makes of them.
            upstream = (linking.start() if target == test.config.base else solution).forms[target]
            solution.forms[name] = replace(upstream, without=None, released=None)
        else:
            try:
                upstream = solution.forms[target]
                solution.forms[name] = (
                    fixed_anchor(linking, name, upstream, solution)
                    if method == "fixed_anchor"
                    else linking.by_constants(method, name, upstream)
                )
            except NotApplicable as reason:
                solution.reasons[name] = str(reason)
    return solution
