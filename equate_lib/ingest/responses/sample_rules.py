"""The rules that keep records out of the calibration sample, or from being scored."""

from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Mask
from equate_lib.calibration.attempts import non_attempts
from equate_lib.config.schema import TestConfig
from equate_lib.config.settings import Exclusion, SampleRules
from equate_lib.design import Answers, Code, Form, each_column, recode, score_table
from equate_lib.errors import InputError, listing
from equate_lib.ingest.responses.response_file import Cells, ResponseFile, first_rows, number_ids
from equate_lib.ingest.test_map.spelling import code_of
from equate_lib.readers.table import fold
from equate_lib.responses import MISSING, Responses

YES = {"y", "yes", "t", "true", "1", "x"}


@dataclass(frozen=True)
class Rule:
    name: str
    excluded: Mask  # (person,)
    still_scored: bool


def record_rules(responses: ResponseFile, config: TestConfig) -> list[Rule]:
    """The rules that need no answers: the config's exclusions, and then duplicate ids."""
    rules = [
        _exclusion_rule(exclusion, cells, responses.label)
        for exclusion in config.sample.exclude
        if (cells := responses.others.get(fold(exclusion.column)))
    ]
    if config.id_column != "none":
        # A voided attempt and the student's valid one are not duplicates.
        valid = _still_scored(rules, len(responses))
        duplicates = _duplicates(responses, valid, config.sample.duplicates)
        if config.sample.duplicates != "refuse":
            rules.append(Rule("Duplicate record", duplicates, still_scored=False))
    return rules


def apply_rules(
    rules: list[Rule], form: Form, answers: Answers, records: int, settings: SampleRules
) -> tuple[Mask, Mask, tuple[tuple[str, int, bool], ...]]:
    """Who is scored, who is in the sample, and each rule's name, count and `still_scored`.

    The rules on answers follow `rules`. A record is counted under the first that takes it out.
    """
    rules = [*rules, *_answer_rules(form, answers, records, settings)]
    scored = _still_scored(rules, records)
    in_sample, counts = np.ones(len(scored), bool), []
    for rule in rules:
        # A record that any rule keeps from being scored is counted under such a rule.
        excluded = rule.excluded & scored if rule.still_scored else rule.excluded
        counts.append((rule.name, int((excluded & in_sample).sum()), rule.still_scored))
        in_sample &= ~excluded
    # That screen compares the raw scores of students who were given the same items by design.
    if settings.screen and in_sample.any() and not form.is_tailored:
        for name, marked in _non_attempts(form, answers, in_sample).items():
            counts.append((name, int(marked.sum()), True))
            in_sample &= ~marked
    return scored, in_sample, tuple(counts)


def _still_scored(rules: list[Rule], records: int) -> Mask:
    scored = np.ones(records, bool)
    for rule in rules:
        if not rule.still_scored:
            scored &= ~rule.excluded
    return scored


def _exclusion_rule(exclusion: Exclusion, cells: Cells, label: str) -> Rule:
    values = set(map(code_of, exclusion.values))
    excluded = cells.where([code_of(text) in values for text in cells.labels])
    other_words_for_yes = YES & set(map(code_of, cells.labels))
    if values & YES and other_words_for_yes and not excluded.any():
        raise InputError(
            f"{label}, column {cells.name}: nobody has {listing(exclusion.values)}, which "
            f"sample.exclude names, but some have {listing(sorted(other_words_for_yes)).upper()}. "
            "List that too."
        )
    name = exclusion.reason or f"{exclusion.column} is {listing(exclusion.values)}"
    return Rule(name, excluded, exclusion.scored)


def _duplicates(responses: ResponseFile, valid: Mask, policy: str) -> Mask:
    """(person,): the valid records that go because another has their id."""
    rows = np.flatnonzero(valid)
    if policy == "keep_last":
        rows = rows[::-1].copy()
    is_whole_file = valid.all() and policy != "keep_last"
    numbers = number_ids(responses.ids if is_whole_file else responses.ids.take(rows))
    repeated = np.zeros(len(responses), bool)
    repeated[rows] = np.bincount(numbers)[numbers] > 1
    if policy == "refuse" and repeated.any():
        first_pair = np.zeros(len(responses), bool)
        first_pair[rows] = numbers == numbers[repeated[rows]][0]
        raise InputError(
            f"{responses.place(first_pair)}: the same student id ({repeated.sum():,} rows repeat "
            "an id in all). Remove the duplicates, or say which to keep under sample.duplicates."
        )
    if policy in ("keep_first", "keep_last"):
        repeated[rows[first_rows(numbers)]] = False
    return repeated


def _answer_rules(form: Form, answers: Answers, records: int, settings: SampleRules) -> list[Rule]:
    answered, presented = np.zeros((2, records), np.int16)
    for form_item, (persons, column) in zip(
        form.entries.values(), each_column(answers), strict=True
    ):
        if form_item.sets_scale:
            answered[persons] += (column >= 0) | (column <= Code.MULTIPLE.value)
            presented[persons] += column != Code.NOT_PRESENTED.value
    fewest, share = settings.min_answered, settings.min_share_answered
    too_few = "Answered no item" if fewest == 1 else f"Answered fewer than {fewest} items"
    rules = [
        Rule("Presented with no item", presented == 0, still_scored=False),
        Rule(too_few, answered < fewest, still_scored=True),
    ]
    if share:
        name = f"Answered under {100 * share:g}% of the items"
        rules.append(Rule(name, answered < share * presented, still_scored=True))
    return rules


def _non_attempts(form: Form, answers: Answers, in_sample: Mask) -> dict[str, Mask]:
    """Among the students who are left, with the items in the map's order or else the file's."""
    columns = zip(form.entries.values(), each_column(answers), strict=True)
    rows = [(form_item, column) for form_item, (_, column) in columns if form_item.counts]
    if not rows:
        return {}
    if all(form_item.position is not None for form_item, _ in rows):
        rows.sort(key=lambda pair: pair[0].position or 0)
    left = np.flatnonzero(in_sample)
    scores = np.empty((len(rows), len(left)), np.int8)
    for target, (form_item, row) in zip(scores, rows, strict=True):
        lowest = int(min(form_item.item.points or [0]))
        table = score_table(form_item, unseen=MISSING + lowest) - np.int8(lowest)
        target[:] = recode(row if in_sample.all() else row[left], table)
    form_items = [form_item for form_item, _ in rows]
    found = non_attempts(
        Responses(tuple(form_item.item.id for form_item in form_items), scores.T),
        [form_item.item for form_item in form_items],
        [form_item.has_options for form_item in form_items],
    )
    marked = {rule: np.zeros(len(in_sample), bool) for rule in found}
    for rule, among_left in found.items():
        marked[rule][left] = among_left
    return marked
