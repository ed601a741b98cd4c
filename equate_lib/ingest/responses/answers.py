"""From cells to answers, refusing every value whose meaning has not been stated."""

from itertools import compress

import numpy as np

from equate_lib.arrays import Integers, Mask
from equate_lib.config.schema import TestConfig
from equate_lib.design import Answers, Code, Form, FormItem, recode
from equate_lib.errors import InputError, Problems, listing, placed
from equate_lib.ingest.responses.free_answers import commonest
from equate_lib.ingest.responses.meanings import BLANK, UNKNOWN, Meanings, by_key_or_score, by_rules
from equate_lib.ingest.responses.paths import blank_modules, explain_blanks, paths_taken
from equate_lib.ingest.responses.quoting import quotable, quoted
from equate_lib.ingest.responses.record_checks import FEWEST_FOR_A_RIGHT_ANSWER, FEWEST_TO_JUDGE
from equate_lib.ingest.responses.refusals import Refusal, messages, not_a_score, not_an_option
from equate_lib.ingest.responses.response_file import Cells, ResponseFile
from equate_lib.ingest.test_map.evidence import Evidence
from equate_lib.ingest.test_map.spelling import code_of
from equate_lib.readers.table import fold
from equate_lib.sparse import SparseColumns


def read_versions(responses: ResponseFile, form: Form, config: TestConfig) -> Integers:
    """(person,): an index into the form's versions."""
    if form.versions == ("",):
        return np.zeros(len(responses), np.int16)
    cells = responses.others.get(fold(config.version_column))
    if cells is None and form.delivery == "multistage":
        return paths_taken(responses, form, config)
    if cells is None:
        raise InputError(
            f"{responses.label} has no column {config.version_column}, but the map gives form "
            f"{form.name} versions. Name the column under version_column."
        )
    index = {version: number for number, version in enumerate(form.versions)}
    numbers = np.array([index.get(code_of(label), -1) for label in cells.labels], np.int16)
    if (numbers < 0).any():
        strange = list(compress(cells.labels, numbers < 0))
        values = quoted(quotable(cells, strange), len(set(strange)))
        raise InputError(
            f"{responses.place(numbers[cells.codes] < 0, cells)}: {values} is not "
            f"among the map's versions, {listing(form.versions).upper()}. "
            "Correct the file or the map."
        )
    return numbers[cells.codes]


def read_answers(
    form: Form, version: Integers, evidence: Evidence, *, listed: bool
) -> tuple[Answers, dict[str, dict[str, int]]]:
    """The (item, person) answers, and each item's commonest that no key or rule lists.

    `listed` says that the map names this form's items one by one.
    """
    responses, config, problems = evidence.response_files[form.name], evidence.config, Problems()
    columns = [responses.items[fold(id)] for id in form.entries]
    starts = np.cumsum([0, *(len(cells.codes) for cells in columns)])
    answers = np.empty(starts[-1], np.int8)
    blank = _meaning_of_blank(form, config, listed=listed)
    unexplained: list[tuple[Cells, Mask]] = []
    not_given: dict[frozenset[str], Mask] = {}
    refusals, unlisted = [], {}
    left_out = blank_modules(responses, form, config)
    for cells, start, (id, form_item) in zip(columns, starts, form.entries.items(), strict=False):
        column = answers[start : start + len(cells.codes)]
        meanings = _meanings(cells, form_item, form.name, evidence)
        column[:] = recode(cells.codes, np.array(meanings.of_labels, np.int8))
        if meanings.unlisted:
            unlisted[id] = commonest(meanings.unlisted)
        if (versions := form_item.versions) is not None:
            if versions not in not_given:
                not_given[versions] = np.array([x not in versions for x in form.versions])[version]
            with problems.gather():
                _mark_not_presented(responses, cells, column, not_given[versions], versions)
        if UNKNOWN in meanings.of_labels:
            refusals += _refusals(cells, meanings, form_item, form.name, evidence)
        elif meanings.unlisted and fold(id) in evidence.rules[form.name]:
            with problems.gather():
                _require_some_credit(responses, cells, column, meanings, form_item)
        if form.delivery == "multistage" and BLANK in meanings.of_labels:
            explain_blanks(column, form_item, left_out)
        if BLANK in meanings.of_labels and (blanks := column == BLANK).any():
            if blank is None:
                unexplained.append((cells, blanks))
            elif blank == Code.OMITTED and form_item.role != "unscored":
                with problems.gather():
                    _require_few_omits(responses, cells, column, config)
            np.putmask(column, blanks, Code.OMITTED if blank is None else blank)
    problems.found += messages(refusals)
    if unexplained:
        problems.add(_unexplained_blanks(responses, unexplained))
    problems.raise_any()
    if not form.is_adaptive:
        return answers.reshape(len(columns), len(responses)), unlisted
    persons = np.concatenate([x.persons for x in columns if x.persons is not None], dtype=np.int32)
    presented = answers != Code.NOT_PRESENTED.value
    if not presented.all():
        starts = np.append(0, presented.cumsum())[starts]
        persons, answers = persons[presented], answers[presented]
    return SparseColumns(starts, persons, answers, len(responses)), unlisted


def _meanings(cells: Cells, form_item: FormItem, form: str, evidence: Evidence) -> Meanings:
    rules = evidence.rules[form].get(fold(form_item.item.id))
    if rules is None:
        return by_key_or_score(cells, form_item, evidence.codes, evidence.config)
    scores = {float(answer): index for index, answer in enumerate(form_item.answers)}
    return by_rules(cells, rules, scores, evidence.codes)


def _refusals(
    cells: Cells, meanings: Meanings, form_item: FormItem, form: str, evidence: Evidence
) -> list[Refusal]:
    key = fold(form_item.item.id)
    strange = [x for x, y in zip(cells.labels, meanings.of_labels, strict=True) if y == UNKNOWN]
    if form_item.has_options:
        options = evidence.alphabet(form_item.answers, evidence.given(form, key))
        is_cut_short = set(map(code_of, strange)) & set(options)
        usual = not_an_option(form_item.answers if is_cut_short else options)
    else:
        usual = not_a_score(strange, form_item)
    if not evidence.config.items:
        usual += " If the column is not an item, list it under ignore_columns or give a test map."
    by_reason: dict[str, set[str]] = {}
    for label in strange:
        by_reason.setdefault(meanings.reasons.get(label, usual), set()).add(label)
    place = evidence.response_files[form].place
    return [
        Refusal(place(cells.where([x in labels for x in cells.labels]), cells), cells, labels, why)
        for why, labels in by_reason.items()
    ]


def _mark_not_presented(
    responses: ResponseFile, cells: Cells, column: Integers, unseen: Mask, versions: frozenset[str]
) -> None:
    answered = unseen & (column >= 0)
    np.putmask(column, unseen & (column != UNKNOWN), Code.NOT_PRESENTED)
    if answered.any():
        fault = (
            "a response, although the map has this item only in version "
            f"{listing(sorted(versions)).upper()}. Correct the map or the student's version."
        )
        raise InputError(placed(responses.place(answered, cells), fault, cells.name))


def _require_some_credit(
    responses: ResponseFile, cells: Cells, column: Integers, meanings: Meanings, form_item: FormItem
) -> None:
    """A rule for all other responses would take in a whole column of the wrong kind."""
    given = column[column >= 0]
    are_scores = set(map(code_of, meanings.unlisted)) <= set(form_item.answers)
    fewest = FEWEST_TO_JUDGE if are_scores else FEWEST_FOR_A_RIGHT_ANSWER
    if len(given) >= fewest and given.max() == 0:
        fault = (
            "nobody gave a response that earns points under its scoring rules. Correct them or, "
            "if this file is already scored, give them the form that they are for."
        )
        raise InputError(placed(f"{responses.label}, column {cells.name}", fault, cells.name))


def _meaning_of_blank(form: Form, config: TestConfig, *, listed: bool) -> Code | None:
    """Of a blank on an item that the student's version has. None if nothing says."""
    if form.versions != ("",):
        return Code.OMITTED
    if config.blank:
        return Code[config.blank.upper()]
    return Code.OMITTED if listed and not form.is_adaptive else None


def _require_few_omits(
    responses: ResponseFile, cells: Cells, column: Integers, config: TestConfig
) -> None:
    """An item that most students left blank is more likely one that they did not see."""
    share = (column == BLANK).sum() / (column != Code.NOT_PRESENTED).sum()
    is_suspect = share == 1 or (share > 0.5 and config.blank != "omitted")
    if is_suspect and len(column) >= FEWEST_TO_JUDGE:
        fault = (
            "most of the students who were given it left it blank, which would score 0. If they "
            "did not see it, correct the map's versions or set blank: not_presented; if they did, "
            "write an omit code."
        )
        place = f"{responses.label}, column {cells.name}, {share:.0%} blank"
        raise InputError(placed(place, fault, cells.name))


def _unexplained_blanks(responses: ResponseFile, columns: list[tuple[Cells, Mask]]) -> str:
    cells, blanks = columns[0]
    more = f" (and in {len(columns) - 1} more columns)" if len(columns) > 1 else ""
    return (
        f"{responses.place(blanks, cells)}: blank{more}, and the config does not say what a blank "
        "means. Set blank: omitted to score blanks 0, or blank: not_presented to leave them out."
    )
