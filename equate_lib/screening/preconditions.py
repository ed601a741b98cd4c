"""What a run refuses before it estimates anything. `equate check` refuses the same."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import combinations

import numpy as np
import pandas as pd

from equate_lib.calibration.forms import given_calibration, require_calibratable
from equate_lib.equating import Test
from equate_lib.errors import InputError, Problems, listing
from equate_lib.linking.anchors import NotApplicable
from equate_lib.linking.curves import category_scores
from equate_lib.linking.methods import official_method_fails
from equate_lib.linking.moments import require_difficulties
from equate_lib.linking.recalibration import require_refit, require_responses
from equate_lib.models.items import Item
from equate_lib.readers.table import fold
from equate_lib.screening.anchor_candidates import offered_anchors

# Fewer students could give the same responses by chance.
FEWEST_TO_BE_A_COPY = 5


def require_estimable(test: Test) -> dict[str, list[str]]:
    """Each linked form's anchors. Raises an InputError with every fault found."""
    problems, offered = Problems(), dict[str, list[str]]()
    for name in test.students:
        with problems.gather():
            require_calibratable(test, name)
    with problems.gather():
        offered = require_linkable(test)
    problems.raise_any()
    return offered


def require_linkable(test: Test) -> dict[str, list[str]]:
    """The same without the faults that a calibration refuses by itself."""
    problems, offered = Problems(), dict[str, list[str]]()
    problems.found += _copies(test)
    with problems.gather():
        offered = offered_anchors(test.config, test.forms)
    for name, ids in offered.items():
        with problems.gather():
            _require_a_link(test, name, ids)
    problems.raise_any()
    return offered


def official_method(test: Test, anchors: Mapping[str, Sequence[str]]) -> str:
    settings, weighted = test.config.linking, test.category_weights()
    if settings.official:
        return settings.official
    items = [test.forms[name].entries[id].item for name, ids in anchors.items() for id in ids]
    has_true_score = all(item.points or item.id in weighted for item in items)
    if has_true_score and "stocking_lord" in settings.methods:
        return "stocking_lord"
    return "haebara" if "haebara" in settings.methods else settings.methods[0]


def _copies(test: Test) -> Iterator[str]:
    patterns = cache(partial(_patterns, test))
    for first, second in combinations(test.students, 2):
        if test.forms[first].entries.keys() != test.forms[second].entries.keys():
            continue
        fewer, more = sorted((patterns(first), patterns(second)), key=lambda counts: counts.sum())
        if fewer.sum() < FEWEST_TO_BE_A_COPY:
            continue
        # On a test of some length most patterns are one student's own, and mark a copy in part too.
        unique = fewer.index[fewer == 1]
        is_telling = len(unique) > max(fewer.sum() / 2, 10 * FEWEST_TO_BE_A_COPY)
        if fewer.equals(more) or (is_telling and unique.isin(more.index[more == 1]).mean() > 0.9):
            yield (
                f"Forms {first} and {second} have the same responses, so one would be linked to "
                "itself. Name each form's own file."
            )


def _patterns(test: Test, name: str) -> pd.Series:
    """How many students gave each pattern of answers, whatever the order of rows and columns."""
    students = test.students[name]
    hashes = np.zeros(len(students), np.uint64)
    for number, id in enumerate(sorted(test.forms[name].entries)):
        persons, answers = students.given(id)
        of_answer = pd.util.hash_array(256 * number + np.arange(256))
        hashes[persons] += of_answer[answers]
    return pd.Series(hashes).value_counts().sort_index()


def _require_a_link(test: Test, name: str, offered: Sequence[str]) -> None:
    config = test.config
    dropped = {
        fold(decision.item)
        for decision in config.anchors.decisions
        if decision.action == "drop" and decision.form in (None, name)
    }
    anchors = [test.forms[name].entries[id].item for id in offered if fold(id) not in dropped]
    if not anchors:
        raise InputError(
            f"Form {name} has no anchor left to link by: anchors.decisions drops "
            f"{listing(offered)}. Keep at least one."
        )
    given = [given_calibration(test, form) for form in (config.link_target(name), name)]
    cautions = {id for x in given for id, why in x.remedies.items() if why.kind != "thin"}
    if all(item.id in cautions for item in anchors):
        raise InputError(
            f"Form {name} has no anchor left to link by: {listing(offered)} were all dropped or "
            "have no usable estimate. Check their cautions, their slopes and the decisions."
        )
    lacks_errors = any(len(x.estimates.items) and not x.estimates.errors.known for x in given)
    if config.anchors.rule in ("lord", "raju") and lacks_errors:
        raise InputError(
            f"anchors.rule: {config.anchors.rule} cannot be computed for the anchors of form "
            f"{name}. It needs standard errors in the parameter files. Choose another rule."
        )
    has_responses = all(
        x in test.students and not test.forms[x].is_tailored
        for x in (name, config.link_target(name))
    )
    if config.anchors.rule == "delta_plot" and not has_responses:
        raise InputError(
            f"anchors.rule: delta_plot cannot be computed for the anchors of form {name}. It needs "
            "responses on two fixed forms. Choose another rule."
        )
    official = official_method(test, {name: [item.id for item in anchors]})
    # Stocking-Lord's category weights are refused here, official or not.
    for method in config.linking.methods_to_run():
        if method not in (official, "stocking_lord"):
            continue
        try:
            _require_applicable(test, name, method, anchors)
        except NotApplicable as error:
            if method == official:
                raise InputError(
                    *official_method_fails(name, official, error.reason).args
                ) from None


def _require_applicable(test: Test, name: str, method: str, anchors: Sequence[Item]) -> None:
    if method == "stocking_lord":
        category_scores(anchors, test.category_weights())
    elif method in ("mean_mean", "mean_sigma"):
        require_difficulties(anchors)
    elif method == "pre_equated":
        require_responses(test, name)
    elif method == "fixed_anchor":
        require_refit(test, name)
    elif method == "concurrent":
        for form in test.config.path_to_base(name):
            require_refit(test, form)
