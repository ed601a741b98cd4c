"""subscores.csv: a row for each student and category, from a run or from a delivery."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from equate_lib.arrays import Array
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.scoring.adaptive_scores import adaptive_scores, shortfalls
from equate_lib.scoring.booklets import Roster
from equate_lib.scoring.records import official_theta
from equate_lib.scoring.subscores.categories import Category, reported, subscore_standards


@dataclass(frozen=True)
class Augmentation:
    """A linear estimate of each true subscore from the raw subscores and the total."""

    intercepts: Array  # (category,)
    weights: Array  # (category, score)


def subscore_records(
    test: Test,
    form: Form,
    linked: LinkedForm,
    categories: Sequence[Category],
    augmentation: Augmentation | None,
) -> dict[str, pd.DataFrame]:
    """By category, a row for each student. One without a total score has no subscore either."""
    config, students = test.config, test.students[form.name]
    standards, records = subscore_standards(config), {}
    has_score = ~Roster.of(form, students, config.scoring.min_items).unplaced
    if form.is_adaptive:
        has_score &= shortfalls(test, form) == 0
    for category in categories:
        part, of_part = category.form(form), category.students(form, students)
        if form.is_adaptive:
            found = adaptive_scores(test, form, linked, standards, category.ids).official
            theta, csem = np.where(
                of_part.lengths(part) < config.subscores.min_items, np.nan, found
            )
        else:
            roster = Roster.of(part, of_part, config.scoring.min_items)
            theta, csem = official_theta(test, part, linked, roster, category.booklets, standards)
        theta[~has_score] = csem[~has_score] = np.nan
        raw = np.where(np.isnan(theta), np.nan, of_part.raw)
        records[category.name] = pd.DataFrame({"raw": raw, **reported(theta, csem, config)})
    if config.subscores.augmented:
        estimates = _augmented(test, form, list(records.values()), augmentation)
        records = {
            x: rows.assign(augmented=estimates[n]) for n, (x, rows) in enumerate(records.items())
        }
    return records


def _augmented(
    test: Test, form: Form, records: Sequence[pd.DataFrame], augmentation: Augmentation | None
) -> Array:
    """(category, person). The weights hold only for those given the whole first version."""
    students = test.students[form.name]
    result = np.full((len(records), len(students)), np.nan)
    if augmentation:
        persons = Roster.of(form, students, test.config.scoring.min_items).complete[0]
        scores = np.array([*(rows["raw"] for rows in records), students.raw])[:, persons]
        terms = augmentation.weights[..., None] * scores
        result[:, persons] = augmentation.intercepts[:, None] + terms.sum(axis=1)
    return result
