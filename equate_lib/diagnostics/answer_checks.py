"""One item's flags, its options, and what its key should be if it looks wrong."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from equate_lib.arrays import Array, Integers
from equate_lib.classical.key_check import CLEAR_Z, AnswerStatistics, answer_statistics, is_clear
from equate_lib.config.settings import Flags
from equate_lib.design import Code, FormItem, score_table

CODES = sorted(Code)[:-1]
Row = dict[str, Any]


def check_answers(
    entry: FormItem,
    row: Mapping[Any, Any],
    given: Integers,
    criterion: Array,
    weight: float,
    limits: Flags,
    tailored_z: float | None = None,
) -> tuple[Row, list[Row]]:
    """A row of flags, and a row for each option. `row` has the item's statistics so far.

    The `criterion` is the raw score, in which the item has this `weight`, or else the ability.
    `tailored_z` is how clear a doubt must be on a form whose items are chosen for each student.
    """
    table, count = score_table(entry), len(entry.answers)
    points = np.append(table[:count], table[-len(Code) :])
    answers = answer_statistics(given, points, criterion, weight)
    options = _options(entry, answers, points) if entry.has_options and row["n"] else []
    return _flags(entry, row, answers, points, limits, tailored_z), options


def _options(entry: FormItem, answers: AnswerStatistics, points: Integers) -> list[Row]:
    """Up to the last that is keyed or chosen. One student on another form can add a later one."""
    count = len(entry.answers)
    last = np.flatnonzero((points[:count] > 0) | (answers.n[:count] > 0)).max(initial=1)
    return [
        {
            "item": entry.item.id,
            "option": option.upper(),
            "is_key": bool(points[k] > 0),
            "share": answers.share[k],
            "r": answers.r[k],
        }
        for k, option in enumerate(entry.answers[: last + 1])
    ]


def _flags(
    entry: FormItem,
    row: Mapping[Any, Any],
    answers: AnswerStatistics,
    points: Integers,
    limits: Flags,
    tailored_z: float | None,
) -> Row:
    count, scores, z = len(entry.answers), entry.item.points or (0,), tailored_z or CLEAR_Z
    p = (row["mean"] - min(scores)) / (max(scores) - min(scores) or np.nan)
    coded = {code.name.lower(): x for code, x in zip(CODES, answers.share[count:], strict=True)}

    is_distractor = (points[:count] == 0) & bool(entry.has_options and entry.key)
    r = np.where(is_distractor, np.nan_to_num(answers.r[:count], nan=-np.inf), -np.inf)
    attractive = is_clear(r.max(), row["n"], z)
    likely = int(r.argmax()) if attractive and not r.max() <= row["r_rest"] else None
    has_collapsed = _has_collapsed(p, row, z)
    if has_collapsed and likely is None and is_distractor.any():
        likely = int((answers.share[:count] * is_distractor).argmax())
    is_suspect = likely is not None or has_collapsed or is_clear(-row["r_rest"], row["n"], z)

    # Selection sets these for a tailored form's own items. Its field-test items go to anyone.
    unselected = tailored_z is None or entry.role == "field_test"
    correlation = row["r_total"] if tailored_z is None else row["r_rest"]
    shares = np.bincount(
        np.unique(points[:-1], return_inverse=True)[1], np.nan_to_num(answers.share)
    )
    has_a_rare_score = not entry.has_options and count > 2 and shares.min() < limits.rare_score
    flags = {
        "hard": unselected and p < limits.p[0],
        "easy": unselected and p > limits.p[1],
        "low correlation": unselected and (correlation < limits.r_total or row["sd"] == 0),
        "many omits": coded["omitted"] > limits.omitted,
        "rare score": unselected and has_a_rare_score,
        "attractive distractor": attractive and likely is None,
        "suspect key": entry.role != "unscored" and is_suspect,
    }
    return {
        "flags": "; ".join(name for name, raised in flags.items() if raised),
        "role": entry.role,
        "max_score": max(scores) or np.nan,
        "p": p,
        "key": entry.key,
        "suspect_key": flags["suspect key"],
        "likely_key": "" if likely is None else entry.answers[likely].upper(),
        **coded,
    }


def _has_collapsed(p: float, row: Mapping[Any, Any], z: float) -> bool:
    """Whether students earn under half of what their abilities predict, and the abler no more.

    Among students of like ability a wrong key shows in this long before it shows in a correlation.
    """
    expected = row.get("expected_p", np.nan)
    error = np.sqrt(expected * (1 - expected) / max(row["n"], 1))
    is_low = p < expected / 2 and expected - p > z * error
    return bool(is_low and not is_clear(row["r_rest"], row["n"]))
