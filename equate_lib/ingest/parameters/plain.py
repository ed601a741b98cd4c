"""The project's own layout: item, model, D, a, b, c, b1.., a0.., c0.., se_* and other columns."""

import re
from collections.abc import Mapping, Sequence

from equate_lib.errors import InputError, listing
from equate_lib.ingest.parameters.source import (
    AS_TABLE,
    ITEM_HEADERS,
    ItemRow,
    Source,
    has_numbers,
    read_cells,
    read_count,
)
from equate_lib.models.tables import parameter_columns
from equate_lib.readers.cells import unguarded
from equate_lib.readers.table import fold, is_blank

# Carried along as text, these would leave the item with other curves than its author meant.
_FOREIGN_PARAMETER = re.compile(r"g|u|guess(ing)?|(d|tau|step|threshold)[ _]?\d+|b[ _]\d+")


def read(source: Source) -> list[ItemRow]:
    table = source.table
    records = table.records()
    columns = list(records[0])
    item = next((name for name in ITEM_HEADERS if name in columns), None)
    if item is None:
        raise InputError(f"{source.label} has no column item. Put that header over the item ids.")
    parameters = parameter_columns(columns)
    _require_one_set(records, item, parameters, source.label)
    ours = {"", "model", "d", "row", "min_score", item, *parameters}
    # Tables of a, b, c and d mean the upper asymptote by d, so its 1 says nothing of the metric.
    maybe_asymptote = table.find("d") == "d" and "model" not in columns

    item_rows = []
    for index, record in enumerate(records):
        label, row = unguarded(record[item]), table.row_number(index)
        place = f"{source.label}, row {row}, item {label}"
        with source.problems.gather():
            values = read_cells(record, [*parameters, "d"], place)
            D = values.pop("d", None)
            if maybe_asymptote and D == 1:
                D = None
            stated, lowest = record.get("model", ""), record.get("min_score", "")
            model = _model(values, label, source) if is_blank(stated) else fold(stated)
            min_score = 0 if is_blank(lowest) else read_count(lowest, f"{place}, column min_score")
            carried = {name: unguarded(text) for name, text in record.items() if name not in ours}
            item_rows.append(ItemRow(label, row, model, values, D, min_score, carried))
            _check(item_rows[-1], source, place)
    _require_config_D(item_rows, source)
    return item_rows


def _require_one_set(
    records: Sequence[Mapping[str, str]], item: str, parameters: Sequence[str], label: str
) -> None:
    """Refuse a table that is not one set of parameters under our headers."""
    if not parameters:
        raise InputError(f"{label} has no column of item parameters. {AS_TABLE}")
    if foreign := [
        name
        for name in filter(_FOREIGN_PARAMETER.fullmatch, records[0])
        if has_numbers(records, name)
    ]:
        raise InputError(
            f"{label}, column {listing(foreign)}: these look like parameters under other names. "
            "Call the lower asymptote c, give each step in full as b1, b2 and so on, and rename "
            "or remove the rest. If the table comes from R's mirt, add `format: mirt`."
        )
    repeated = len({fold(record[item]) for record in records}) < len(records)
    if repeated and len({(record.get("form"), record.get("method")) for record in records}) > 1:
        raise InputError(
            f"{label} lists items under several forms or methods, as a run's parameters.csv does. "
            "Use that run's bank.csv, which has one row for each item."
        )


def _model(values: Mapping[str, float], label: str, source: Source) -> str:
    """For a row that names none. Steps fit several models, and a slope may be missing by error."""
    if mapped := source.mapped_model(label):
        return mapped
    if "a" not in values or "b1" in values:
        return ""
    return "3pl" if values.get("c") else "2pl"


def _check(item_row: ItemRow, source: Source, place: str) -> None:
    for name, value in item_row.values.items():
        if name.startswith("se_") and value < 0:
            source.problems.add(f"{place}: {name} is {value:g}. Give a positive error, or none.")
    if item_row.D is not None and item_row.D not in (1, source.D) and not 1.6 < item_row.D < 1.8:
        source.problems.add(
            f"{place}: D is {item_row.D:g}, and the scaling constant is 1 or 1.7. If the column "
            "holds an intercept or an upper asymptote, give a, b and c without it. "
            f"If {item_row.D:g} is meant, confirm it with `D` in the config."
        )


def _require_config_D(item_rows: Sequence[ItemRow], source: Source) -> None:
    differing = [
        item_row
        for item_row in item_rows
        if item_row.D not in (None, source.D) and (item_row.needs_D or item_row.D != 1)
    ]
    if source.D is not None and differing:
        source.problems.add(
            f"{source.label}, row {listing(item_row.number for item_row in differing)}: D is "
            f"{differing[0].D:g}, but the config says `D: {source.D:g}`. "
            "Remove `D` from the config, or correct the file."
        )
