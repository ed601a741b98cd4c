"""Which items stand on each form, from the map, the response files and the parameter files."""

from collections.abc import Iterator, Mapping

import pandas as pd

from equate_lib.config.schema import TestConfig
from equate_lib.design import ANCHOR_ROLES
from equate_lib.errors import Problems, listing
from equate_lib.ingest.responses.record_checks import respelt
from equate_lib.ingest.responses.response_file import ResponseFile
from equate_lib.ingest.responses.unmapped import NOT_AN_ITEM, REMEDY
from equate_lib.ingest.test_map.map_file import Described, TestMap
from equate_lib.readers.table import fold, number

# A parameter table with more rows than any form has items is a pool.
LONGEST_FORM = 300


def describe_forms(
    config: TestConfig,
    test_map: TestMap | None,
    sheets: Mapping[str, ResponseFile],
    tables: Mapping[str, pd.DataFrame],
    problems: Problems,
) -> tuple[dict[str, dict[str, Described]], set[str]]:
    """The items on each form that could be read, under one spelling of each id; and the pools."""
    spelling = {fold(row.item): row.item for row in reversed(test_map.rows if test_map else ())}
    forms, pools = {}, set()
    for name in config.ordered_forms():
        source, listed = config.forms[name], bool(test_map and test_map.lists(name))
        if name in sheets:
            present = {
                key: Described(c.name, f"{sheets[name].label}, column {c.name}")
                for key, c in sheets[name].items.items()
            }
        elif name in tables and not source.responses:
            present = {} if listed else _reference_form(tables[name], name)
            if not present and not listed:
                pools.add(name)
        elif test_map and not source.responses and not source.parameters:
            present = {}
        else:
            continue
        if test_map:
            with problems.gather():
                mapped = test_map.on_form(
                    name, present if present or listed or name in pools else None
                )
                for key in mapped.keys() & present.keys():
                    mapped[key].fields = present[key].fields | mapped[key].fields
                present = mapped if name in sheets else present | mapped
        if name in sheets:
            for key in [key for key in present if key not in sheets[name].items]:
                problems.add(
                    f"{present.pop(key).place}: the item is not in {sheets[name].label}. "
                    f"Add its column, or take it off form {name} in the map."
                )
            if not test_map:
                present = _without_non_items(present, sheets[name], problems)
        elif not present and name not in pools:
            problems.add(
                f"{config.items} has no row for form {name}, which is pre-equated from the map. "
                "List its items."
            )
        if all(described.positions for described in present.values()):
            present = dict(
                sorted(present.items(), key=lambda pair: min(pair[1].positions.values()))
            )
        for key, described in present.items():
            described.item = spelling.setdefault(key, described.item)
        forms[name] = present
    return forms, pools


def _reference_form(table: pd.DataFrame, name: str) -> dict[str, Described]:
    """The items of a parameter table that make up a form. A bank of ours marks its latest."""
    if "latest_form" in table:
        table = table[table["latest_form"].str.lower() == "true"]
    elif len(table) > LONGEST_FORM:
        return {}
    result = {}
    for row in table.to_dict("records"):
        fields = {key: row[key] for key in ("key", "content", "passage") if row.get(key)}
        if weight := number(row.get("weight", "")):
            fields["weight"] = weight
        result[fold(row["item"])] = Described(
            row["item"], f"The parameters of {name}, item {row['item']}", fields
        )
    return result


def _without_non_items(
    columns: dict[str, Described], sheet: ResponseFile, problems: Problems
) -> dict[str, Described]:
    for key in [key for key in columns if NOT_AN_ITEM.fullmatch(key)]:
        problems.add(f"{columns.pop(key).place}: by its name this is not an item. {REMEDY}")
    return columns


def unmatched_names(
    config: TestConfig,
    test_map: TestMap | None,
    sheets: Mapping[str, ResponseFile],
    described: Mapping[str, Mapping[str, Described]],
) -> list[str]:
    """Names in the map or the config that match nothing. Such a slip could change a table."""
    found = list(_unmatched_rows(config, test_map, sheets, described)) if test_map else []
    anywhere = {key for items in described.values() for key in items}
    for x in config.interventions:
        if fold(x.item) not in (described.get(x.form, ()) if x.form else anywhere):
            found.append(
                f"interventions: item {x.item} is not on "
                f"{'form ' + x.form if x.form else 'any form'}. Correct the id."
            )
    columns = dict.fromkeys(config.groups, "groups") | {
        r.column: "sample.exclude" for r in config.sample.exclude
    }
    if config.raw_score_column:
        columns[config.raw_score_column] = "raw_score_column"
    for column, setting in columns.items():
        lacking = [name for name, sheet in sheets.items() if fold(column) not in sheet.others]
        # Last year's file may predate a column, but a new form must have it.
        if lacking and (lacking != [config.base] or len(sheets) == 1):
            found.append(
                f"{sheets[lacking[-1]].label} has no column {column}, which {setting} names. "
                "Add it or correct the name."
            )
    return found


def _unmatched_rows(
    config: TestConfig,
    test_map: TestMap,
    sheets: Mapping[str, ResponseFile],
    described: Mapping[str, Mapping[str, Described]],
) -> Iterator[str]:
    forms = {fold(name) for name in config.forms}
    for row in test_map.rows:
        place, key = f"{config.items}, row {row.row}, item {row.item}", fold(row.item)
        on = [name for name, items in described.items() if key in items]
        if row.form:
            # Rows for other years are fine, unless they leave a column of this year undescribed.
            if row.form not in forms and any(key in sheet.unread for sheet in sheets.values()):
                yield (
                    f"{place}: its form '{row.form}' is not one of {listing(config.forms)}, yet "
                    "the responses have this item. Correct the form."
                )
        elif not on and (sheets or not any(x.parameters for x in config.forms.values())):
            yield (
                f"{place}: the item is on no form: no file of this test has it. "
                "Add its column or delete the row."
            )
        elif (
            on == [config.base]
            and row.fields.get("role") in ANCHOR_ROLES
            and len(sheets) == len(forms) > 1
        ):
            yield (
                f"{place}: it is an anchor, but only the base form has it. Add its column to the "
                "new form's file, or give this row its form."
            )
    for name, sheet in sheets.items():
        absent = {k: x for k, x in test_map.on_form(name, None).items() if k not in sheet.items}
        for column, item in respelt(sheet.unread, absent, suffixed=True):
            yield (
                f"{sheet.label} has a column {column}, which is not in the map, and lacks {item}, "
                "which is. Correct the header, or give the item's row in the map its form."
            )
