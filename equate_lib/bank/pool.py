"""Which of an adaptive form's banked items take a new estimate. Its field-test items always do."""

from typing import Any

import numpy as np

from equate_lib.bank.candidates import as_number, candidate_rows
from equate_lib.calibration.pool import banked_pool
from equate_lib.calibration.remedies import AMPLE_STUDENTS, DRIFTED, THIN
from equate_lib.checks.equated_form import EquatedForm
from equate_lib.models.tables import parameter_columns, to_table

Row = dict[Any, Any]
# A recalibrated slope is taken if its standard error is at most this share of it.
LARGEST_SLOPE_ERROR = 0.15
# In SDs of ability. An item that moved further has changed in more than its difficulty.
LARGEST_TAKEN_SHIFT = 1.5


def supported_rows(equated: EquatedForm, bank: dict[Any, Row]) -> dict[Any, Row]:
    """By item: a recalibration where it is precise, or else a drifted item's new difficulty."""
    test, rows = equated.test, candidate_rows(equated).to_dict("index")
    held = banked_pool(test, equated.name).estimates.items
    supported = {id: row for id, row in rows.items() if str(id) not in held}
    drifted = _drifted(equated, rows, bank)
    for id in held.ids if equated.name in test.linked_forms else ():
        row = rows[id]
        is_precise = not row.get("se_a", np.nan) > LARGEST_SLOPE_ERROR * abs(row.get("a", np.nan))
        outweighs = id in drifted or not as_number(bank[id].get("n")) > row["n"]
        if _is_ample(row) and is_precise and outweighs:
            supported[id] = row
    return drifted | supported


def _drifted(equated: EquatedForm, rows: dict[Any, Row], bank: dict[Any, Row]) -> dict[Any, Row]:
    """Students of like ability place an item well, and say little of its slope, which stays."""
    test, pool = equated.test, equated.screening.pools.get(equated.name)
    if not pool:
        return {}
    held = banked_pool(test, equated.name).estimates.items.select(pool.ids)
    errors = equated.rows("anchors").set_index("item")["se_displacement"]
    result = {}
    for id, shift in zip(pool.ids, pool.drift, strict=True):
        if not (0 < abs(shift) <= LARGEST_TAKEN_SHIFT * pool.population.sd and _is_ample(rows[id])):
            continue
        moved = to_table(held.select([id]).shifted(np.array([shift])), bank[id]["D"]).iloc[0]
        values = {name: moved[name] for name in parameter_columns(moved.index)}
        stated = {f"se_{name}": errors[id] for name in values if name[0] == "b"}
        record = {name: rows[id][name] for name in ("source_year", "source_form", "n")}
        result[id] = bank[id] | values | stated | record | {"correlations": "", "caution": ""}
    return result


def _is_ample(row: Row) -> bool:
    """An earlier year's note that it drifted is what a new estimate settles."""
    is_sound = not row["caution"] or row["caution"].endswith((str(DRIFTED), str(THIN)))
    return bool(is_sound and row["n"] >= AMPLE_STUDENTS)
