"""Next year's bank, on the base scale."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.bank.candidates import as_number, candidate_rows
from equate_lib.bank.drifted import contradicted_parameters, drifted_items
from equate_lib.bank.pool import supported_rows
from equate_lib.calibration.remedies import (
    AMPLE_STUDENTS,
    DRIFTED,
    FEWEST_BEHIND_A_TABLE,
    THIN,
    UNSCORED,
)
from equate_lib.checks.equated_form import EquatedForm
from equate_lib.checks.items import is_the_same_key
from equate_lib.checks.unanswered import BANK_COLUMNS, blank_rates
from equate_lib.models.tables import parameter_columns

RECORD = ["source_year", "source_form", "n", "scale_se_a", "scale_se_b", "caution", "min_score"]
FROM_MAP = ["key", "content", "passage"]
OF_LATEST_FORM = ["latest_form", "weight", *BANK_COLUMNS]

Row = dict[Any, Any]  # of the bank, by column


def sittings(forms: Sequence[EquatedForm]) -> list[list[EquatedForm]]:
    """The forms that were given, the base first and then by year, each year's largest first.

    Nothing here depends on their order in the config.
    """

    def when(equated: EquatedForm) -> tuple[bool, int, int]:
        config, year = equated.test.config, equated.test.years[equated.name]
        links = len(config.path_to_base(equated.name))
        return equated.name != config.base, year or 0, 0 if year else links

    def size(equated: EquatedForm) -> int:
        return len(equated.test.students.get(equated.name, ()))

    given = (equated for equated in forms if not equated.form.pre_equated)
    ordered = sorted(given, key=lambda equated: (when(equated), -size(equated), equated.name))
    return [list(sitting) for _, sitting in groupby(ordered, when)]


def updated_bank(forms: Sequence[EquatedForm]) -> pd.DataFrame:
    """The old bank's rows stand, but for items that now have a better estimate."""
    (base,), *later = in_order = sittings(forms)
    file = pd.DataFrame(columns=["item", "row"]) if base.form.table is None else base.form.table
    bank = file.drop(columns="row").set_index("item").to_dict("index")
    for id, row in candidate_rows(base).to_dict("index").items():
        bank.setdefault(id, row)
    for id in contradicted_parameters(base):
        bank[id]["caution"] = str(DRIFTED)
    _take_in_pools(bank, [base])
    _caution_unscored(bank, [base])
    for sitting in later:
        _take_in(bank, [equated for equated in sitting if not equated.form.is_adaptive])
        _take_in_pools(bank, sitting)
        _caution_unscored(bank, sitting)
    table = _with_map(pd.DataFrame(bank.values(), pd.Index(list(bank), name="item")), in_order)
    first = ["model", "D", *parameter_columns(table.columns), "correlations"]
    first += [*RECORD, *FROM_MAP, *OF_LATEST_FORM]
    return table.reindex(columns=[*first, *(c for c in table if c not in first)]).reset_index()


def _take_in(bank: dict[Any, Row], sitting: Sequence[EquatedForm]) -> None:
    """Of one year's forms, only the one with the best estimate of an item speaks for it."""
    best: dict[Any, tuple[Row, EquatedForm]] = {}
    for equated in sitting:
        for id, row in candidate_rows(equated).to_dict("index").items():
            if id not in best or _is_better(row, best[id][0]):
                best[id] = row, equated
    drifted = {equated.name: drifted_items(equated) for equated in sitting}
    for id, (row, equated) in best.items():
        old, has_drifted = bank.get(id, {}), id in drifted[equated.name]
        supersedes = (has_drifted or _is_scored_otherwise(row, old)) and _is_ample(row)
        is_anchor = id in equated.screening.used[equated.name]
        if not old or (not is_anchor and (supersedes or _replaces(row, old))):
            # The program's own columns stay with the item.
            own = {name: x for name, x in old.items() if not parameter_columns([name])}
            bank[id] = own | row
        elif has_drifted and _is_from_an_earlier_year(id, equated):
            old["caution"] = str(DRIFTED)


def _take_in_pools(bank: dict[Any, Row], sitting: Sequence[EquatedForm]) -> None:
    """The year's largest adaptive form comes last, and so has the last word."""
    for equated in (x for x in reversed(sitting) if x.name in x.test.pools):
        rows, anchors = supported_rows(equated, bank), equated.rows("anchors")
        for id in anchors["item"][~anchors["used"].astype(bool)]:
            bank[id]["caution"] = str(DRIFTED)
        for id, row in rows.items():
            old = bank.get(id, {})
            is_on_trial = equated.form.entries[id].role == "field_test"
            if not (old and is_on_trial) or _replaces(row, old):
                bank[id] = {x: old[x] for x in old if not parameter_columns([x])} | row


def _replaces(row: Row, old: Row) -> bool:
    """An old row of unknown quality gives way only to an ample estimate."""
    if _is_better(row, old) or _is_better(old, row):
        return _is_better(row, old)
    return as_number(old.get("n")) == row["n"] or _is_ample(row)


def _is_better(row: Row, other: Row) -> bool:
    """By caution, then by students, then by the error of the difficulty; false if none tells."""
    if _severity(row) != _severity(other):
        return _severity(row) < _severity(other)
    students = [as_number(x.get("n")) for x in (row, other)]
    if not np.isnan(students).any():
        return students[0] > students[1]
    errors = [np.fmin(as_number(x.get("se_b")), as_number(x.get("se_b1"))) for x in (row, other)]
    return bool(errors[0] < errors[1])


def _severity(row: Row) -> int:
    caution = row.get("caution") or ""
    if caution in ("", str(THIN)):
        return int(caution == str(THIN) or as_number(row.get("n")) < FEWEST_BEHIND_A_TABLE)
    return 2


def _is_ample(row: Row) -> bool:
    return not row["caution"] and not row["n"] < AMPLE_STUDENTS


def _is_scored_otherwise(row: Row, old: Row) -> bool:
    """Under another key, or with another number of steps."""

    def steps(item: Row) -> int:
        return sum(not pd.isna(item[name]) for name in parameter_columns(item) if name[0] == "b")

    is_rekeyed = row["key"] and old.get("key") and not is_the_same_key(row["key"], old["key"])
    return bool(is_rekeyed) or steps(row) != steps(old)


def _is_from_an_earlier_year(id: str, equated: EquatedForm) -> bool:
    """A base with responses and no year may be this year's other mode."""
    test = equated.test
    then, now = test.years[test.config.base], test.years[equated.name]
    return id in (test.forms[test.config.base].given or ()) or bool(then and now and then < now)


def _caution_unscored(bank: Mapping[Any, Row], sitting: Sequence[EquatedForm]) -> None:
    entries = [entry for equated in sitting for entry in equated.form.entries.values()]
    in_use = {entry.item.id for entry in entries if entry.role != "unscored"}
    for entry in entries:
        if entry.item.id in bank and entry.item.id not in in_use:
            bank[entry.item.id]["caution"] = str(UNSCORED)


def _with_map(bank: pd.DataFrame, in_order: Sequence[Sequence[EquatedForm]]) -> pd.DataFrame:
    """Adds what the test map says. A key stays the one under which the item was estimated."""
    base, latest = in_order[0][0], in_order[-1][0]
    if (latest.test.years[base.name] or 0) > (latest.test.years[latest.name] or np.inf):
        latest = base
    form, booklet = latest.form, latest.form.first_booklet()
    bank = bank.assign(
        latest_form=bank.index.isin(booklet),
        weight=pd.Series({id: form.entries[id].weight for id in booklet}, dtype=float),
    )
    rates = blank_rates(form, latest.test.students.get(form.name), latest.test.config.min_cell)
    if rates or form.name != latest.test.config.base:
        shares = rates.shares if rates else np.full(len(BANK_COLUMNS), np.nan)
        for column, share in zip(BANK_COLUMNS, shares, strict=True):
            bank[column] = np.where(bank["latest_form"], share, np.nan)

    pre_equated = [form for _, form in sorted(latest.test.forms.items()) if form.pre_equated]
    forms = [*pre_equated, *(x.form for sitting in in_order for x in reversed(sitting))]
    entries = [entry for form in forms for entry in form.entries.values()]
    decisions = latest.tables["decisions"]
    decisions = decisions[(decisions["check"] == "changed_key") & (decisions["action"] == "accept")]
    for field in FROM_MAP:
        stated = {entry.item.id: text for entry in entries if (text := getattr(entry, field))}
        from_map = pd.Series(stated, dtype=object).reindex(bank.index)
        banked = bank.reindex(columns=[field])[field].astype(object).fillna("")
        if field == "key":
            from_map = from_map.where((banked == "") | bank.index.isin(decisions["item"]))
        bank[field] = from_map.fillna(banked)
    return bank
