"""Every form's subscore tables, their quality, the students' subscores and results by group."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.equating import Test
from equate_lib.linking.linked_forms import Links, Screening
from equate_lib.results.suppression import Cohort, shown_counts
from equate_lib.scoring.form_tables import gets_a_table, official_forms
from equate_lib.scoring.impact import pooled_forms, rows_of
from equate_lib.scoring.subscores.categories import LEVELS, Category, categories, reported
from equate_lib.scoring.subscores.quality import (
    augmentation,
    quality_tables,
    subscore_moments,
    tailored_quality,
)
from equate_lib.scoring.subscores.records import Augmentation, subscore_records
from equate_lib.tables import Tables, gathered, labelled, stacked

# By form and category, a row for each student.
Records = dict[str, dict[str, pd.DataFrame]]


@dataclass(frozen=True)
class FormSubscores:
    """All that it takes to give one more student subscores."""

    categories: list[Category]
    augmentation: Augmentation | None = None


def score_categories(
    test: Test, screening: Screening, links: Links
) -> tuple[Tables, Records, dict[str, FormSubscores]]:
    parts, records, rules = [], {}, {}
    for name, linked in official_forms(test, screening, links).items():
        form = test.forms[name]
        if not (gets_a_table(test, name) and (found := categories(form, linked, test.config))):
            continue
        tables, weights = {"subscore_table": stacked(_table(x, test) for x in found)}, None
        if name in test.students:
            if form.is_tailored:
                tables["subscore_quality"] = tailored_quality(test, form, linked, found)
            elif moments := subscore_moments(test, form, found):
                tables |= quality_tables(moments, found)
                if predictors := test.config.subscores.augmented:
                    weights = augmentation(moments, predictors)
            records[name] = subscore_records(test, form, linked, found, weights)
        rules[name] = FormSubscores(found, weights)
        parts.append({key: labelled(frame, form=name) for key, frame in tables.items()})
    return gathered(parts) | {"subscore_impact": _impact(test, records)}, records, rules


def _table(category: Category, test: Test) -> pd.DataFrame:
    frames = []
    for booklet in category.booklets:
        table = booklet.table
        columns = reported(table["theta"].to_numpy(), table["theta_csem"].to_numpy(), test.config)
        rows = pd.DataFrame({"category": category.name, "raw": table["raw"], **columns})
        frames += [rows.assign(version=version.upper()) for version in booklet.versions]
    return stacked(frames)


def _impact(test: Test, records: Records) -> pd.DataFrame:
    if not (test.config.cuts or test.config.theta_cuts):
        return pd.DataFrame()
    frames = []
    for category in dict.fromkeys(name for by_category in records.values() for name in by_category):
        levels = {
            name: by_category[category]["level"].cat.codes.to_numpy()
            for name, by_category in records.items()
            if category in by_category
        }
        cohorts = {x: Cohort(test.students[x].groups, own >= 0, own) for x, own in levels.items()}
        pooled = pooled_forms(test.config, {name: test.years[name] for name in cohorts})
        for name, shown in shown_counts(cohorts, len(LEVELS), test.config.min_cell, pooled).items():
            frames.append(labelled(rows_of(shown, LEVELS), form=name, category=category))
    return stacked(frames)
