"""From cells to answers, refusing every value whose meaning has not been stated."""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from equate_lib.arrays import Integers, Mask
from equate_lib.config.schema import TestConfig
from equate_lib.design import Code, Form, FormItem, recode
from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.responses.record_checks import FEWEST_TO_JUDGE
from equate_lib.ingest.responses.response_file import Cells, ResponseFile
from equate_lib.ingest.test_map.item_definitions import OTHER
from equate_lib.ingest.test_map.map_file import code_of
from equate_lib.readers.table import fold, number

# Stand-ins until the form's versions and the config have been consulted.
BLANK, UNKNOWN = -6, -7
# More distinct strange values than this make a column something other than an item, whose
# contents could be names and so are not quoted.
MOST_QUOTED = 6


def read_versions(responses: ResponseFile, form: Form, config: TestConfig) -> Integers:
    """(person,): an index into the form's versions."""
    if form.versions == ("",):
        return np.zeros(len(responses), np.int16)
    cells = responses.others.get(fold(config.version_column))
    if cells is None:
        raise InputError(
            f"{responses.label} has no column {config.version_column}, but the map gives form "
            f"{form.name} versions. Name the column under version_column."
        )
    index = {version: number for number, version in enumerate(form.versions)}
    numbers = np.array([index.get(code_of(label), -1) for label in cells.labels], np.int16)
    if (numbers < 0).any():
        strange = list(compress(cells.labels, numbers < 0))
        raise InputError(
            f"{responses.place(numbers[cells.codes] < 0, cells)}: {_quoted(strange)} is not "
            f"among the map's versions, {listing(form.versions).upper()}. "
            "Correct the file or the map."
        )
    return numbers[cells.codes]


def read_answers(
    responses: ResponseFile,
    form: Form,
    version: Integers,
    config: TestConfig,
    codes: Mapping[str, Code],
    *,
    listed: bool,
) -> Integers:
    """(item, person). `listed` says that the map names this form's items one by one."""
    problems = Problems()
    answers = np.empty((len(form.entries), len(responses)), np.int8)
    blank = _meaning_of_blank(form, config, listed=listed)
    unexplained: list[tuple[Cells, Mask]] = []
    not_given: dict[frozenset[str], Mask] = {}
    for column, form_item in zip(answers, form.entries.values(), strict=True):
        cells = responses.items[fold(form_item.item.id)]
        meanings = np.array([_meaning(label, form_item, codes) for label in cells.labels], np.int8)
        column[:] = recode(cells.codes, meanings)
        if (versions := form_item.versions) is not None:
            if versions not in not_given:
                not_given[versions] = np.array([x not in versions for x in form.versions])[version]
            unseen = not_given[versions]
            if (answered := unseen & (column >= 0)).any():
                problems.add(
                    f"{responses.place(answered, cells)}: a response, although the map has this "
                    f"item only in version {listing(sorted(versions)).upper()}. "
                    "Correct the map or the student's version."
                )
            np.putmask(column, unseen & (column != UNKNOWN), Code.NOT_PRESENTED)
        if UNKNOWN in meanings:
            strange = list(compress(cells.labels, meanings == UNKNOWN))
            refusal = _refusal(strange, form_item, config)
            problems.add(f"{responses.place(column == UNKNOWN, cells)}: {refusal}")
        if BLANK in meanings and (blanks := column == BLANK).any():
            if blank is None:
                unexplained.append((cells, blanks))
            elif blank == Code.OMITTED and form_item.role != "unscored":
                with problems.gather():
                    _require_few_omits(responses, cells, column, config)
            np.putmask(column, blanks, Code.OMITTED if blank is None else blank)
    if unexplained:
        problems.add(_unexplained_blanks(responses, unexplained))
    problems.raise_any()
    return answers


def _meaning_of_blank(form: Form, config: TestConfig, *, listed: bool) -> Code | None:
    """Of a blank on an item that the student's version has. None if nothing says."""
    if form.versions != ("",):
        return Code.OMITTED
    if config.blank:
        return Code[config.blank.upper()]
    return Code.OMITTED if listed else None


def _require_few_omits(
    responses: ResponseFile, cells: Cells, column: Integers, config: TestConfig
) -> None:
    """An item that most students left blank is more likely one that they did not see."""
    share = (column == BLANK).sum() / (column != Code.NOT_PRESENTED).sum()
    is_suspect = share == 1 or (share > 0.5 and config.blank != "omitted")
    if is_suspect and len(responses) >= FEWEST_TO_JUDGE:
        raise InputError(
            f"{responses.label}, column {cells.name}: {share:.0%} of the students who were given "
            "it left it blank, which would score 0. If they did not see it, correct the map's "
            "versions or set blank: not_presented; if they did, write an omit code."
        )


def _unexplained_blanks(responses: ResponseFile, columns: list[tuple[Cells, Mask]]) -> str:
    cells, blanks = columns[0]
    more = f" (and in {len(columns) - 1} more columns)" if len(columns) > 1 else ""
    return (
        f"{responses.place(blanks, cells)}: blank{more}, and the config does not say what a blank "
        "means. Set blank: omitted to score blanks 0, or blank: not_presented to leave them out."
    )


def _meaning(label: str, form_item: FormItem, codes: Mapping[str, Code]) -> int:
    answer = code_of(label)
    if not answer:
        # A dot or NA may itself be declared as a code.
        return codes.get(fold(label), BLANK) if label.strip() else BLANK
    if answer in form_item.answers and codes.get(answer, Code.CONDITION) == Code.CONDITION:
        return form_item.answers.index(answer)
    return codes.get(
        answer, form_item.answers.index(OTHER) if OTHER in form_item.answers else UNKNOWN
    )


def _quoted(labels: list[str]) -> str:
    if len(labels) > MOST_QUOTED:
        return f"each of {len(labels):,} different values"
    return listing(f"'{label[:12]}'" for label in sorted(set(labels)))


def _refusal(strange: list[str], form_item: FormItem, config: TestConfig) -> str:
    not_an_item = (
        ""
        if config.items
        else " If the column is not an item, list it under ignore_columns or give a test map."
    )
    if form_item.has_options:
        return (
            f"{_quoted(strange)} is not one of the options {listing(form_item.answers).upper()}. "
            f"Declare it under codes, or list the options under options.{not_an_item}"
        )
    values = [number(label) for label in strange]
    if any(x is not None and x % 1 for x in values):
        remedy = "Scores are whole numbers: double half points and give the item a weight of 0.5."
    elif all(x is not None for x in values):
        remedy = "Declare it under codes, or give the item's max_score in the map."
    else:
        remedy = "Declare it under codes, or give the item's key in the map."
    return (
        f"{_quoted(strange)} is not a score from {form_item.answers[0]} to "
        f"{form_item.answers[-1]}. {remedy}{not_an_item}"
    )
