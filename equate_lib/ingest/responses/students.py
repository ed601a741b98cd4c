"""The scored population of a form, and the calibration sample within it."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.calibration.attempts import non_attempts
from equate_lib.config.schema import TestConfig
from equate_lib.design import Code, Form, Labelled, Students, recode, score_table
from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.responses.answers import read_answers, read_versions
from equate_lib.ingest.responses.response_file import Cells, ResponseFile, first_rows, number_ids
from equate_lib.ingest.test_map.map_file import code_of
from equate_lib.readers.table import fold, number
from equate_lib.responses import MISSING, Responses

MAX_GROUPS = 50
YES = {"y", "yes", "t", "true", "1", "x"}


def read_students(
    sheet: ResponseFile, form: Form, config: TestConfig, codes: Mapping[str, Code], *, listed: bool
) -> tuple[Students, pa.Array]:
    """The students who are scored, and their ids."""
    problems = Problems()
    groups, rules = {}, []
    with problems.gather():
        rules = _rules(sheet, config)
    for column, reference in config.groups.items():
        if cells := sheet.others.get(fold(column)):
            with problems.gather():
                groups[column] = _groups(sheet, cells, reference)
    with problems.gather():
        version = read_versions(sheet, form, config)
        answers = read_answers(sheet, form, version, config, codes, listed=listed)
    problems.raise_any()

    raw, answered = _raw_scores(form, answers), np.zeros(len(sheet), np.int16)
    presented = np.zeros(len(sheet), np.int16)
    for entry, column in zip(form.entries.values(), answers, strict=True):
        if entry.sets_scale:
            answered += (column >= 0) | (column <= Code.MULTIPLE)
            presented += column != Code.NOT_PRESENTED
    fewest = config.sample.min_answered
    rules.append(("Presented with no item", presented == 0, False))
    rules.append(
        (
            "Answered no item" if fewest == 1 else f"Answered fewer than {fewest} items",
            answered < fewest,
            True,
        )
    )
    if share := config.sample.min_share_answered:
        rules.append(
            (f"Answered under {100 * share:g}% of the items", answered < share * presented, True)
        )

    scored = ~np.any([hit for _, hit, still_scored in rules if not still_scored], axis=0)
    in_sample, counts = np.ones(len(sheet), bool), []
    for name, hit, still_scored in rules:
        # A record that any rule keeps from being scored is counted under such a rule.
        hit = hit & scored if still_scored else hit
        counts.append((name, int((hit & in_sample).sum()), still_scored))
        in_sample &= ~hit
    if config.sample.screen and in_sample.any():
        for name, marked in _non_attempts(form, answers, in_sample).items():
            counts.append((name, int(marked.sum()), True))
            in_sample &= ~marked
    if config.raw_score_column:
        _check_vendor_score(sheet, config.raw_score_column, raw, scored)
    if not in_sample.any():
        raise InputError(
            f"{sheet.label}: no student is left in the calibration sample. "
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
        tuple(counts),
    )
    return students, sheet.ids.filter(scored)


def _non_attempts(form: Form, answers: Integers, in_sample: Mask) -> dict[str, Mask]:
    """Among the students who are left, with the items in the map's order or else the file's."""
    rows = [(e, row) for e, row in zip(form.entries.values(), answers, strict=True) if e.counts]
    if not rows:
        return {}
    if all(entry.position is not None for entry, _ in rows):
        rows.sort(key=lambda pair: pair[0].position or 0)
    left = np.flatnonzero(in_sample)
    scores = np.empty((len(rows), len(left)), np.int8)
    for target, (entry, row) in zip(scores, rows, strict=True):
        lowest = int(min(entry.item.points or [0]))
        table = score_table(entry, unseen=MISSING + lowest) - np.int8(lowest)
        target[:] = recode(row if in_sample.all() else row[left], table)
    entries = [entry for entry, _ in rows]
    found = non_attempts(
        Responses(tuple(entry.item.id for entry in entries), scores.T),
        [entry.item for entry in entries],
        [entry.has_options for entry in entries],
    )
    marked = {rule: np.zeros(len(in_sample), bool) for rule in found}
    for rule, among_left in found.items():
        marked[rule][left] = among_left
    return marked


def _raw_scores(form: Form, answers: Integers) -> Array:
    by_weight: dict[float, Integers] = {}
    for entry, column in zip(form.entries.values(), answers, strict=True):
        if entry.counts:
            if entry.weight not in by_weight:
                by_weight[entry.weight] = np.zeros(len(column), np.int32)
            by_weight[entry.weight] += recode(column, score_table(entry, unseen=0))
    totals = (weight * total for weight, total in by_weight.items())
    return np.round(sum(totals, np.zeros(answers.shape[1])), 6)


def _rules(sheet: ResponseFile, config: TestConfig) -> list[tuple[str, Mask, bool]]:
    """Each rule's name, whom it takes out, and whether they are still scored."""
    rules, voided = [], np.zeros(len(sheet), bool)
    for rule in config.sample.exclude:
        if cells := sheet.others.get(fold(rule.column)):
            values = set(map(code_of, rule.values))
            hit = cells.where([code_of(label) in values for label in cells.labels])
            if values & YES and not hit.any() and (near := YES & set(map(code_of, cells.labels))):
                raise InputError(
                    f"{sheet.label}, column {cells.name}: nobody has {listing(rule.values)}, which "
                    f"sample.exclude names, but some have {listing(sorted(near)).upper()}. "
                    "List that too."
                )
            rules.append(
                (rule.reason or f"{rule.column} is {listing(rule.values)}", hit, rule.scored)
            )
            voided |= hit & (not rule.scored)
    if config.id_column == "none":
        return rules
    # A voided attempt and the student's valid one are not duplicates.
    valid = np.flatnonzero(~voided)[:: -1 if config.sample.duplicates == "keep_last" else 1]
    in_order = len(valid) == len(sheet) and config.sample.duplicates != "keep_last"
    numbers = number_ids(sheet.ids if in_order else sheet.ids.take(np.ascontiguousarray(valid)))
    repeated = np.zeros(len(sheet), bool)
    repeated[valid] = np.bincount(numbers)[numbers] > 1
    if repeated.any() and config.sample.duplicates == "refuse":
        pair = np.zeros(len(sheet), bool)
        pair[valid] = numbers == numbers[repeated[valid]][0]
        raise InputError(
            f"{sheet.place(pair)}: the same student id ({repeated.sum():,} rows repeat an id in "
            "all). Remove the duplicates, or say which to keep under sample.duplicates."
        )
    if config.sample.duplicates == "refuse":
        return rules
    if config.sample.duplicates != "exclude":
        repeated[valid[first_rows(numbers)]] = False
    return [*rules, ("Duplicate record", repeated, False)]


def _groups(sheet: ResponseFile, cells: Cells, reference: str) -> Labelled:
    """The reference group has code 0 and the others follow by name. A blank has -1."""
    values = [code_of(label) for label in cells.labels]
    spelling = {
        value: value if number(value) is not None and not label.isdecimal() else label
        for label, value in sorted(zip(cells.labels, values, strict=True), reverse=True)
        if value
    }
    if len(spelling) > MAX_GROUPS:
        raise InputError(
            f"{sheet.label}, column {cells.name}: {len(spelling):,} different values, above the "
            f"limit of {MAX_GROUPS} groups. Recode it or take it out of groups."
        )
    if code_of(reference) not in spelling and len(sheet) >= 20:
        raise InputError(
            f"{sheet.label}, column {cells.name}: nobody is in the reference group '{reference}'. "
            f"Under groups, name one of {listing(sorted(spelling.values())) or 'its values'}."
        )
    spelling[code_of(reference)] = reference
    order = sorted(
        spelling, key=lambda value: (value != code_of(reference), number(value) or 0, value)
    )
    table = np.array([order.index(value) if value else -1 for value in values], np.int8)
    return Labelled(tuple(spelling[value] for value in order), recode(cells.codes, table))


def _check_vendor_score(sheet: ResponseFile, column: str, raw: Array, scored: Mask) -> None:
    cells = sheet.others.get(fold(column))
    if cells is None:
        return
    theirs = np.array([number(label) for label in cells.labels], float)[cells.codes]
    differs = scored & ~(np.abs(np.where(np.isnan(theirs) & (raw == 0), 0, theirs) - raw) < 1e-6)
    if differs.any():
        first = np.flatnonzero(differs)[0]
        raise InputError(
            f"{sheet.place(differs, cells)}: the vendor's raw score differs from ours, first with "
            f"'{cells.labels[cells.codes[first]][:12]}' against {raw[first]:g}. Check the map's "
            "keys, roles and weights; if items were rescored on purpose, remove raw_score_column."
        )
