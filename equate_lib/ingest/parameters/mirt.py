"""R mirt's coef(model, simplify = TRUE)$items, as slopes and intercepts or with IRTpars = TRUE."""

import re
from collections.abc import Collection, Mapping

from equate_lib.errors import InputError, listing
from equate_lib.ingest.parameters.source import (
    ITEM_HEADERS,
    ItemRow,
    Source,
    from_intercepts,
    has_numbers,
    read_cells,
    unsupported,
)
from equate_lib.readers.cells import unguarded

_INTERCEPT_FORM = re.compile(r"a1|g|u|d\d*|ak\d+")
_DIFFICULTY_FORM = re.compile(r"a|g|u|b\d*")
_KNOWN = re.compile(f"{_INTERCEPT_FORM.pattern}|{_DIFFICULTY_FORM.pattern}")


def is_mirt(columns: Collection[str]) -> bool:
    if "model" in columns or "a0" in columns:
        return False
    if "a1" in columns:
        return any(name in columns for name in ("d", "d1", "c1"))
    return all(name in columns for name in ("a", "g", "u"))


def read(source: Source) -> list[ItemRow]:
    records = source.table.records()
    item = next((name for name in (*ITEM_HEADERS, "") if name in records[0]), None)
    if item is None:
        raise InputError(
            f"{source.label} has no column of item names. Save it from R with row.names = TRUE."
        )
    # A column of remarks is passed over, but numbers under an unknown header could be parameters.
    columns = [
        name
        for name in records[0]
        if name not in (item, "") and (_KNOWN.fullmatch(name) or has_numbers(records, name))
    ]
    _require_known(columns, source.label)
    item_rows = []
    for index, record in enumerate(records):
        label, row = unguarded(record[item]), source.table.row_number(index)
        place = f"{source.label}, row {row}, item {label}"
        with source.problems.gather():
            cells = read_cells(record, columns, place)
            if (upper := cells.pop("u", 1)) != 1:
                remedy = "Fit the item without one, or remove it."
                raise unsupported(place, f"an upper asymptote (u = {upper:g})", remedy)
            convert = _from_intercepts if "a1" in columns else _from_difficulties
            item_rows.append(ItemRow(label, row, *convert(cells, label, source, place)))
    return item_rows


def _require_known(columns: Collection[str], label: str) -> None:
    if "c1" in columns:
        remedy = "Save the coefficients without IRTpars = TRUE."
        raise unsupported(f"{label}, column c1", "a mirt nominal item in IRTpars form", remedy)
    if "a2" in columns:
        raise unsupported(f"{label}, column a2", "a mirt model with a second factor")
    form = _INTERCEPT_FORM if "a1" in columns else _DIFFICULTY_FORM
    if unknown := [name for name in columns if not form.fullmatch(name)]:
        raise InputError(
            f"{label}, column {listing(unknown)}: mirt writes no such column for a 2PL, 3PL, "
            "graded, partial credit or nominal item. Save coef(model, simplify = TRUE)$items "
            "as it is, or correct `format`."
        )


def _from_difficulties(
    cells: Mapping[str, float], label: str, source: Source, place: str
) -> tuple[str, dict[str, float]]:
    if "b1" in cells:
        # Graded and partial credit rows look alike.
        return source.mapped_model(label), dict(cells)
    a, b, c = _exactly(["a", "b", "g"], cells, place)
    if c:
        return "3pl", {"a": a, "b": b, "c": c}
    return source.narrowed(label, "2pl", a), {"a": a, "b": b}


def _from_intercepts(
    cells: Mapping[str, float], label: str, source: Source, place: str
) -> tuple[str, dict[str, float]]:
    categories = 1 + max(1, sum(name[0] == "d" and name not in ("d", "d0") for name in cells))
    if "ak0" in cells:
        names = [f"{prefix}{k}" for prefix in ("ak", "d") for k in range(categories)]
        slope, *rest = _exactly(["a1", *names], cells, place)
        scores = [score - rest[0] for score in rest[1:categories]]
        intercepts = [intercept - rest[categories] for intercept in rest[categories + 1 :]]
        if scores == list(range(1, categories)) and source.mapped_model(label) != "nrm":
            model, params = source.narrowed(label, "gpcm", slope), [slope, *intercepts]
        else:
            model, params = "nrm", [*(slope * score for score in scores), *intercepts]
    elif "d1" in cells:
        names = [f"d{k}" for k in range(1, categories)]
        model, params = "grm", _exactly(["a1", *names], cells, place)
    else:
        model, params = "3pl", _exactly(["a1", "d", "g"], cells, place)
        if not params[2]:
            model, params = source.narrowed(label, "2pl", params[0]), params[:2]
    return model, from_intercepts(model, categories, params, place)


def _exactly(names: list[str], cells: Mapping[str, float], place: str) -> list[float]:
    if set(names) != set(cells):
        raise InputError(
            f"{place}: there are numbers in {', '.join(cells) or 'no column'}, where such an "
            f"item has them in {', '.join(names)}. Save the table from R again."
        )
    return [cells[name] for name in names]
