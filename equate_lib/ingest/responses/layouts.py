"""A form's response files, in any layout, read into a row for each student."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from equate_lib.config.choices import Delivery
from equate_lib.config.schema import ResponseSource, TestConfig
from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.responses.combining import are_sessions, combine, merge_sessions
from equate_lib.ingest.responses.long_layout import from_long, long_columns
from equate_lib.ingest.responses.parts import with_parts_joined
from equate_lib.ingest.responses.record_checks import refuse_label_rows
from equate_lib.ingest.responses.response_file import (
    ROWS_PER_FILE,
    Cells,
    ResponseFile,
    require_size,
)
from equate_lib.ingest.responses.string_layout import from_strings
from equate_lib.ingest.responses.truth_values import with_truth_values
from equate_lib.ingest.test_map.map_file import ItemDescription
from equate_lib.ingest.test_map.scoring_rules import ItemRules
from equate_lib.readers.item_ids import near_pairs, nearly_matching
from equate_lib.readers.table import Table, fold, read_fixed_width, read_table


@dataclass(frozen=True)
class FormReader:
    config: TestConfig
    source: ResponseSource
    # The items that the map allows on this form; None without a map.
    mapped: Mapping[str, ItemDescription] | None
    rules: Mapping[str, ItemRules]
    locate: Callable[[str], Path]
    delivery: Delivery = "fixed"

    def read(self) -> ResponseFile:
        responses = with_parts_joined(self._read_files(), self.rules, self.mapped or ())
        return with_truth_values(responses, self.mapped, self.rules, self.config)

    def _read_files(self) -> ResponseFile:
        problems, response_files = Problems(), []
        if repeated := {file for file in self.source.file if self.source.file.count(file) > 1}:
            raise InputError(
                f"{listing(sorted(repeated))} is listed twice for one form. List it once."
            )
        for number in range(len(self.source.file)):
            with problems.gather():
                response_files.append(self._read_file(number))
        problems.raise_any()
        if len(response_files) == 1:
            return response_files[0]
        items = {key for responses in response_files for key in responses.items}
        students, label = sum(map(len, response_files)), response_files[0].label
        require_size(students, len(items), label, adaptive=self._is_adaptive)
        if self._is_adaptive and are_sessions(response_files, self.config):
            return merge_sessions(response_files)
        may_differ = self._has_versions or self.delivery != "fixed"
        return combine(response_files, self.config, versions=may_differ)

    @property
    def _is_adaptive(self) -> bool:
        return self.delivery == "adaptive"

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
        if self._has_versions or self.delivery == "multistage":
            names.append(config.version_column)
        return {fold(name) for name in (*names, config.raw_score_column) if name}

    @cached_property
    def _parts(self) -> set[str]:
        on_form = (x for key, x in self.rules.items() if self.mapped is None or key in self.mapped)
        return {fold(part) for rules in on_form for part in rules.parts}

    def _is_item(self, key: str) -> bool:
        if self.mapped is not None:
            return key in self.mapped or key in self._parts
        named = (self.config.id_column, self.config.version_column, *self.config.ignore_columns, "")
        return key not in self._other_columns | set(map(fold, named))

    def _read_file(self, number: int) -> ResponseFile:
        source, label = self.source, self.source.file[number]
        table = self._read_table(label)
        rows = self._rows(table, number)
        if columns := long_columns(table, rows, source):
            item_ids = Cells.from_column(table, columns[0], rows.origins)
            answers = Cells.from_column(table, columns[1], rows.origins)
            del table  # Its text takes more memory than all that follows.
            pa.default_memory_pool().release_unused()
            # Every item of an adaptive test's long file is read, so that none can go unscored.
            is_item, mapped = bool if self._is_adaptive else self._is_item, self.mapped or {}
            responses = from_long(
                label, rows, item_ids, answers, mapped, is_item, adaptive=self._is_adaptive
            )
        elif source.string_column:
            version = rows.others.get(fold(self.config.version_column))
            responses = from_strings(table, rows, source.string_column, self.mapped or {}, version)
        else:
            responses = self._from_wide(table, rows)
        if not responses.items:
            listed = [described.item for described in (self.mapped or {}).values()]
            if pairs := near_pairs(responses.unread.values(), listed):
                raise InputError(nearly_matching(label, "the map", pairs))
            raise InputError(
                f"{label} holds none of the form's items. "
                "Check its header against the map, or name its string_column."
            )
        if self._is_adaptive and not columns:
            given = {key: cells.without_blanks() for key, cells in responses.items.items()}
            return replace(responses, items=given)
        return responses

    def _read_table(self, label: str) -> Table:
        source, path = self.source, self.locate(label)
        as_format_2 = self.config.as_format_2
        if source.fixed_width:
            return read_fixed_width(
                path, source.fixed_width, label=label, skip=source.skip, as_format_2=as_format_2
            )
        id_column = self.config.id_column if self._has_ids else None
        names = (id_column, source.string_column, *(self.mapped or ()))
        expect = [name for name in names if name]
        return read_table(
            path,
            expect=expect,
            label=label,
            sheet=source.sheet,
            index_as=id_column or "",
            as_format_2=as_format_2,
        )

    def _rows(self, table: Table, file_number: int) -> ResponseFile:
        """The table's rows with their ids and other columns, and no items yet."""
        origins = ROWS_PER_FILE * file_number + table.row_numbers.astype(np.int64)
        if not self._has_ids:
            ids = pa.array(table.row_numbers).cast(pa.string())
        elif table.find(self.config.id_column):
            ids = table.text(self.config.id_column)
        else:
            raise InputError(
                f"{table.label} has no column {self.config.id_column}. Name the column of student "
                "ids under id_column, or set id_column: none."
            )
        others = {
            fold(name): Cells.from_column(table, name, origins)
            for name in table.names
            if fold(name) in self._other_columns
        }
        rows = ResponseFile(tuple(self.source.file), ids, origins, {}, others)
        nameless = pc.equal(ids, "").to_numpy(zero_copy_only=False)
        if nameless.any():
            raise InputError(
                f"{rows.place(nameless)}: the student has no id. Give one or delete the row."
            )
        refuse_label_rows(rows)
        return rows

    def _from_wide(self, table: Table, rows: ResponseFile) -> ResponseFile:
        names = [name for name in table.names if self._is_item(fold(name))]
        require_size(len(table), len(names), table.label, adaptive=self._is_adaptive)
        items = {fold(name): Cells.from_column(table, name, rows.origins) for name in names}
        used = {"", fold(self.config.id_column), *items, *rows.others}
        unread = {fold(name): name for name in table.names if fold(name) not in used}
        return replace(rows, items=items, unread=unread)
