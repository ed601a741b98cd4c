"""The scored population of a form, and the calibration sample within it."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.config.schema import TestConfig
from equate_lib.design import Code, Form, Labelled, Students, recode, score_table
from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.responses.answers import read_answers, read_versions
from equate_lib.ingest.responses.record_checks import FEWEST_TO_JUDGE
from equate_lib.ingest.responses.response_file import Cells, ResponseFile
from equate_lib.ingest.responses.sample_rules import apply_rules, record_rules
from equate_lib.ingest.test_map.map_file import code_of
from equate_lib.readers.table import fold, number

MAX_GROUPS = 50


def read_students(
    responses: ResponseFile,
    form: Form,
    config: TestConfig,
    codes: Mapping[str, Code],
    *,
    listed: bool,
) -> tuple[Students, pa.Array]:
    """The students who are scored, and their ids."""
    problems = Problems()
    groups, rules = {}, []
    with problems.gather():
        rules = record_rules(responses, config)
    for column, reference in config.groups.items():
        if cells := responses.others.get(fold(column)):
            with problems.gather():
                groups[column] = _groups(responses, cells, reference)
    with problems.gather():
        version = read_versions(responses, form, config)
        answers = read_answers(responses, form, version, config, codes, listed=listed)
    problems.raise_any()

    raw = _raw_scores(form, answers)
    scored, in_sample, counts = apply_rules(rules, form, answers, config.sample)
    if config.raw_score_column:
        _check_vendor_score(responses, config.raw_score_column, raw, scored)
    if not in_sample.any():
        raise InputError(
            f"{responses.label}: no student is left in the calibration sample. "
            "Check the responses and the rules under sample."
        )
    kept = slice(None) if scored.all() else np.flatnonzero(scored)
    students = Students(
        tuple(form.entries),
        np.ascontiguousarray(answers[:, kept]),
        version[kept],
        raw[kept],
        in_sample[kept],
        {column: Labelled(g.labels, g.codes[kept]) for column, g in groups.items()},
        counts,
    )
    return students, responses.ids.filter(scored)


def _raw_scores(form: Form, answers: Integers) -> Array:
    by_weight: dict[float, Integers] = {}
    for form_item, column in zip(form.entries.values(), answers, strict=True):
        if form_item.counts:
            if form_item.weight not in by_weight:
                by_weight[form_item.weight] = np.zeros(len(column), np.int32)
            by_weight[form_item.weight] += recode(column, score_table(form_item, unseen=0))
    totals = (weight * total for weight, total in by_weight.items())
    return np.round(sum(totals, np.zeros(answers.shape[1])), 6)


def _groups(responses: ResponseFile, cells: Cells, reference: str) -> Labelled:
    """The reference group has code 0 and the others follow by name. A blank has -1."""
    values = [code_of(label) for label in cells.labels]
    spelling = {
        value: value if number(value) is not None and not label.isdecimal() else label
        for label, value in sorted(zip(cells.labels, values, strict=True), reverse=True)
        if value
    }
    if len(spelling) > MAX_GROUPS:
        raise InputError(
            f"{responses.label}, column {cells.name}: {len(spelling):,} different values, "
            f"above the limit of {MAX_GROUPS} groups. Recode it or take it out of groups."
        )
    if code_of(reference) not in spelling and len(responses) >= FEWEST_TO_JUDGE:
        raise InputError(
            f"{responses.label}, column {cells.name}: nobody is in the reference group "
            f"'{reference}'. Under groups, name one of "
            f"{listing(sorted(spelling.values())) or 'its values'}."
        )
    spelling[code_of(reference)] = reference
    order = sorted(
        spelling, key=lambda value: (value != code_of(reference), number(value) or 0, value)
    )
    table = np.array([order.index(value) if value else -1 for value in values], np.int8)
    return Labelled(tuple(spelling[value] for value in order), recode(cells.codes, table))


def _check_vendor_score(responses: ResponseFile, column: str, raw: Array, scored: Mask) -> None:
    cells = responses.others.get(fold(column))
    if cells is None:
        return
    theirs = np.array([number(label) for label in cells.labels], float)[cells.codes]
    # A vendor may leave a score of 0 blank.
    agrees = (np.abs(theirs - raw) < 1e-6) | (np.isnan(theirs) & (raw == 0))
    differs = scored & ~agrees
    if differs.any():
        first = np.flatnonzero(differs)[0]
        raise InputError(
            f"{responses.place(differs, cells)}: the vendor's raw score differs from ours, "
            f"first with '{cells.labels[cells.codes[first]][:12]}' against {raw[first]:g}. Check "
            "the map's keys, roles and weights; if items were rescored on purpose, remove "
            "raw_score_column."
        )
