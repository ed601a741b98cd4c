"""A reporting category as a short form of its own, scored as the whole test is."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers
from equate_lib.config.schema import TestConfig
from equate_lib.design import Form, Students, by_content, recode, score_table
from equate_lib.errors import EstimationError
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.scoring.booklets import Booklet, booklets
from equate_lib.scoring.standards import Standards, proficient_level, stated_standards

LEVELS = ["below", "near", "above"]


@dataclass(frozen=True)
class Category:
    name: str
    ids: tuple[str, ...]  # its scored items, in any version
    booklets: list[Booklet]

    def form(self, whole: Form) -> Form:
        return _part_of(whole, self.ids)

    def students(self, whole: Form, students: Students) -> Students:
        """With their raw scores on this category."""
        raw = np.zeros(len(students))
        for entry in self.form(whole).entries.values():
            persons, answers = students.given(entry.item.id)
            raw[persons] += entry.weight * recode(answers, score_table(entry))
        return replace(students, raw=raw.round(6))


def category_items(form: Form, config: TestConfig) -> dict[str, list[str]]:
    """By name, those with enough scored items. A form with only one category has none."""
    items = by_content(entry for entry in form.entries.values() if entry.counts)
    if len(items) < 2 or form.is_pool or not config.subscores.report:
        return {}
    return {name: ids for name, ids in items.items() if len(ids) >= config.subscores.min_items}


def categories(form: Form, linked: LinkedForm, config: TestConfig) -> list[Category]:
    """Without one whose score does not rise with ability, which a miskeyed item can cause."""
    found = []
    for name, ids in category_items(form, config).items():
        with suppress(EstimationError):
            tables = booklets(_part_of(form, tuple(ids)), linked, subscore_standards(config))
            found.append(Category(name, tuple(ids), tables))
    return found


def subscore_standards(config: TestConfig) -> Standards:
    """The test's scale and rules, without its levels."""
    return replace(stated_standards(config), cuts={}, onto_cut=None)


def level_numbers(theta: Array, csem: Array, config: TestConfig) -> Integers:
    """Into LEVELS; -1 without a cut or a score. `csem` is on theta.

    A subscore is below the proficient cut if its band, rounded, lies under it, and above if the
    whole band reaches it. LOSS is always below and HOSS above.
    """
    standards = stated_standards(config)
    if not standards.cuts:
        return np.full(len(theta), -1)
    cut, scale = standards.cuts[proficient_level(config)], standards.scale
    score = standards.scores(theta)
    margin = config.subscores.band * standards.reported_csem(theta, csem)
    low, high = score - margin, score + margin
    if not scale:
        return np.select([np.isnan(theta), high < cut, low >= cut], [-1, 0, 2], 1)
    below = (scale.rounded(high) < cut) | (score == scale.loss)
    above = (scale.rounded(low) >= cut) | (score == scale.hoss)
    return np.select([np.isnan(theta), below, above], [-1, 0, 2], 1)


def reported(theta: Array, csem: Array, config: TestConfig) -> dict[str, object]:
    """The columns that a table's row and a student's record share."""
    levels = pd.Categorical.from_codes(level_numbers(theta, csem, config), pd.Index(LEVELS))
    return subscore_standards(config).report(theta, csem) | {"level": levels}


def _part_of(form: Form, ids: tuple[str, ...]) -> Form:
    return replace(form, entries={id: form.entries[id] for id in ids})
