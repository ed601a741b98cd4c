"""Long files, with a row for each student and item."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from equate_lib.arrays import Integers
from equate_lib.config.schema import ResponseSource
from equate_lib.errors import Problems
from equate_lib.ingest.responses.record_checks import is_cut_off, other_spellings
from equate_lib.ingest.responses.response_file import (
    ROWS_PER_FILE,
    Cells,
    ResponseFile,
    first_rows,
    number_ids,
    require_size,
)
from equate_lib.ingest.test_map.map_file import ItemDescription, code_of
from equate_lib.readers.table import Table, fold


def from_long(
    table: Table,
    rows: ResponseFile,
    source: ResponseSource,
    mapped: Mapping[str, ItemDescription],
    is_item: Callable[[str], bool],
) -> ResponseFile:
    """Students and items keep the order in which they first appear."""
    person_of_row = number_ids(rows.ids)
    first_row = first_rows(person_of_row)
    item_ids = Cells.from_column(table, source.item_column, rows.origins)
    spelling: dict[str, str] = {}
    for label in item_ids.labels:
        spelling.setdefault(fold(label), label)
    keys = [key for key in spelling if is_item(key)]
    require_size(len(first_row), len(keys), table.label)

    # Rows that are not of an item go to a spare place after the last item.
    position = {key: number for number, key in enumerate(keys)}
    item_of_label = np.array([position.get(fold(label), len(keys)) for label in item_ids.labels])
    item_of_row = item_of_label[item_ids.codes]
    row_of = np.full((len(keys) + 1, len(first_row)), -1, np.int32)  # (item, person)
    row_of[item_of_row, person_of_row] = np.arange(len(table))

    problems = Problems()
    replaced = row_of[item_of_row, person_of_row] != np.arange(len(table))
    repeated = replaced & (item_of_row < len(keys))
    if repeated.any():
        problems.add(
            f"{rows.place(repeated)}: a later row has the same student and item. "
            "Keep one of the two."
        )
    problems.found += _faulty_item_ids(rows, item_ids, spelling, keys, mapped)
    if keys and is_cut_off(row_of[:-1] < 0):
        problems.add(
            f"{table.label} has a row for every student and item until it ends, at row "
            f"{rows.origins[-1] % ROWS_PER_FILE}, and so seems cut off. Copy it again, or add the "
            "last rows with blanks."
        )
    problems.found += _changing_values(rows, first_row[person_of_row])
    problems.raise_any()

    # Row -1, of a student who lacks the item, takes the blank that is added at the end.
    answers, codes = table.distinct(source.response_column)
    codes, origins = np.append(codes, len(answers)), np.append(rows.origins, 0)
    items = {
        key: Cells.of(spelling[key], [*answers, ""], codes[item_rows], origins[item_rows])
        for key, item_rows in zip(keys, row_of[:-1], strict=True)
    }
    return replace(rows.take(first_row), items=items, unread=frozenset(spelling) - items.keys())


def _faulty_item_ids(
    rows: ResponseFile,
    item_ids: Cells,
    spelling: Mapping[str, str],
    keys: Collection[str],
    mapped: Mapping[str, ItemDescription],
) -> Iterator[str]:
    def place(key: str) -> str:
        return rows.place(item_ids.where([fold(x) == key for x in item_ids.labels]), item_ids)

    if "" in spelling:
        yield f"{place('')}: the item has no id. Give one or delete the row."
    for key, meant in other_spellings(spelling.keys() - keys, mapped, suffixed=False):
        yield (
            f"{place(key)}: '{spelling[key]}' is not in the map, but {meant} is. Correct it, or "
            "list it in the map with the role unscored."
        )


def _changing_values(rows: ResponseFile, students_first_row: Integers) -> Iterator[str]:
    """A student's group or version must be the same in all their rows."""
    for cells in rows.others.values():
        _, value_of_label = np.unique([code_of(x) for x in cells.labels], return_inverse=True)
        values = value_of_label[cells.codes]
        differs = values != values[students_first_row]
        if differs.any():
            yield (
                f"{rows.place(differs, cells)}: the value differs from that in the student's "
                "first row. Give each student one value."
            )
