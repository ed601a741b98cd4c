"""Reads every file of a test and checks them against one another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from equate_lib.config.schema import ParameterSource, TestConfig
from equate_lib.design import Code, Form, FormItem, Students
from equate_lib.errors import InputError, Problems
from equate_lib.ingest.parameters import read_parameters
from equate_lib.ingest.responses.layouts import FormReader
from equate_lib.ingest.responses.response_file import ResponseFile
from equate_lib.ingest.responses.students import read_students
from equate_lib.ingest.responses.unmapped import subtotals
from equate_lib.ingest.test_map.form_items import describe_forms, unmatched_names
from equate_lib.ingest.test_map.item_definitions import Evidence, Tabled
from equate_lib.ingest.test_map.map_file import Described, TestMap, read_map
from equate_lib.models.items import ItemSet
from equate_lib.models.tables import from_table
from equate_lib.readers.table import fold


@dataclass(frozen=True)
class Ingested:
    forms: dict[str, Form]  # the base first, and each form after the one it links to
    students: dict[str, Students]
    ids: dict[str, pa.Array]
    unread: dict[str, frozenset[str]]  # the columns of each form that play no part


def ingest(config: TestConfig, locate: Callable[[str], Path]) -> Ingested:
    """`locate` finds a file that the config names. Raises an InputError with every fault found."""
    problems = Problems()
    test_map = None
    sheets: dict[str, ResponseFile] = {}
    tables: dict[str, pd.DataFrame] = {}
    with problems.gather():
        test_map = read_map(locate(config.items), config.items) if config.items else None
    for name in config.ordered_forms():
        source = config.forms[name]
        if source.responses and (test_map or not config.items):
            with problems.gather():
                mapped = test_map.on_form(name, None) if test_map else None
                if test_map and source.responses.string_column and test_map.lists(name):
                    mapped = test_map.on_form(name, ())
                sheets[name] = FormReader(config, source.responses, mapped, locate).read()
        if source.parameters:
            with problems.gather():
                tables[name] = _read_parameters(source.parameters, config, test_map, locate)
    complete = not problems.found
    if not sheets and not complete:
        problems.raise_any()

    described, pools = describe_forms(config, test_map, sheets, tables, problems)
    if complete:
        problems.found += unmatched_names(config, test_map, sheets, described)
    tabled = {name: _tabled(table, config, name) for name, table in tables.items()}
    evidence = Evidence(config, sheets, described, tabled)
    result = Ingested({}, {}, {}, {name: sheet.unread for name, sheet in sheets.items()})
    for name in described:
        entries: dict[str, FormItem] = {}
        for key in described[name]:
            with problems.gather():
                entry = evidence.entry(name, key)
                entries[entry.item.id] = entry
        versions = {version for entry in entries.values() for version in entry.versions or ()}
        ordered = tuple(sorted(versions, key=lambda version: (len(version), version)))
        form = Form(name, entries, ordered or ("",), name in sheets, is_pool=name in pools)
        if name in tables:
            with problems.gather():
                form = _with_parameters(form, tables[name], tabled[name], described)
        if name in sheets:
            with problems.gather():
                listed = bool(test_map and test_map.lists(name))
                result.students[name], result.ids[name] = read_students(
                    sheets[name], form, config, evidence.codes, listed=listed
                )
                if not test_map:
                    problems.found += subtotals(form, result.students[name], sheets[name])
        result.forms[name] = form
        problems.found += _scored_from_one(form, evidence)
    problems.raise_any()
    return replace(
        result,
        forms={
            name: _as_administered(form, result.students.get(name))
            for name, form in result.forms.items()
        },
    )


def _read_parameters(
    source: ParameterSource,
    config: TestConfig,
    test_map: TestMap | None,
    locate: Callable[[str], Path],
) -> pd.DataFrame:
    rows = test_map.rows if test_map else ()
    return read_parameters(
        locate(source.file),
        label=source.file,
        format=source.format,
        D=source.D,
        default_D=config.D if "D" in config.model_fields_set else None,
        steps=locate(source.steps) if source.steps else None,
        sheet=source.sheet,
        models={fold(row.item): row.fields["model"].name for row in rows if "model" in row.fields},
        names=source.names,
    )


def _tabled(table: pd.DataFrame, config: TestConfig, form: str) -> dict[str, Tabled]:
    source = config.forms[form].parameters
    file = source.file if source else form
    items = from_table(table, file).items
    return {
        fold(i.id): Tabled(i, int(low), file)
        for i, low in zip(items, table["min_score"], strict=True)
    }


def _with_parameters(
    form: Form,
    table: pd.DataFrame,
    tabled: Mapping[str, Tabled],
    described: Mapping[str, Mapping[str, Described]],
) -> Form:
    """Only the items that some form uses are kept as an item set, so a large bank costs little."""
    spelling = {key: d.item for items in described.values() for key, d in items.items()}
    table = table.assign(item=[spelling.get(fold(id), id) for id in table["item"]])
    file, problems = next(iter(tabled.values())).file, Problems()
    given = from_table(table[[fold(id) in spelling for id in table["item"]]], file)
    for id, entry in form.entries.items():
        if id not in given:
            if not form.has_responses and entry.sets_scale:
                problems.add(
                    f"{described[form.name][fold(id)].place}: it is on form {form.name}, but "
                    f"{file} has no parameters for it. Add them or correct the map."
                )
        elif given[id][0].categories != entry.item.categories:
            problems.add(
                f"{file}, item {id}: its parameters describe {given[id][0].categories} categories, "
                f"but on form {form.name} it has {entry.item.categories}. A program may have "
                "dropped a score that nobody earned. Give all its steps, or state its min_score "
                "and max_score in the map."
            )
    problems.raise_any()
    own = ItemSet.of(
        (form.entries[id].item if id in form.entries else given[id][0], given[id][1])
        for id in given.ids
    )
    return replace(form, given=own, table=table)


def _scored_from_one(form: Form, evidence: Evidence) -> list[str]:
    """One item may lack its lowest score. When all do, the file holds options or counts from 1."""
    from_zero = [id for id, e in form.entries.items() if e.answers[0] == "0" and not e.has_options]
    given = set().union(*(evidence.given(form.name, fold(id)) for id in from_zero))
    if len(from_zero) < 3 or "0" in given or not given - {"1"}:
        return []
    return [
        (
            f"{evidence.sheets[form.name].label}: no item has a score of 0. If the cells are the "
            "options chosen, give each item's key in a test map; "
            "if scores start at 1, give its min_score."
        )
    ]


def _as_administered(form: Form, students: Students | None) -> Form:
    """Without the items that nobody was presented with, as in a file that holds several forms."""
    if students is None:
        return form
    columns = zip(students.items, students.answers, strict=True)
    seen = {id: (answers != Code.NOT_PRESENTED.value).any() for id, answers in columns}
    if not any(entry.sets_scale and seen[id] for id, entry in form.entries.items()):
        raise InputError(
            f"Form {form.name} has no operational item with responses. Check the roles in the map."
        )
    # An item of a version that nobody took may still have parameters, and stays in its table.
    return replace(
        form,
        entries={
            id: e for id, e in form.entries.items() if seen[id] or (form.given and id in form.given)
        },
    )
