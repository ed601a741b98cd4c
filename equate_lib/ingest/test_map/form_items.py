"""Which items stand on each form, from the map, the response files and the parameter files."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy

import pandas as pd

from equate_lib.config.schema import TestConfig
from equate_lib.design import ANCHOR_ROLES
from equate_lib.errors import Problems, listing, placed
from equate_lib.ingest.responses.record_checks import other_spellings
from equate_lib.ingest.responses.response_file import ResponseFile
from equate_lib.ingest.responses.unmapped import NOT_AN_ITEM, REMEDY
from equate_lib.ingest.test_map.item_table import is_dash
from equate_lib.ingest.test_map.map_file import ItemDescription, TestMap
from equate_lib.ingest.test_map.scoring_rules import ScoringRules
from equate_lib.ingest.test_map.stages import put_on_paths
from equate_lib.readers.item_ids import near_pairs
from equate_lib.readers.table import fold, number

# A parameter table with more rows than any form has items is a pool.
LONGEST_FORM = 300
NOT_IN_POOL = ("field_test", "unscored")
ON_NO_FORM = (
    "the item is on no form: no file of this test has it. Add its column or delete the row."
)


def describe_forms(
    config: TestConfig,
    test_map: TestMap | None,
    response_files: Mapping[str, ResponseFile],
    tables: Mapping[str, pd.DataFrame],
    problems: Problems,
) -> tuple[dict[str, dict[str, ItemDescription]], set[str]]:
    """The items on each form that could be read, under one spelling of each id; and the pools."""
    spelling = {fold(row.item): row.item for row in reversed(test_map.rows if test_map else ())}
    forms: dict[str, dict[str, ItemDescription]] = {}
    pools = set()
    for name in config.ordered_forms():
        source, listed = config.forms[name], bool(test_map and test_map.lists(name))
        if config.is_adaptive(name) and (name in response_files or not source.responses):
            bank = tables.get(config.base)
            if bank is None and config.forms[config.base].parameters:
                continue  # Its file could not be read.
            items = _pool(described_as(name, config, test_map), bank, test_map, problems)
            if responses := response_files.get(name):
                items = _with_given_items(name, items, bank, responses, test_map, problems)
        elif name in response_files:
            rows_of = described_as(name, config, test_map)
            items = _items_with_responses(name, rows_of, response_files[name], test_map, problems)
        elif source.responses or (source.parameters and name not in tables):
            continue  # Its file could not be read.
        elif name in tables:
            is_a_pool = name == config.base and "latest_form" not in tables[name]
            is_a_pool &= any(map(config.is_adaptive, config.forms))
            items = {} if listed or is_a_pool else _reference_form(tables[name], name)
            if items or listed:
                items |= _mapped(name, items, test_map, problems)
            else:
                pools.add(name)
        elif source.scored_from and not listed:
            if source.scored_from not in forms:
                continue
            items = dict(forms[source.scored_from])
        elif test_map:
            items = {}
            with problems.gather():
                items = test_map.on_form(name, () if listed else None)
        else:
            continue
        if not items and name not in pools and name not in response_files:
            problems.add(
                f"{test_map.label if test_map else 'The map'} has no row for form {name}, which is "
                "pre-equated from the map. List its items."
            )
        if all(described.positions for described in items.values()):
            items = dict(sorted(items.items(), key=lambda pair: min(pair[1].positions.values())))
        if source.delivery == "multistage":
            items = deepcopy(items)
            with problems.gather():
                put_on_paths(name, items, source.routing)
        for key, described in items.items():
            described.item = spelling.setdefault(key, described.item)
        forms[name] = items
    return forms, pools


def described_as(form: str, config: TestConfig, test_map: TestMap | None) -> str:
    """The form whose rows in the map describe this one's items: its own, or its main form's."""
    main = config.forms[form].scored_from
    return main if main and test_map and not test_map.lists(form) else form


def unlisted_replacements(
    config: TestConfig,
    test_map: TestMap | None,
    response_files: Mapping[str, ResponseFile],
    banked: Iterable[str],
) -> Iterator[str]:
    """Items in a special form's file that its main form lacks, and that would go unscored."""
    known = {*map(fold, banked), *(fold(row.item) for row in (test_map.rows if test_map else ()))}
    for name, responses in response_files.items():
        items = [column for key, column in responses.unread.items() if key in known]
        if items and described_as(name, config, test_map) != name:
            yield (
                f"{responses.label} has {listing(items)}, which the map does not put on form "
                f"{config.forms[name].scored_from}. List all of form {name}'s items in the map."
            )


def _mapped(
    form: str, items: dict[str, ItemDescription], test_map: TestMap | None, problems: Problems
) -> dict[str, ItemDescription]:
    """The map's descriptions of these items and of those it lists for the form, over their own."""
    if test_map:
        with problems.gather():
            mapped = test_map.on_form(form, items)
            for key in mapped.keys() & items.keys():
                mapped[key].fields = items[key].fields | mapped[key].fields
            return mapped
    return items


def _items_with_responses(
    form: str, rows_of: str, responses: ResponseFile, test_map: TestMap | None, problems: Problems
) -> dict[str, ItemDescription]:
    columns = {
        key: ItemDescription(cells.name, f"{responses.label}, column {cells.name}")
        for key, cells in responses.items.items()
    }
    items = {}
    for key, described in _mapped(rows_of, columns, test_map, problems).items():
        if key not in columns and rows_of != form:
            continue  # The special form has dropped it.
        if key not in columns:
            problems.add(
                described.problem(
                    f"the item is not in {responses.label}. "
                    f"Add its column, or take it off form {form} in the map."
                )
            )
        elif not test_map and NOT_AN_ITEM.fullmatch(key):
            problems.add(described.problem(f"by its name this is not an item. {REMEDY}"))
        else:
            items[key] = described
    return items


def _pool(
    form: str, bank: pd.DataFrame | None, test_map: TestMap | None, problems: Problems
) -> dict[str, ItemDescription]:
    """The map's items. If none of those is in the bank, they are added to all the bank's."""
    banked = {} if bank is None else _tabled(bank, form)
    listed: dict[str, ItemDescription] = {}
    if test_map:
        with problems.gather():
            listed = test_map.on_form(form, None)
    operational = {key for key, x in listed.items() if x.fields.get("role") not in NOT_IN_POOL}
    for key in listed.keys() & banked.keys():
        listed[key].fields = banked[key].fields | listed[key].fields
    return listed if operational & banked.keys() else banked | listed


def _with_given_items(
    form: str,
    pool: dict[str, ItemDescription],
    bank: pd.DataFrame | None,
    responses: ResponseFile,
    test_map: TestMap | None,
    problems: Problems,
) -> dict[str, ItemDescription]:
    """An item that is neither banked nor given cannot be used. One that was given always counts."""
    banked = {} if bank is None else _tabled(bank, form)
    items = {key: x for key, x in pool.items() if key in banked or key in responses.items}
    for key, cells in responses.items.items():
        own = ItemDescription(cells.name, f"{responses.label}, item {cells.name}")
        if key not in items and not test_map and NOT_AN_ITEM.fullmatch(key):
            problems.add(own.problem(f"by its name this is not an item. {REMEDY}"))
        elif key not in items:
            items[key] = banked.get(key, own)
    if unread := [name for key, name in responses.unread.items() if key in banked]:
        problems.add(
            f"{responses.label} has the banked items {listing(unread)}, which the map lacks. "
            "List them there, with the role unscored if they are not to count."
        )
    return items


def _reference_form(table: pd.DataFrame, name: str) -> dict[str, ItemDescription]:
    """The items of a parameter table that make up a form. A bank of ours marks its latest."""
    if "latest_form" in table:
        table = table[table["latest_form"].str.lower() == "true"]
    elif len(table) > LONGEST_FORM:
        return {}
    return _tabled(table, name)


def _tabled(table: pd.DataFrame, name: str) -> dict[str, ItemDescription]:
    result = {}
    for row in table.to_dict("records"):
        fields = {key: row[key] for key in ("key", "content", "passage") if row.get(key)}
        fields = {key: text for key, text in fields.items() if not is_dash(text)}
        if weight := number(row.get("weight", "")):
            fields["banked_weight"] = weight
        result[fold(row["item"])] = ItemDescription(
            row["item"], f"The parameters of {name}, item {row['item']}", fields
        )
    return result


def unmatched_names(
    config: TestConfig,
    test_map: TestMap | None,
    rules: ScoringRules,
    response_files: Mapping[str, ResponseFile],
    described: Mapping[str, Mapping[str, ItemDescription]],
) -> list[str]:
    """Names in the map or the config that match nothing. Such a mistake could change a table."""
    found = list(_unmatched_rows(config, test_map, response_files, described)) if test_map else []
    anywhere = {key: x.item for items in described.values() for key, x in items.items()}
    for own_form, ruled in rules.items:
        if own_form in ("", *map(fold, config.forms)) and fold(ruled.item) not in anywhere:
            found.append(placed(ruled.place, ON_NO_FORM, ruled.item))
    for intervention in config.interventions:
        form = intervention.form
        if fold(intervention.item) not in (described.get(form, ()) if form else anywhere):
            where = f"form {form}" if form else "any form"
            near = near_pairs([intervention.item], anywhere.values())
            meant = f" to {near[0][1]}, if that is meant" if near else ""
            found.append(
                f"interventions: item {intervention.item} is not on {where}. Correct the id{meant}."
            )
    columns = dict.fromkeys(config.groups, "groups")
    columns |= {exclusion.column: "sample.exclude" for exclusion in config.sample.exclude}
    if config.raw_score_column:
        columns[config.raw_score_column] = "raw_score_column"
    for column, setting in columns.items():
        lacking = [
            name
            for name, responses in response_files.items()
            if fold(column) not in responses.others
        ]
        # Last year's file may predate a column, but a new form must have it.
        if lacking and (lacking != [config.base] or len(response_files) == 1):
            found.append(
                f"{response_files[lacking[-1]].label} has no column {column}, which "
                f"{setting} names. Add it or correct the name."
            )
    return found


def _unmatched_rows(
    config: TestConfig,
    test_map: TestMap,
    response_files: Mapping[str, ResponseFile],
    described: Mapping[str, Mapping[str, ItemDescription]],
) -> Iterator[str]:
    forms = {fold(name) for name in config.forms}
    for row in test_map.rows:
        place, key = f"{test_map.label}, row {row.row}, item {row.item}", fold(row.item)
        on = [name for name, items in described.items() if key in items]
        if row.form:
            # Rows for other years are fine, unless they leave a column of this year undescribed.
            if row.form not in forms and any(
                key in responses.unread for responses in response_files.values()
            ):
                yield placed(
                    place,
                    f"its form '{row.form}' is not one of {listing(config.forms)}, yet "
                    "the responses have this item. Correct the form.",
                    row.item,
                )
        elif not on and any(map(config.is_adaptive, config.forms)):
            continue  # An adaptive test need not use every item.
        elif not on and (response_files or not any(x.parameters for x in config.forms.values())):
            yield placed(place, ON_NO_FORM, row.item)
        elif (
            on == [config.base]
            and row.fields.get("role") in ANCHOR_ROLES
            and len(response_files) == len(forms) > 1
        ):
            yield placed(
                place,
                "it is an anchor, but only the base form has it. Add its column to the "
                "new form's file, or give this row its form.",
                row.item,
            )
    for name, responses in response_files.items():
        absent = {k: x for k, x in test_map.on_form(name, None).items() if k not in responses.items}
        for column, item in other_spellings(responses.unread, absent, suffixed=True):
            yield placed(
                f"{responses.label} has a column {column} and lacks {item}",
                "the map has only the latter. Correct the header, or give the item's row in the "
                "map its form.",
                column,
            )
