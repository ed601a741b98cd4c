"""Reads every file of a test and checks them against one another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from equate_lib.config.schema import TestConfig
from equate_lib.design import Form, FormItem, Students
from equate_lib.errors import InputError, Problems
from equate_lib.ingest.exclusion_files import with_listed_values
from equate_lib.ingest.near_ids import near_ids
from equate_lib.ingest.parameters.of_form import read_source, tabled_items, with_parameters
from equate_lib.ingest.pools import with_pools
from equate_lib.ingest.responses.answers import read_answers, read_versions
from equate_lib.ingest.responses.layouts import FormReader
from equate_lib.ingest.responses.response_file import Cells, ResponseFile
from equate_lib.ingest.responses.students import read_students
from equate_lib.ingest.responses.unmapped import subtotals
from equate_lib.ingest.test_map.evidence import Evidence
from equate_lib.ingest.test_map.form_items import (
    describe_forms,
    described_as,
    unlisted_replacements,
    unmatched_names,
)
from equate_lib.ingest.test_map.item_definitions import define_item
from equate_lib.ingest.test_map.map_file import TestMap, read_map
from equate_lib.ingest.test_map.scoring_rules import ScoringRules, read_rules
from equate_lib.ingest.untaken_forms import without_empty_files
from equate_lib.models.items import ItemSet
from equate_lib.readers.cells import natural_order
from equate_lib.readers.table import fold


@dataclass(frozen=True)
class Ingested:
    forms: dict[str, Form]  # the base first, and each form after the one it links to
    students: dict[str, Students]
    ids: dict[str, pa.Array]
    unread: dict[str, frozenset[str]]  # the columns of each form that play no part


def ingest(config: TestConfig, locate: Callable[[str], Path]) -> Ingested:
    """`locate` finds a file that the config names. Raises an InputError with every fault found."""
    problems, config = Problems(), without_empty_files(config, locate)
    with problems.gather():
        config = with_listed_values(config, locate)
    test_map, rules = _read_item_tables(config, locate, problems)
    response_files, tables = _read_forms(config, test_map, rules, locate, problems)
    near = list(near_ids(config, test_map, rules, response_files, tables))
    if near and not config.as_format_2:
        # Whatever else seems wrong with these items would follow from this.
        raise InputError(*problems.found, *near)
    all_were_read = not problems.found
    if not response_files:
        problems.raise_any()

    described, pools = describe_forms(config, test_map, response_files, tables, problems)
    if all_were_read:
        problems.found += unmatched_names(config, test_map, rules, response_files, described)
        banked = (item for table in tables.values() for item in table["item"])
        problems.found += unlisted_replacements(config, test_map, response_files, banked)
    for name in filter(config.is_adaptive, response_files.keys() & described.keys()):
        unused = {key: Cells.of_nobody(x.item) for key, x in described[name].items()}
        response_files[name].items.update(unused | response_files[name].items)
    tabled = {name: tabled_items(table, config, name) for name, table in tables.items()}
    ruled = {name: rules.on_form(name) for name in config.forms}
    evidence = Evidence(config, response_files, described, tabled, ruled)
    forms, students, ids = {}, {}, {}
    for name in described:
        form = _define_form(name, evidence, problems, is_pool=name in pools)
        if name in tables:
            with problems.gather():
                form = with_parameters(form, tables[name], tabled[name], described)
        forms[name] = form
        if name in response_files:
            with problems.gather():
                listed = bool(test_map and test_map.lists(described_as(name, config, test_map)))
                if read := _read_students(form, evidence, listed=listed):
                    students[name], ids[name] = read
    problems.raise_any()
    bank = forms[config.base].given
    forms = {name: _as_administered(form, students.get(name), bank) for name, form in forms.items()}
    return Ingested(
        forms if config.as_format_2 else with_pools(forms, config, test_map),
        students,
        ids,
        {name: frozenset(responses.unread) for name, responses in response_files.items()},
    )


def _read_item_tables(
    config: TestConfig, locate: Callable[[str], Path], problems: Problems
) -> tuple[TestMap | None, ScoringRules]:
    test_map, rules = None, ScoringRules()
    if source := config.items:
        with problems.gather():
            test_map = read_map(
                locate(source.file), source.file, source, as_format_2=config.as_format_2
            )
    if source := config.scoring_rules:
        with problems.gather():
            rules = read_rules(locate(source.file), source.file, source)
    return test_map, rules


def _read_forms(
    config: TestConfig,
    test_map: TestMap | None,
    rules: ScoringRules,
    locate: Callable[[str], Path],
    problems: Problems,
) -> tuple[dict[str, ResponseFile], dict[str, pd.DataFrame]]:
    """By form, the responses and the parameter tables that could be read."""
    response_files, tables = {}, {}
    # Without its map or its rules, every column of a response file would seem to be at fault.
    can_be_scored = not problems.found
    for name in config.ordered_forms():
        source = config.forms[name]
        if source.responses and can_be_scored:
            with problems.gather():
                mapped = None
                if test_map:
                    rows_of = described_as(name, config, test_map)
                    # A string has no header to say which of the map's general rows it holds.
                    only_listed = source.responses.string_column and test_map.lists(rows_of)
                    mapped = test_map.on_form(rows_of, () if only_listed else None)
                reader = FormReader(
                    config, source.responses, mapped, rules.on_form(name), locate, source.delivery
                )
                response_files[name] = reader.read()
        if source.parameters:
            with problems.gather():
                tables[name] = read_source(source.parameters, config, test_map, locate)
    return response_files, tables


def _define_form(name: str, evidence: Evidence, problems: Problems, *, is_pool: bool) -> Form:
    form_items: dict[str, FormItem] = {}
    for key in evidence.described[name]:
        with problems.gather():
            form_item = define_item(evidence, name, key)
            form_items[form_item.item.id] = form_item
    versions = {version for item in form_items.values() for version in item.versions or ()}
    source, is_base = evidence.config.forms[name], name == evidence.config.base
    ordered = tuple(sorted(versions, key=lambda version: (len(version), version)))
    if source.delivery == "multistage":
        ordered = tuple(sorted(versions, key=natural_order))
    elif source.delivery == "adaptive" and versions:
        problems.add(f"Form {name} is adaptive, so it has no versions. Clear them in the map.")
        form_items = {id: replace(x, versions=None) for id, x in form_items.items()}
        ordered = ()
    needs_no_link = source.delivery == "adaptive" and not (is_base or source.recalibrate)
    return Form(
        name,
        form_items,
        ordered or ("",),
        has_responses=name in evidence.response_files,
        is_pool=is_pool,
        is_special=bool(source.scored_from),
        delivery=source.delivery,
        keeps_bank=needs_no_link and bool(source.responses) and not source.scored_from,
    )


def _read_students(
    form: Form, evidence: Evidence, *, listed: bool
) -> tuple[Students, pa.Array] | None:
    """None if an item could not be defined, which would make scores and sample seem wrong too."""
    responses = evidence.response_files[form.name]
    _require_a_zero(form, evidence)
    if len(form.entries) < len(evidence.described[form.name]):
        read_answers(form, read_versions(responses, form, evidence.config), evidence, listed=listed)
        return None
    students, ids = read_students(form, evidence, listed=listed)
    if not (students.in_sample.any() or form.is_special):
        raise InputError(
            f"{responses.label}: no student is left in the calibration sample. "
            "Check the responses and the rules under sample."
        )
    may_hold_sums = not (evidence.config.items or form.is_adaptive)
    if may_hold_sums and (sums := list(subtotals(form, students, responses))):
        raise InputError(*sums)
    return students, ids


def _require_a_zero(form: Form, evidence: Evidence) -> None:
    """One item may lack its lowest score. When all do, the file holds options or counts from 1."""
    from_zero = [id for id, e in form.entries.items() if e.answers[0] == "0" and not e.has_options]
    given = set().union(*(evidence.given(form.name, fold(id)) for id in from_zero))
    if len(from_zero) >= 3 and "0" not in given and given - {"1"}:
        raise InputError(
            f"{evidence.response_files[form.name].label}: no item has a score of 0. If the cells "
            "are the options chosen, give each item's key in a test map; "
            "if scores start at 1, give its min_score."
        )


def _as_administered(form: Form, students: Students | None, bank: ItemSet | None) -> Form:
    """Without the items that nobody was presented with, as in a file that holds several forms."""
    if students is None:
        return form
    seen = students.exposures()
    if not any(form_item.sets_scale and seen[id] for id, form_item in form.entries.items()):
        raise InputError(
            f"Form {form.name} has no operational item with responses. Check the roles in the map."
        )
    # An item of a version that nobody took may still have parameters, and stays in its table.
    kept = {*(form.given.ids if form.given else ()), *filter(seen.get, seen)}
    if form.is_adaptive and bank is not None:
        kept.update(bank.ids)
    return replace(form, entries={id: e for id, e in form.entries.items() if id in kept})
