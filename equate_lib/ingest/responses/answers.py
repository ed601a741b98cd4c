"""From a sheet's cells to answers, refusing every value whose meaning has not been stated."""

from collections.abc import Mapping

import numpy as np

from equate_lib.arrays import Integers, Mask
from equate_lib.config.schema import TestConfig
from equate_lib.design import Code, Form, FormItem, recode
from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.responses.response_file import Cells, ResponseFile
from equate_lib.ingest.test_map.item_definitions import OTHER
from equate_lib.ingest.test_map.map_file import code_of
from equate_lib.readers.table import fold, number

# Stand-ins until the form's versions and the config have been consulted.
BLANK, UNKNOWN = -6, -7
# More distinct strange values than this make a column something other than an item, whose
# contents could be names and so are not quoted.
MOST_QUOTED = 6


def read_versions(sheet: ResponseFile, form: Form, config: TestConfig) -> Integers:
    """(person,): an index into the form's versions."""
    if form.versions == ("",):
        return np.zeros(len(sheet), np.int16)
    cells = sheet.others.get(fold(config.version_column))
    if cells is None:
        raise InputError(
            f"{sheet.label} has no column {config.version_column}, but the map gives form "
            f"{form.name} versions. Name the column under version_column."
        )
    index = {version: number for number, version in enumerate(form.versions)}
    numbers = np.array([index.get(code_of(label), -1) for label in cells.labels], np.int16)
    if (numbers < 0).any():
        strange = [label for label, n in zip(cells.labels, numbers, strict=True) if n < 0]
        raise InputError(
            f"{sheet.place(numbers[cells.codes] < 0, cells)}: {_quoted(strange)} is not among the "
            f"map's versions, {listing(form.versions).upper()}. Correct the file or the map."
        )
    return numbers[cells.codes]


def read_answers(
    sheet: ResponseFile,
    form: Form,
    version: Integers,
    config: TestConfig,
    codes: Mapping[str, Code],
    *,
    listed: bool,
) -> Integers:
    """(item, person). `listed` says that the map names this form's items one by one."""
    problems = Problems()
    answers = np.empty((len(form.entries), len(sheet)), np.int8)
    blank = "omitted" if form.versions != ("",) else config.blank or ("omitted" if listed else None)
    unexplained: list[tuple[Cells, Mask]] = []
    saw: dict[frozenset[str], Mask] = {}
    for column, entry in zip(answers, form.entries.values(), strict=True):
        cells = sheet.items[fold(entry.item.id)]
        table = np.array([_meaning(label, entry, codes) for label in cells.labels], np.int8)
        column[:] = recode(cells.codes, table)
        if entry.versions is not None:
            if entry.versions not in saw:
                saw[entry.versions] = np.array([v in entry.versions for v in form.versions])[
                    version
                ]
            unseen = ~saw[entry.versions]
            if (answered := unseen & (column >= 0)).any():
                problems.add(
                    f"{sheet.place(answered, cells)}: a response, although the map has this item "
                    f"only in version {listing(sorted(entry.versions)).upper()}. "
                    "Correct the map or the student's version."
                )
            np.putmask(column, unseen & (column != UNKNOWN), Code.NOT_PRESENTED)
        if UNKNOWN in table:
            strange = [
                label
                for label, meaning in zip(cells.labels, table, strict=True)
                if meaning == UNKNOWN
            ]
            problems.add(
                f"{sheet.place(column == UNKNOWN, cells)}: {_refusal(strange, entry, config)}"
            )
        if BLANK in table and (blanks := column == BLANK).any():
            share = blanks.sum() / (column != Code.NOT_PRESENTED).sum()
            if blank is None:
                unexplained.append((cells, blanks))
            elif (
                blank == "omitted"
                and entry.role != "unscored"
                and len(sheet) >= 20
                and (share == 1 or (share > 0.5 and config.blank != blank))
            ):
                problems.add(
                    f"{sheet.label}, column {cells.name}: {share:.0%} of the students who were "
                    "given it left it blank, which would score 0. If they did not see it, correct "
                    "the map's versions or set blank: not_presented; "
                    "if they did, write an omit code."
                )
            np.putmask(column, blanks, Code[(blank or "omitted").upper()])
    if unexplained:
        cells, blanks = unexplained[0]
        more = f" (and in {len(unexplained) - 1} more columns)" if len(unexplained) > 1 else ""
        problems.add(
            f"{sheet.place(blanks, cells)}: blank{more}, and the config does not say what a blank "
            "means. Set blank: omitted to score blanks 0, or blank: "
            "not_presented to leave them out."
        )
    problems.raise_any()
    return answers


def _meaning(label: str, entry: FormItem, codes: Mapping[str, Code]) -> int:
    answer = code_of(label)
    if not answer:
        # A dot or NA may itself be declared as a code.
        return codes.get(fold(label), BLANK) if label.strip() else BLANK
    if answer in entry.answers and codes.get(answer, Code.CONDITION) == Code.CONDITION:
        return entry.answers.index(answer)
    return codes.get(answer, entry.answers.index(OTHER) if OTHER in entry.answers else UNKNOWN)


def _quoted(labels: list[str]) -> str:
    if len(labels) > MOST_QUOTED:
        return f"each of {len(labels):,} different values"
    return listing(f"'{label[:12]}'" for label in sorted(set(labels)))


def _refusal(strange: list[str], entry: FormItem, config: TestConfig) -> str:
    not_an_item = (
        ""
        if config.items
        else " If the column is not an item, list it under ignore_columns or give a test map."
    )
    if entry.has_options:
        return (
            f"{_quoted(strange)} is not one of the options {listing(entry.answers).upper()}. "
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
        f"{_quoted(strange)} is not a score from {entry.answers[0]} to {entry.answers[-1]}. "
        f"{remedy}{not_an_item}"
    )
