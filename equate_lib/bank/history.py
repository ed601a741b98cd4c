"""Each item's uses, estimates, flags and decisions over the years.

They are kept as JSON in a column of the bank, so that the one file cannot be parted from them.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from equate_lib.bank.candidates import as_number, candidate_rows
from equate_lib.bank.drifted import drifted_items
from equate_lib.bank.updating import sittings
from equate_lib.checks.equated_form import EquatedForm
from equate_lib.models.tables import parameter_columns

COLUMN = "item_history"
Use = dict[str, Any]  # by the columns of item_history.csv, without the empty ones


def with_history(
    bank: pd.DataFrame, forms: Sequence[EquatedForm]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The bank with this run's uses added, and the whole history of this run's items as a table."""
    given = [equated for sitting in sittings(forms) for equated in sitting]
    planned = sorted((x for x in forms if x.form.pre_equated), key=lambda x: x.name)
    file = pd.DataFrame(columns=["item"]) if given[0].form.table is None else given[0].form.table
    old_rows = file.set_index("item").to_dict("index")
    history = defaultdict(list, {id: _read(row.get(COLUMN, "")) for id, row in old_rows.items()})
    in_this_run: dict[str, None] = {}
    for equated in [*given, *planned]:
        for id, use in _uses(equated):
            in_this_run[id] = None
            if id in old_rows and not history[id]:
                history[id].append(_as_banked(old_rows[id], given[0].name))
            if not any(_is_the_same_sitting(use, earlier) for earlier in history[id]):
                history[id].append(use)
    texts = [
        json.dumps(history[id], ensure_ascii=False) if history[id] else "" for id in bank["item"]
    ]
    table = pd.DataFrame([{**use, "item": id} for id in in_this_run for use in history[id]])
    return bank.drop(columns=COLUMN, errors="ignore").assign(**{COLUMN: texts}), table


def _read(cell: str) -> list[Use]:
    """Other text, such as a history that a spreadsheet cut short, is kept as a note."""
    with suppress(ValueError):
        uses = json.loads(cell or "[]")
        if isinstance(uses, list) and all(isinstance(use, dict) for use in uses):
            return uses
    return [{"flags": cell}]


def _is_the_same_sitting(use: Use, earlier: Use) -> bool:
    """As when last year's responses are given again beside last year's bank."""
    return "p" in use and all(use.get(key) == earlier.get(key) for key in ("year", "n", "p"))


def _as_banked(row: Mapping[Any, Any], base: str) -> Use:
    return _filled(
        year=as_number(row.get("source_year")),
        form=row.get("source_form") or base,
        role="banked",
        n=as_number(row.get("n")),
        key=row.get("key"),
        estimate=_in_brief(row),
        flags=row.get("caution"),
    )


def _uses(equated: EquatedForm) -> Iterator[tuple[str, Use]]:
    form = equated.form
    if form.name == equated.test.config.base and not form.has_responses:
        return
    estimates = {} if form.pre_equated else candidate_rows(equated).to_dict("index")
    statistics, anchors = (
        equated.rows(table).set_index("item").to_dict("index")
        for table in ("item_statistics", "anchors")
    )
    dif, drifted = equated.rows("dif"), drifted_items(equated)
    large_dif = set(dif["item"][dif["ets_class"] == "C"])
    decisions = defaultdict(list)
    for row in equated.rows("decisions").to_dict("records"):
        decisions[row["item"]].append(_decided(row))
    for id, entry in form.entries.items():
        estimate, described = estimates.get(id, {}), statistics.get(id, {})
        if form.is_adaptive and not described:
            continue  # Nobody was given it.
        flags = [described.get("flags"), estimate.get("caution")]
        flags += [name for name, ids in (("drift", drifted), ("large DIF", large_dif)) if id in ids]
        role = "pre-equated" if form.pre_equated else entry.role
        if id in anchors and not form.is_adaptive:
            role = "anchor" if anchors[id]["used"] else "dropped anchor"
        use = _filled(
            year=equated.test.years[form.name],
            form=form.name,
            role=role,
            n=described.get("n"),
            p=round(described.get("p", float("nan")), 4),
            key=entry.key,
            max_score=described.get("max_score", max(entry.item.points or [0]) or None),
            estimate=_in_brief(estimate),
            flags="; ".join(filter(None, flags)),
            decisions="; ".join(decisions[id]),
        )
        yield id, use


def _decided(decision: Mapping[Any, Any]) -> str:
    if decision["open"]:
        return f"{decision['check']}: open"
    by = f" ({decision['by']})" if decision["by"] else ""
    return f"{decision['action']}: {decision['reason']}{by}"


def _in_brief(row: Mapping[Any, Any]) -> str:
    """Such as "2pl D=1 a=1.234 b=-0.5"."""
    names = [x for x in ("D", *parameter_columns(row)) if x in row and not x.startswith("se_")]
    values = [f"{name}={row[name]:.4g}" for name in names if not pd.isna(row[name])]
    return " ".join([row["model"], *values]) if values else ""


def _filled(**fields: Any) -> Use:
    known = {name: x for name, x in fields.items() if not pd.isna(x) and x != ""}
    return {
        name: int(x) if isinstance(x, float) and x.is_integer() else x for name, x in known.items()
    }
