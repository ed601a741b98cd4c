"""The test map: which items stand on which forms and versions, and how each is scored."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from equate_lib.config.item_table_source import ItemTableSource
from equate_lib.design import ROLES
from equate_lib.errors import InputError, Problems, placed
from equate_lib.ingest.test_map.item_table import is_dash, read_rows
from equate_lib.ingest.test_map.spelling import code_of, na_is_a_code
from equate_lib.models.base import Model
from equate_lib.models.catalogue import MODELS, model_named
from equate_lib.readers.table import fold, is_blank, number
from equate_lib.scoring.summed import POINT_RESOLUTION

FIELDS = ("model", "max_score", "min_score", "key", "role", "content", "passage", "weight")
COLUMNS = ("item", "form", "version", "position", "stage", "module", *FIELDS)
MAX_SCORE = 100
MAX_WEIGHT = 20


@dataclass(frozen=True)
class MapRow:
    row: int
    item: str
    form: str  # folded; empty for every form
    versions: tuple[str, ...]
    position: int | None
    fields: Mapping[str, Any]
    stage: str = ""
    module: str = ""


@dataclass
class ItemDescription:
    """All that the map says of one item on one form."""

    item: str
    place: str
    fields: dict[str, Any] = field(default_factory=dict)
    versions: set[str] | None = None
    positions: dict[str, int] = field(default_factory=dict)  # by version; "" for all
    modules: dict[str, str] = field(default_factory=dict)  # each with its stage

    def problem(self, fault: str) -> str:
        return placed(self.place, fault, self.item)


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
                is_in_another_module = row.module and row.module not in described.modules
                if row.module:
                    described.modules[row.module] = row.stage
                is_repeated = seen and (seen & versions or "" in seen | versions)
                if is_repeated and not is_in_another_module:
                    fault = (
                        "the item is listed twice. Keep one row, or give each its form or version."
                    )
                    problems.add(placed(place, fault, row.item))
                    continue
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


def read_map(
    path: Path, label: str, source: ItemTableSource | None = None, *, as_format_2: bool = False
) -> TestMap:
    problems, rows = Problems(), []
    records = read_rows(path, label, source, COLUMNS, ["item"], as_format_2=as_format_2)
    contents = {cells.get("content", "") for cells in records.values()}
    # Number and Algebra, among other content codes.
    na_is_content = na_is_a_code([x for x in contents if not is_dash(x)])
    for row, cells in records.items():
        given = {name: x for name, x in cells.items() if not is_blank(x)}
        if not as_format_2:
            given = {name: x for name, x in given.items() if not is_dash(x)}
            if na_is_content and cells["content"] == "NA":
                given["content"] = "NA"
        with problems.gather():
            rows.append(_read_row(cells["item"], given, row, label))
    problems.raise_any()
    return TestMap(label, tuple(rows))


def _read_row(item: str, given: Mapping[str, str], row: int, label: str) -> MapRow:
    place, name = f"{label}, row {row}", f"row {row}"
    if not item:
        raise InputError(placed(place, "the item has no id. Give it one or delete the row.", name))
    faults, values = [], {}
    for column in ("position", *FIELDS):
        if column in given:
            try:
                values[column] = _value(column, given[column])
            except InputError as error:
                faults.append(placed(f"{place}, column {column}", str(error), name))
    if "max_score" in values and values["max_score"] <= values.get("min_score", 0):
        fault = (
            f"max_score is {given['max_score']}, not above the lowest score. "
            "To leave the item out, give it the role unscored and no max_score."
        )
        faults.append(placed(place, fault, name))
    if faults:
        raise InputError(*faults)
    position = values.pop("position", None)
    versions = _versions(given.get("version", ""))
    stage, module = (code_of(given.get(column, "")) for column in ("stage", "module"))
    return MapRow(row, item, fold(given.get("form", "")), versions, position, values, stage, module)


def _versions(text: str) -> tuple[str, ...]:
    # 1,0 is version 1 as a spreadsheet with decimal commas saves it.
    names = [text] if re.fullmatch(r"\d+,0+", text) else re.split(r"\s*[|;,/]\s*", text)
    return tuple(filter(None, map(code_of, names)))


def _value(name: str, text: str) -> Any:
    value = number(text)
    if name == "model":
        return _model(text)
    if name == "role":
        if (role := re.sub(r"[ -]", "_", fold(text))) not in ROLES:
            raise InputError(f"'{text}' is not a role. Use {', '.join(ROLES)}.")
        return role
    if name == "weight":
        if value is None or not is_weight(value):
            raise InputError(
                f"'{text}' is not a weight. Give a number above 0 and up to {MAX_WEIGHT}, "
                "with at most two decimals. An item that should not count takes the role unscored."
            )
        return value
    if name == "max_score" and value is not None and 0 < value < MAX_SCORE and value % 1:
        return value  # Only an item with scoring rules can have it.
    if name in ("position", "max_score", "min_score"):
        if value is None or value % 1 or value < 0 or (name != "position" and value > MAX_SCORE):
            limit = "" if name == "position" else f" to {MAX_SCORE}"
            raise InputError(f"'{text}' is not a whole number from 0{limit}. Correct it.")
        return int(value)
    return text


def _model(text: str) -> Model:
    try:
        return model_named(text, "")
    except InputError:
        raise InputError(f"'{text}' is not a model. Use {', '.join(MODELS)}.") from None


def is_weight(value: float) -> bool:
    return 0 < value <= MAX_WEIGHT and not round(value * POINT_RESOLUTION, 6) % 1
