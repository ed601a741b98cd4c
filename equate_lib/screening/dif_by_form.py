"""DIF for every group column and focal group, on every form with responses."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.design import FormItem, Students
from equate_lib.equating import Test
from equate_lib.results.answers import shareable_sample
from equate_lib.results.suppression import shown_sample_sizes
from equate_lib.screening.dif import DifRules, dif_on_ability, dif_table
from equate_lib.tables import Tables, labelled, stacked

# Of a stratum of ability, in the students' SDs. The outer ones lie this many SDs from their mean.
STRATUM, OUTERMOST = 0.2, 3.5


def screen_dif(
    test: Test, scored: Mapping[str, Mask], abilities: Mapping[str, Array] = {}
) -> Tables:
    """By form: who gets a score, and on a tailored form the abilities of the calibration sample."""
    fewest, frames = test.config.min_cell, []
    rules = DifRules(**test.config.dif.model_dump(), fewest=fewest)
    for name, students in test.students.items():
        form = test.forms[name]
        entries = [e for e in form.entries.values() if e.item.points and e.role != "unscored"]
        too_few = students.in_sample.sum() < fewest or (form.is_tailored and name not in abilities)
        if too_few or not students.groups or not any(entry.counts for entry in entries):
            continue
        sample = shareable_sample(test, name)
        if form.is_adaptive:
            exposures = sample.exposures()
            entries = [entry for entry in entries if exposures[entry.item.id]]
        if entries and len(table := _compare_groups(sample, entries, rules, abilities.get(name))):
            sizes = shown_sample_sizes(students.groups, scored[name], students.in_sample, fewest)
            table = _without_small_counts(table, sizes, _telling_items(sample, fewest))
            frames.append(labelled(table, form=name))
    return {"dif": stacked(frames)}


def _compare_groups(
    sample: Students, entries: list[FormItem], rules: DifRules, ability: Array | None
) -> pd.DataFrame:
    scores = sample.scores([_from_zero(entry) for entry in entries])
    maxima = np.array([np.ptp(entry.item.points or [0]) for entry in entries], np.int8)
    matching, frames = np.array([entry.counts for entry in entries]), []
    for variable, group in sample.groups.items():
        if not (focals := range(1, len(group.labels))):
            continue
        if ability is None:
            table = dif_table(scores.dense(), maxima, matching, group.codes, 0, focals, rules)
        else:
            strata = _strata(ability)
            table = dif_on_ability(scores.sparse(), maxima, strata, group.codes, focals, rules)
        names = {"focal": np.array(group.labels)[table["focal"]], "reference": group.labels[0]}
        frames.append(labelled(table, item=table["item"], variable=variable, **names))
    return stacked(frames)


def _from_zero(entry: FormItem) -> FormItem:
    points = entry.item.points or (0.0,)
    return replace(entry, item=replace(entry.item, points=tuple(x - min(points) for x in points)))


def _strata(ability: Array) -> Integers:
    z = (ability - ability.mean()) / (ability.std() or 1)
    strata: Integers = ((z.clip(-OUTERMOST, OUTERMOST) + OUTERMOST) // STRATUM).astype(np.intp)
    return strata


def _telling_items(sample: Students, fewest: int) -> set[str]:
    """Those that only some students saw, where only a few of some group did, or a few did not."""
    codes = [group.codes + 1 for group in sample.groups.values()]
    sizes, telling = [np.bincount(x) for x in codes], set()
    for id, exposure in sample.exposures().items():
        if exposure == len(sample):
            continue
        seen = sample.given(id)[0]
        saw = [np.bincount(x[seen], minlength=len(n)) for x, n in zip(codes, sizes, strict=True)]
        counts = np.concatenate([*saw, np.concatenate(sizes) - np.concatenate(saw)])
        if not len(seen) or ((counts > 0) & (counts < fewest)).any():
            telling.add(id)
    return telling


def _without_small_counts(table: pd.DataFrame, sizes: pd.Series, telling: set[str]) -> pd.DataFrame:
    """A group is counted only where make_up.csv gives its share of the sample."""
    for side in ("reference", "focal"):
        size = sizes.reindex(pd.MultiIndex.from_frame(table[["variable", side]])).to_numpy()
        hidden = np.isnan(size) | table["item"].isin(telling)
        table = table.assign(**{f"n_{side}": table[f"n_{side}"].mask(hidden)})
    return table
