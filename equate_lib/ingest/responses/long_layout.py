"""Long files, with a row for each student and item."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from equate_lib.arrays import Integers
from equate_lib.config.schema import ResponseSource
from equate_lib.errors import InputError, Problems, listing, placed
from equate_lib.ingest.responses.quoting import may_quote
from equate_lib.ingest.responses.record_checks import FEWEST_TO_JUDGE, is_cut_off, other_spellings
from equate_lib.ingest.responses.response_file import (
    ROWS_PER_FILE,
    Cells,
    ResponseFile,
    first_rows,
    number_ids,
    require_size,
)
from equate_lib.ingest.responses.shifted_rows import refuse_shifted_rows
from equate_lib.ingest.test_map.map_file import ItemDescription
from equate_lib.ingest.test_map.spelling import code_of
from equate_lib.readers.table import Table, fold

ITEM_HEADERS = ("item", "item_id", "itemid", "item id")
RESPONSE_HEADERS = ("response", "resp", "score", "item_score")


def long_columns(
    table: Table, rows: ResponseFile, source: ResponseSource
) -> tuple[str, str] | None:
    """The headers of the item and the response, if the file is long."""

    def find(stated: str, usual: Sequence[str]) -> str | None:
        names = usual if stated == usual[0] else [stated]
        headers = (table.find(name) for name in names if name not in rows.others)
        return next(filter(None, headers), None)

    item = find(source.item_column, ITEM_HEADERS)
    response = find(source.response_column, RESPONSE_HEADERS)
    if item and response:
        return item, response
    if (item or response) and max(3 * len(rows.ids.unique()), FEWEST_TO_JUDGE) <= len(table):
        setting = "response_column" if item else "item_column"
        raise InputError(
            f"{table.label} has several rows for each student, as a long file does, but no column "
            f"{getattr(source, setting)}. Name one of {listing(table.names)} under {setting}."
        )
    return None


def from_long(
    label: str,
    rows: ResponseFile,
    item_ids: Cells,
    answers: Cells,
    mapped: Mapping[str, ItemDescription],
    is_item: Callable[[str], bool],
    *,
    adaptive: bool = False,
) -> ResponseFile:
    """Students and items keep the order in which they first appear."""
    person_of_row = number_ids(rows.ids)
    first_row = first_rows(person_of_row)
    refuse_shifted_rows(rows, item_ids, answers, mapped)
    spelling: dict[str, str] = {}
    for id in item_ids.labels:
        spelling.setdefault(fold(id), id)
    keys = [key for key in spelling if is_item(key)]
    require_size(len(first_row), len(keys), label, adaptive=adaptive)

    items, repeated = {}, np.zeros(len(rows), bool)
    latest = np.empty(len(first_row), np.int64)
    for key, own in zip(keys, _rows_by_item(item_ids, keys), strict=False):
        persons = person_of_row[own]
        latest[persons] = own
        repeated[own[latest[persons] != own]] = True
        items[key] = Cells.of(
            spelling[key], answers.labels, answers.codes[own], rows.origins[own], persons
        )

    problems = Problems()
    if repeated.any():
        problems.add(
            f"{rows.place(repeated)}: a later row has the same student and item. "
            "Keep one of the two."
        )
    problems.found += _faulty_item_ids(rows, item_ids, spelling, keys, mapped)
    if not adaptive:
        items = {key: cells.in_full(len(first_row)) for key, cells in items.items()}
        if keys and is_cut_off(np.array([cells.origins == 0 for cells in items.values()])):
            problems.add(
                f"{label} has a row for every student and item until it ends, at row "
                f"{rows.origins[-1] % ROWS_PER_FILE}, and so seems cut off. Copy it again, or add "
                "the last rows with blanks."
            )
    problems.found += changing_values(rows, first_row, person_of_row)
    problems.raise_any()

    others = {key: id for key, id in spelling.items() if key not in items}
    # A rare one may be a student's id or name, and `equate check` lists these.
    unread = {key: x for key, x in others.items() if may_quote(x, item_ids.counts[x])}
    if rare := len(others) - len(unread):
        unread[f"({rare:,} rare item ids)"] = ""
    return replace(rows.take(first_row), items=items, unread=unread)


def _rows_by_item(item_ids: Cells, keys: Sequence[str]) -> list[Integers]:
    """In the file's order. Rows that are not of an item come after the last item's."""
    position = {key: number for number, key in enumerate(keys)}
    of_label = np.array([position.get(fold(x), len(keys)) for x in item_ids.labels], np.uint16)
    sizes = np.bincount(of_label, item_ids.sizes, len(keys) + 1).astype(int)
    return np.split(np.argsort(of_label[item_ids.codes], kind="stable"), sizes.cumsum()[:-1])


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
        yield placed(
            f"{place(key)}: '{spelling[key]}' is not in the map, but {meant} is",
            "correct it, or list it in the map with the role unscored.",
            spelling[key],
        )


def changing_values(
    rows: ResponseFile, first_row: Integers, person_of_row: Integers
) -> Iterator[str]:
    """A student's group or version must be the same in all their rows."""
    for cells in rows.others.values():
        _, value_of_label = np.unique([code_of(x) for x in cells.labels], return_inverse=True)
        values = value_of_label.astype(cells.codes.dtype)[cells.codes]
        differs = values != values[first_row][person_of_row]
        if differs.any():
            yield (
                f"{rows.place(differs, cells)}: the value differs from that in the student's "
                "first row. Give each student one value."
            )
