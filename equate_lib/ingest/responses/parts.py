"""Items whose parts stand in columns of their own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from equate_lib.errors import InputError, listing
from equate_lib.ingest.responses.response_file import Cells, ResponseFile
from equate_lib.ingest.test_map.scoring_rules import ItemRules
from equate_lib.readers.table import fold

# A part's own answer may hold a bar, but not this look-alike.
BETWEEN_PARTS = "¦"


def with_parts_joined(
    responses: ResponseFile, rules: Mapping[str, ItemRules], mapped: Collection[str]
) -> ResponseFile:
    """Each such item as one column, where its first part stood. A part in the map stays too."""
    joined, used = {}, set()
    for key, item_rules in rules.items():
        parts = [fold(part) for part in item_rules.parts]
        lacking = [part for part in item_rules.parts if fold(part) not in responses.items]
        if len(lacking) == len(parts):
            continue
        if lacking:
            raise InputError(
                f"{item_rules.place}: its part {listing(lacking)} is not in {responses.label}. "
                "Add the column, or correct the parts."
            )
        joined[parts[0]] = key, _joined(item_rules.item, [responses.items[x] for x in parts])
        used |= {key, *(part for part in parts if part not in mapped)}
    items: dict[str, Cells] = {}
    for key, cells in responses.items.items():
        if key in joined:
            items.update([joined[key]])
        if key not in used:
            items[key] = cells
    return replace(responses, items=items)


def answers_to_parts(label: str, rules: ItemRules) -> list[str]:
    if not rules.parts:
        return [label]
    return label.split(BETWEEN_PARTS if BETWEEN_PARTS in label else "|")


def _joined(item: str, parts: Sequence[Cells]) -> Cells:
    persons = None
    if given := [part.persons for part in parts if part.persons is not None]:
        persons = np.unique(np.concatenate(given))
        parts = [part.in_full(persons.max(initial=0) + 1).take(persons) for part in parts]
    labels, codes = list(parts[0].labels), parts[0].codes
    for part in parts[1:]:
        size = len(part.labels)
        pairs, codes = np.unique(codes.astype(np.int64) * size + part.codes, return_inverse=True)
        labels = [f"{labels[x // size]}{BETWEEN_PARTS}{part.labels[x % size]}" for x in pairs]
    return Cells.of(item, labels, codes, parts[0].origins, persons)
