"""Several files of one form as one: stacked if they share items, else joined by id."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from equate_lib.arrays import Integers
from equate_lib.config.schema import TestConfig
from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.responses.long_layout import changing_values
from equate_lib.ingest.responses.response_file import (
    Cells,
    ResponseFile,
    first_rows,
    number_ids,
    stack,
)


def combine(
    response_files: Sequence[ResponseFile], config: TestConfig, *, versions: bool
) -> ResponseFile:
    if sum(len(s.items) for s in response_files) == len(
        {key for s in response_files for key in s.items}
    ):
        return _joined(response_files, config)
    files = response_files[0].files
    problems = Problems()
    problems.found += _lacking(
        files, [s.others for s in response_files], "Add it under the same name."
    )
    if config.blank != "not_presented" and not versions:
        remedy = "Add the columns, give the map versions, or set blank: not_presented."
        problems.found += _lacking(files, [s.items for s in response_files], remedy)
    problems.raise_any()
    return stack(response_files)


def are_sessions(response_files: Sequence[ResponseFile], config: TestConfig) -> bool:
    """Whether an adaptive form's files are parts of the same students' tests."""
    if config.id_column == "none":
        return False
    _, own_numbers = _students(response_files)
    each_once = all(len(np.unique(own)) == len(own) for own in own_numbers)
    numbers = np.concatenate(own_numbers)
    # Repeated records are a few. Sessions repeat most students.
    repeats = len(numbers) - len(np.unique(numbers))
    return each_once and repeats > min(map(len, response_files)) / 2


def merge_sessions(response_files: Sequence[ResponseFile]) -> ResponseFile:
    """The other columns must agree, or a test that was voided in one file could still be scored."""
    stacked, problems = stack(response_files), Problems()
    numbers, items = number_ids(stacked.ids), {}
    first_row, others = first_rows(numbers), [file.others for file in response_files]
    problems.found += _lacking(stacked.files, others, "Add it under the same name.")
    problems.raise_any()
    problems.found += changing_values(stacked, first_row, numbers)
    problems.raise_any()
    for key, cells in stacked.items.items():
        persons = numbers[cells.persons]
        if (repeated := np.bincount(persons, minlength=1)[persons] > 1).any():
            raise InputError(
                f"{stacked.place(repeated, cells)}: another file has the same student and item. "
                "Keep one of the two."
            )
        items[key] = replace(cells, persons=persons)
    return replace(replace(stacked, items={}).take(first_row), items=items)


def _students(response_files: Sequence[ResponseFile]) -> tuple[ResponseFile, list[Integers]]:
    """Each student once, with no columns; and for each file, which student each row is."""
    everyone = stack([replace(responses, items={}, others={}) for responses in response_files])
    numbers = number_ids(everyone.ids)
    ends = np.cumsum([len(responses) for responses in response_files])
    return everyone.take(first_rows(numbers)), np.split(numbers, ends[:-1])


def _lacking(files: Sequence[str], columns: list[dict[str, Cells]], remedy: str) -> list[str]:
    every = {key: cells.name for each in columns for key, cells in each.items()}
    return [
        f"{file} lacks {listing(lacking)}, which the form's other files have. {remedy}"
        for file, each in zip(files, columns, strict=True)
        if (lacking := [name for key, name in every.items() if key not in each])
    ]


def _joined(response_files: Sequence[ResponseFile], config: TestConfig) -> ResponseFile:
    """Files with the same students and other items, as machine-scored and hand-scored."""
    if config.id_column == "none":
        raise InputError(
            f"{response_files[0].label} hold different items, so they need an id_column to "
            "be joined by."
        )
    joined, own_numbers = _students(response_files)
    problems = Problems()
    _require_matching_ids(joined, own_numbers)
    for file, responses, own in zip(joined.files, response_files, own_numbers, strict=True):
        row = np.full(len(joined), -1)
        row[own] = np.arange(len(own))
        if (repeated := row[own] != np.arange(len(own))).any():
            problems.add(
                f"{responses.place(repeated)}: a later row has the same student id. "
                "Files that are joined need each student once."
            )
        if (row < 0).any() and config.blank != "not_presented":
            problems.add(
                f"{joined.place(row < 0)}: the student is not in {file}. "
                "Add a row there, with blanks or codes, or set blank: not_presented."
            )
        for key, cells in responses.items.items():
            is_full = cells.persons is None
            joined.items[key] = (
                cells.take(row) if is_full else replace(cells, persons=own[cells.persons])
            )
        joined.others.update(
            {key: x.take(row) for key, x in responses.others.items() if key not in joined.others}
        )
    problems.raise_any()
    return joined


def _require_matching_ids(joined: ResponseFile, own_numbers: Sequence[Integers]) -> None:
    """Ids that are written another way in one file would make two students of one."""
    in_files = np.bincount(np.concatenate([np.unique(own) for own in own_numbers]))
    bare = number_ids(pc.utf8_ltrim(joined.ids, "0"))
    if (twins := (np.bincount(bare)[bare] > 1) & (in_files < len(own_numbers))).any():
        raise InputError(
            f"{joined.place(twins)}: another file has this id with more or fewer leading zeros, "
            "as when a spreadsheet has saved ids as numbers. Write the ids alike in every file."
        )
    for file, own in zip(joined.files, own_numbers, strict=True):
        if (in_files[own] == 1).all():
            raise InputError(
                f"{file} shares neither an item nor a student id with the form's other files. "
                "Write the ids alike in every file, or make it a form of its own."
            )
