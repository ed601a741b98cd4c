"""The scored population of a form, and the calibration sample within it."""

import numpy as np
import pyarrow as pa

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.design import (
    Answers,
    Form,
    Labelled,
    Students,
    each_column,
    of_persons,
    recode,
    score_table,
)
from equate_lib.errors import InputError, Problems
from equate_lib.ingest.responses.answers import read_answers, read_versions
from equate_lib.ingest.responses.groups import read_groups
from equate_lib.ingest.responses.quoting import quotable, quoted
from equate_lib.ingest.responses.response_file import ResponseFile
from equate_lib.ingest.responses.sample_rules import apply_rules, record_rules
from equate_lib.ingest.test_map.evidence import Evidence
from equate_lib.readers.table import fold, number


def read_students(form: Form, evidence: Evidence, *, listed: bool) -> tuple[Students, pa.Array]:
    """The students who are scored, and their ids."""
    responses, config = evidence.response_files[form.name], evidence.config
    problems = Problems()
    groups, rules = {}, []
    with problems.gather():
        rules = record_rules(responses, config)
    for column, reference in config.groups.items():
        if cells := responses.others.get(fold(column)):
            with problems.gather():
                groups[column] = read_groups(
                    responses, cells, reference, as_format_2=config.as_format_2
                )
    with problems.gather():
        version = read_versions(responses, form, config)
        answers, unlisted = read_answers(form, version, evidence, listed=listed)
    problems.raise_any()

    raw = _raw_scores(form, answers, len(responses))
    scored, in_sample, counts = apply_rules(rules, form, answers, len(responses), config.sample)
    if config.raw_score_column:
        _check_vendor_score(responses, config.raw_score_column, raw, scored)
    kept = slice(None) if scored.all() else np.flatnonzero(scored)
    students = Students(
        tuple(form.entries),
        answers if scored.all() else of_persons(answers, np.flatnonzero(scored)),
        version[kept],
        raw[kept],
        in_sample[kept],
        {column: Labelled(g.labels, g.codes[kept]) for column, g in groups.items()},
        counts,
        unlisted,
    )
    return students, responses.ids.filter(scored)


def _raw_scores(form: Form, answers: Answers, records: int) -> Array:
    by_weight: dict[float, Integers] = {}
    for form_item, (persons, column) in zip(
        form.entries.values(), each_column(answers), strict=True
    ):
        if form_item.counts:
            if form_item.weight not in by_weight:
                by_weight[form_item.weight] = np.zeros(records, np.int32)
            by_weight[form_item.weight][persons] += recode(column, score_table(form_item, unseen=0))
    totals = (weight * total for weight, total in by_weight.items())
    return np.round(sum(totals, np.zeros(records)), 6)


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
        value = quoted(quotable(cells, [cells.labels[cells.codes[first]]]), 1)
        raise InputError(
            f"{responses.place(differs, cells)}: the vendor's raw score differs from ours, "
            f"first with {value} against {raw[first]:g}. Check "
            "the map's keys, roles and weights; if items were rescored on purpose, remove "
            "raw_score_column."
        )
