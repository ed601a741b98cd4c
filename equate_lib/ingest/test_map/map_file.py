"""The test map: which items stand on which forms and versions, and how each is scored."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from equate_lib.design import ROLES
from equate_lib.errors import InputError, Problems
from equate_lib.models.catalogue import model_named
from equate_lib.readers.cells import natural_order
from equate_lib.readers.table import fold, is_blank, number, read_table
from equate_lib.scoring.summed import POINT_RESOLUTION

FIELDS = ("model", "max_score", "min_score", "key", "role", "content", "passage", "weight")
COLUMNS = ("item", "form", "version", "position", *FIELDS)
MAX_SCORE = 100
MAX_WEIGHT = 20


def code_of(text: str) -> str:
    """The key by which answers, versions and groups are compared: 1, 01 and 1.0 are one value."""
    if is_blank(text):
        return ""
    # An exponent must have its sign, since 1E2 may be the name of a version or a group.
    value = number(text) if re.fullmatch(r"[-+−]?[\d.,]+([eE][-+]\d+)?", text.strip()) else None
    return fold(text) if value is None else f"{value:.15g}"


@dataclass(frozen=True)
class MapRow:
    row: int
    item: str
    form: str  # folded; empty for every form
    versions: tuple[str, ...]
    position: int | None
    fields: Mapping[str, Any]


@dataclass
class ItemDescription:
    """All that the map says of one item on one form."""

    item: str
    place: str
    fields: dict[str, Any] = field(default_factory=dict)
    versions: set[str] | None = None
    positions: dict[str, int] = field(default_factory=dict)  # by version; "" for all


@dataclass(frozen=True)
class TestMap:
    __test__ = False

    label: str
    rows: tuple[MapRow, ...]

    def lists(self, form: str) -> bool:
        """Whether any row names this form."""
        return any(row.form == fold(form) for row in self.rows)

    def on_form(self, form: str, appearing: Collection[str] | None) -> dict[str, ItemDescription]:
        """By folded id, the items whose rows name the form, and those `appearing` (None: all)."""
        by_item: dict[str, list[MapRow]] = {}
        for row in self.rows:
            if row.form in ("", fold(form)):
                by_item.setdefault(fold(row.item), []).append(row)
        problems, result = Problems(), {}
        for key, rows in by_item.items():
            if appearing is None or key in appearing or any(row.form for row in rows):
                result[key] = self._merge(rows, problems)
        problems.raise_any()
        return result

    def _merge(self, rows: list[MapRow], problems: Problems) -> ItemDescription:
        """The form's own rows override those for every form."""
        described = ItemDescription(
            rows[0].item, f"{self.label}, row {rows[-1].row}, item {rows[0].item}"
        )
        for level in ([r for r in rows if not r.form], [r for r in rows if r.form]):
            stated: dict[str, Any] = {}
            seen: set[str] = set()
            for row in level:
                place = f"{self.label}, row {row.row}, item {row.item}"
                versions = set(row.versions or [""])
                if seen and (seen & versions or "" in seen | versions):
                    problems.add(
                        f"{place}: the item is listed twice. "
                        "Keep one row, or give each its form or version."
                    )
                seen |= versions
                for name, value in row.fields.items():
                    if stated.setdefault(name, value) != value:
                        problems.add(
                            f"{place}: its {name} differs between versions. "
                            "Make them agree, or give the item two ids."
                        )
                if row.position is not None:
                    described.positions |= dict.fromkeys(versions, row.position)
            described.fields |= stated
            if seen - {""}:
                described.versions = seen - {""}
        return described


def read_map(path: Path, label: str) -> TestMap:
    table = read_table(path, expect=["item"], label=label)
    header = {fold(name): re.sub(r"[ -]", "_", fold(name)) for name in table.names}
    problems, rows = Problems(), []
    problems.found += _misspelt_columns(header.values(), label)
    for index, record in enumerate(table.records()):
        cells = {header[name]: text for name, text in record.items()}
        with problems.gather():
            rows.append(_read_row(cells, table.row_number(index), label))
    problems.found.sort(key=natural_order)
    problems.raise_any()
    return TestMap(label, tuple(rows))


def _misspelt_columns(names: Collection[str], label: str) -> Iterator[str]:
    """Other columns are the program's own, but a misspelt one would be lost in silence."""
    for name in names:
        near = difflib.get_close_matches(name, set(COLUMNS) - set(names), n=1, cutoff=0.85)
        if near and name not in COLUMNS:
            yield (
                f"{label}: the column '{name}' looks like '{near[0]}'. "
                "Correct it, or rename it to something unlike that."
            )


def _read_row(cells: Mapping[str, str], row: int, label: str) -> MapRow:
    place = f"{label}, row {row}"
    if not cells["item"]:
        raise InputError(f"{place}: the item has no id. Give it one or delete the row.")
    given = {name: text for name, text in cells.items() if not is_blank(text)}
    problems, values = Problems(), {}
    for name in given.keys() & {"position", *FIELDS}:
        with problems.gather():
            values[name] = _value(name, given[name], f"{place}, column {name}")
    if "max_score" in values and values["max_score"] <= values.get("min_score", 0):
        problems.add(
            f"{place}: max_score is {given['max_score']}, not above the lowest score. "
            "To leave the item out, give it the role unscored and no max_score."
        )
    problems.raise_any()
    position = values.pop("position", None)
    versions = _versions(given.get("version", ""))
    return MapRow(row, cells["item"], fold(given.get("form", "")), versions, position, values)


def _versions(text: str) -> tuple[str, ...]:
    # 1,0 is version 1 as a spreadsheet with decimal commas saves it.
    names = [text] if re.fullmatch(r"\d+,0+", text) else re.split(r"\s*[|;,/]\s*", text)
    return tuple(filter(None, map(code_of, names)))


def _value(name: str, text: str, place: str) -> Any:
    value = number(text)
    if name == "model":
        return model_named(text, place)
    if name == "role":
        if (role := re.sub(r"[ -]", "_", fold(text))) not in ROLES:
            raise InputError(f"{place}: '{text}' is not a role. Use {', '.join(ROLES)}.")
        return role
    if name == "weight":
        if value is None or not 0 < value <= MAX_WEIGHT or round(value * POINT_RESOLUTION, 6) % 1:
            raise InputError(
                f"{place}: '{text}' is not a weight. Give a number above 0 and up to {MAX_WEIGHT}, "
                "with at most two decimals. An item that should not count takes the role unscored."
            )
        return value
    if name in ("position", "max_score", "min_score"):
        if value is None or value % 1 or value < 0 or (name != "position" and value > MAX_SCORE):
            limit = "" if name == "position" else f" to {MAX_SCORE}"
            raise InputError(f"{place}: '{text}' is not a whole number from 0{limit}. Correct it.")
        return int(value)
    return text
