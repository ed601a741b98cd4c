"""DIF for every group column and focal group, on every form with responses."""

import numpy as np
import pandas as pd

from equate_lib.design import Labelled, group_codes
from equate_lib.equating import Test
from equate_lib.responses import MISSING, Responses
from equate_lib.results.suppression import hidden_cells
from equate_lib.screening.dif import DifRules, dif_table
from equate_lib.tables import Tables, labelled, stacked

SHOWN_FOR_ANY_GROUP = [
    "form",
    "item",
    "variable",
    "focal",
    "reference",
    "ets_class",
    "favours",
    "purified",
]


def screen_dif(test: Test) -> Tables:
    rules, fewest, frames = DifRules(**test.config.dif.model_dump()), test.config.min_cell, []
    for name, students in test.students.items():
        entries = [
            e for e in test.forms[name].entries.values() if e.item.points and e.role != "unscored"
        ]
        if not students.groups or not any(entry.counts for entry in entries):
            continue
        sample = students.sample()
        points = np.array(
            [(min(e.item.points or [0]), max(e.item.points or [0])) for e in entries], np.int8
        )
        scores = sample.scores(entries)
        if points[:, 0].any():
            scores = Responses(scores.items, np.maximum(scores.categories - points[:, 0], MISSING))
        matching = np.array([entry.counts for entry in entries])
        for variable, group in sample.groups.items():
            if len(group.labels) < 2:
                continue
            table = dif_table(
                scores,
                points[:, 1] - points[:, 0],
                matching,
                group.codes,
                0,
                range(1, len(group.labels)),
                rules,
            )
            table = labelled(
                table,
                form=name,
                item=table["item"],
                variable=variable,
                focal=np.array(group.labels)[table["focal"]],
                reference=group.labels[0],
            )
            frames.append(_without_small_groups(table, students.groups[variable], fewest))
    return {"dif": stacked(frames)}


def _without_small_groups(table: pd.DataFrame, group: Labelled, fewest: int) -> pd.DataFrame:
    """Sizes are hidden for the same groups as in impact, so that neither table undoes the other."""
    labels, codes = group_codes(group)
    unsized = np.array(labels)[hidden_cells(np.bincount(codes), fewest)]
    small = table[["n_reference", "n_focal"]].min(axis=1) < fewest
    table = table.astype({"n_reference": float, "n_focal": float})
    table.loc[small, ["ets_class", "favours"]] = "too few", ""
    table.loc[small, table.columns.difference([*SHOWN_FOR_ANY_GROUP, "n_reference", "n_focal"])] = (
        np.nan
    )
    for side in ("reference", "focal"):
        table.loc[table[side].isin(unsized) | (table[f"n_{side}"] < fewest), f"n_{side}"] = np.nan
    return table
