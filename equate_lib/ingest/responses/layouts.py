"""Wide, long and response-string files, read into one sheet for a form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from equate_lib.config.schema import ResponseSource, TestConfig
from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.responses.combining import combine
from equate_lib.ingest.responses.record_checks import is_cut_off, refuse_label_rows, respelt
from equate_lib.ingest.responses.response_file import (
    FILE,
    Cells,
    ResponseFile,
    first_rows,
    number_ids,
)
from equate_lib.ingest.test_map.map_file import Described, code_of
from equate_lib.readers.table import Table, fold, read_fixed_width, read_table

MAX_STUDENTS = 5_000_000
MAX_ITEMS = 2_000
MAX_RESPONSES = 2_000_000_000


@dataclass(frozen=True)
class FormReader:
    config: TestConfig
    source: ResponseSource
    # The items that the map allows on this form; None without a map.
    mapped: Mapping[str, Described] | None
    locate: Callable[[str], Path]

    def read(self) -> ResponseFile:
        problems, sheets = Problems(), []
        if repeated := {file for file in self.source.file if self.source.file.count(file) > 1}:
            raise InputError(
                f"{listing(sorted(repeated))} is listed twice for one form. List it once."
            )
        for number in range(len(self.source.file)):
            with problems.gather():
                sheets.append(self._read_file(number))
        problems.raise_any()
        if len(sheets) == 1:
            return sheets[0]
        _require_size(
            sum(map(len, sheets)), len({k for s in sheets for k in s.items}), sheets[0].label
        )
        return combine(sheets, self.config, versions=self._has_versions)

    @property
    def _has_versions(self) -> bool:
        return any(described.versions for described in (self.mapped or {}).values())

    @property
    def _has_ids(self) -> bool:
        return self.config.id_column != "none"

    @property
    def _other_columns(self) -> set[str]:
        config = self.config
        names = [*config.groups, *(rule.column for rule in config.sample.exclude)]
        if self._has_versions:
            names.append(config.version_column)
        return {fold(name) for name in (*names, config.raw_score_column) if name}

    def _is_item(self, key: str) -> bool:
        if self.mapped is not None:
            return key in self.mapped
        named = (self.config.id_column, self.config.version_column, *self.config.ignore_columns, "")
        return key not in self._other_columns | set(map(fold, named))

    def _read_file(self, number: int) -> ResponseFile:
        source, label = self.source, self.source.file[number]
        if source.fixed_width:
            table = read_fixed_width(
                self.locate(label), source.fixed_width, label=label, skip=source.skip
            )
        else:
            expect = (
                [self.config.id_column] * self._has_ids
                + [source.string_column or ""]
                + list(self.mapped or ())
            )
            table = read_table(
                self.locate(label),
                expect=list(filter(None, expect)),
                label=label,
                sheet=source.sheet,
            )
        if self._has_ids and not table.find(self.config.id_column):
            raise InputError(
                f"{label} has no column {self.config.id_column}. Name the column of student ids "
                "under id_column, or set id_column: none."
            )
        origins = FILE * number + table.row_numbers.astype(np.int64)
        ids = (
            table.text(self.config.id_column)
            if self._has_ids
            else pa.array(origins % FILE).cast(pa.string())
        )
        others = {
            key: _cells(table, name, origins)
            for name in table.names
            if (key := fold(name)) in self._other_columns
        }
        sheet = ResponseFile(tuple(source.file), ids, origins, {}, others)
        if (nameless := pc.equal(ids, "").to_numpy(zero_copy_only=False)).any():
            raise InputError(
                f"{sheet.place(nameless)}: the student has no id. Give one or delete the row."
            )
        refuse_label_rows(sheet)
        if table.find(source.item_column) and table.find(source.response_column):
            sheet = self._from_long(table, sheet)
        elif source.string_column:
            sheet = replace(sheet, items=self._from_strings(table, sheet))
        else:
            names = [name for name in table.names if self._is_item(fold(name))]
            _require_size(len(table), len(names), label)
            items = {fold(name): _cells(table, name, origins) for name in names}
            used = {"", fold(self.config.id_column), *items, *others}
            sheet = replace(sheet, items=items, unread=frozenset(map(fold, table.names)) - used)
        if not sheet.items:
            raise InputError(
                f"{label} holds none of the form's items. "
                "Check its header against the map, or name its string_column."
            )
        return sheet

    def _from_long(self, table: Table, rows: ResponseFile) -> ResponseFile:
        person = number_ids(rows.ids)
        first = first_rows(person)
        labels, item = table.distinct(self.source.item_column)
        names = {fold(label): label for label in reversed(labels)}
        keys = sorted(
            (key for key in names if self._is_item(key)), key=[fold(x) for x in labels].index
        )
        _require_size(len(first), len(keys), table.label)
        column = {key: number for number, key in enumerate(keys)}
        item = np.array([column.get(fold(label), len(keys)) for label in labels])[item]
        source_row = np.full((len(keys) + 1, len(first)), -1, np.int32)
        source_row[item, person] = np.arange(len(table))

        problems = Problems()
        if (
            repeated := (source_row[item, person] != np.arange(len(table))) & (item < len(keys))
        ).any():
            problems.add(
                f"{rows.place(repeated)}: a later row has the same student and item. "
                "Keep one of the two."
            )
        if "" in names:
            nameless = _cells(table, self.source.item_column, rows.origins)
            problems.add(
                f"{rows.place(nameless.where([not x for x in labels]), nameless)}: "
                "the item has no id. Give one or delete the row."
            )
        for name, meant in respelt(names.keys() - keys, self.mapped or {}, suffixed=False):
            cells = _cells(table, self.source.item_column, rows.origins)
            problems.add(
                f"{rows.place(cells.where([fold(x) == name for x in labels]), cells)}: "
                f"'{names[name]}' is not in the map, but {meant} is. Correct it, or list it in "
                "the map with the role unscored."
            )
        if keys and is_cut_off(source_row[:-1] < 0):
            problems.add(
                f"{table.label} has a row for every student and item until it ends, at row "
                f"{rows.origins[-1] % FILE}, and so seems cut off. Copy it again, or add the last "
                "rows with blanks."
            )
        for cells in rows.others.values():
            value = np.unique([code_of(label) for label in cells.labels], return_inverse=True)[1][
                cells.codes
            ]
            if (differs := value != value[first][person]).any():
                problems.add(
                    f"{rows.place(differs, cells)}: the value differs from that in the student's "
                    "first row. Give each student one value."
                )
        problems.raise_any()
        answers, codes = table.distinct(self.source.response_column)
        codes, origins = np.append(codes, len(answers)), np.append(rows.origins, 0)
        items = {
            key: Cells.of(names[key], [*answers, ""], codes[at], origins[at])
            for key, at in zip(keys, source_row, strict=False)
        }
        return replace(rows.take(first), items=items, unread=frozenset(names) - items.keys())

    def _from_strings(self, table: Table, sheet: ResponseFile) -> dict[str, Cells]:
        """A position may hold another item in each version, and an item another position."""
        mapped = self.mapped or {}
        if not mapped or (
            unplaced := [
                d.item for d in mapped.values() if not d.positions or 0 in d.positions.values()
            ]
        ):
            raise InputError(
                f"{table.label}: a response string needs a test map with a position, from 1, for "
                "every item. Add "
                f"{'them for ' + listing(unplaced) if mapped else 'one under items'}."
            )
        length = max(position for d in mapped.values() for position in d.positions.values())
        _require_size(len(table), max(length, len(mapped)), table.label)
        names = [f"position {position}" for position in range(1, length + 1)]
        split = table.split(self.source.string_column or "", names)
        slots = [_cells(split, name, sheet.origins) for name in names]
        version = sheet.others.get(fold(self.config.version_column))
        items, taken = {}, dict[tuple[str, int], str]()
        for key, described in mapped.items():
            places = {
                v: described.positions.get(v) or described.positions.get("", 0)
                for v in described.versions or [""]
            }
            labels, codes = [""], np.zeros(len(sheet), np.int32)
            for name, position in places.items():
                rivals = {
                    i
                    for (v, p), i in taken.items()
                    if p == position and (v == name or "" in (v, name))
                }
                if rivals or not position:
                    raise InputError(
                        f"{described.place}: it has no position of its own in the "
                        f"string{' beside ' + listing(sorted(rivals)) if rivals else ''}. "
                        "Give it one in each of its versions."
                    )
                taken[name, position] = described.item
                slot = slots[position - 1]
                if not name or version is None:
                    items[key] = replace(slot, name=f"{described.item} ({slot.name})")
                    break
                took = version.where([code_of(label) == name for label in version.labels])
                codes[took] = slot.codes[took].astype(np.int32) + len(labels)
                labels += slot.labels
            else:
                items[key] = Cells.of(described.item, labels, codes, sheet.origins)
        return items


def _cells(table: Table, name: str, origins: np.ndarray) -> Cells:
    return Cells(name, *table.distinct(name), origins)


def _require_size(students: int, items: int, label: str) -> None:
    if students > MAX_STUDENTS or items > MAX_ITEMS or students * items > MAX_RESPONSES:
        raise InputError(
            f"{label} has {students:,} students and {items:,} items. The limits for a form are "
            f"{MAX_STUDENTS:,} students, {MAX_ITEMS:,} items and {MAX_RESPONSES:,} for their "
            "product. Split the form."
        )
