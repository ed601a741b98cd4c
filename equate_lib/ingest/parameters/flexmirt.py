"""flexMIRT's -prm.txt: a tab-separated row for each item, then one for the group."""

import re

import numpy as np

from equate_lib.errors import InputError
from equate_lib.ingest.parameters.source import (
    CUT_OFF,
    ItemRow,
    Source,
    from_intercepts,
    numbered_lines,
    read_count,
    read_number,
    unsupported,
)
from equate_lib.models.base import logistic

ROW = re.compile(r"^ *[01] *\t[^\t\n]*(\t *\d+ *){3}\t", re.MULTILINE)
_THREE_PL, _GRADED, _NOMINAL = 1, 2, 3
_LEADING_FIELDS = 6


def read(source: Source) -> list[ItemRow]:
    lines = numbered_lines(source.text)
    if not ROW.search(source.text):
        raise InputError(
            f"{source.label} has no tab-separated item rows as flexMIRT writes them. "
            "Give the -prm.txt file that SavePRM = Yes produces, or correct `format`."
        )
    item_rows = []
    has_group = False
    for row, line in lines:
        place = f"{source.label}, row {row}"
        fields = [field.strip() for field in line.strip().split("\t")]
        if not ROW.match(line) or len(fields) <= _LEADING_FIELDS:
            source.problems.add(
                f"{place}: '{' '.join(fields)[:40]}' is not a whole item or group row. {CUT_OFF}"
            )
        elif fields[2] != "1":
            raise unsupported(place, f"a multiple-group flexMIRT file (group {fields[2]})")
        elif fields[3] != "1":
            raise unsupported(place, f"a multidimensional flexMIRT file ({fields[3]} factors)")
        elif fields[0] == "0":
            has_group = True
        else:
            with source.problems.gather():
                item_rows.append(_item(fields, row, source))
    if not has_group:
        source.problems.add(
            f"{source.label}, row {lines[-1][0]}: the file ends without its group row. {CUT_OFF}"
        )
    return item_rows


def _item(fields: list[str], row: int, source: Source) -> ItemRow:
    label = fields[1]
    place = f"{source.label}, row {row}, item {label}"
    code, categories = (read_count(field, place) for field in fields[4:_LEADING_FIELDS])
    if code not in (_THREE_PL, _GRADED):
        kind = "nominal or GPCM item" if code == _NOMINAL else f"item of model {code}"
        raise unsupported(place, f"a flexMIRT {kind}")
    numbers = [read_number(field, place) for field in fields[_LEADING_FIELDS:]]
    if code == _THREE_PL:
        is_whole = categories == 2 and len(numbers) == 3
    else:
        is_whole = len(numbers) == categories >= 2
    if not is_whole:
        raise InputError(
            f"{place}: {len(numbers)} parameters do not fit model {code} with {categories} "
            f"categories. {CUT_OFF}"
        )
    *others, slope = numbers
    if code == _THREE_PL:
        model, others = "3pl", [others[1], float(logistic(np.array(others[0])))]
    else:
        model = source.narrowed(label, "2pl", slope) if categories == 2 else "grm"
    return ItemRow(label, row, model, from_intercepts(model, categories, [slope, *others], place))
