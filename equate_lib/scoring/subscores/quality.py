"""Whether a form's subscores are reliable, distinct, and worth reporting."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from equate_lib.calibration.e_step import e_step
from equate_lib.calibration.left_out import grid_for
from equate_lib.calibration.sample import Sample
from equate_lib.calibration.separate import FEWEST_STUDENTS
from equate_lib.classical.subscores import SubscoreMoments
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.scoring.abilities import taken_reliability
from equate_lib.scoring.booklets import Roster
from equate_lib.scoring.csem import PERSONS_AT_ONCE
from equate_lib.scoring.subscores.categories import Category
from equate_lib.scoring.subscores.records import Augmentation
from equate_lib.tables import Tables


def subscore_moments(
    test: Test, form: Form, categories: Sequence[Category]
) -> SubscoreMoments | None:
    """Among the students who were given the whole first version; None if they are few."""
    students, ids = test.students[form.name], form.first_booklet()
    persons = Roster.of(form, students, test.config.scoring.min_items).complete[0]
    if len(persons) < max(FEWEST_STUDENTS, test.config.min_cell):
        return None
    entries = [form.entries[id] for id in ids]
    scores, weights = (
        students.scores(entries).dense().categories,
        np.array([e.weight for e in entries]),
    )
    sums, products = np.zeros(len(ids)), np.zeros((len(ids), len(ids)))
    for start in range(0, len(persons), PERSONS_AT_ONCE):
        # Whole numbers this small add up exactly in single precision.
        part = scores[persons[start : start + PERSONS_AT_ONCE]].astype(np.float32)
        sums, products = sums + part.sum(axis=0), products + part.T @ part
    covariances = (products - np.outer(sums, sums) / len(persons)) / (len(persons) - 1)
    members = np.array([np.isin(ids, category.ids) for category in categories])
    means = weights * sums / len(persons)
    return SubscoreMoments.of(means, covariances * np.outer(weights, weights), members)


def tailored_quality(
    test: Test, form: Form, linked: LinkedForm, categories: Sequence[Category]
) -> pd.DataFrame:
    """Marginal reliability, from the information of the items that students were given.

    Haberman's test needs raw scores on the same items, so it is not made.
    """
    if test.students[form.name].in_sample.sum() < max(FEWEST_STUDENTS, test.config.min_cell):
        return pd.DataFrame()
    entries = [entry for entry in form.entries.values() if entry.counts]
    items = linked.estimates.items.select([entry.item.id for entry in entries])
    sample = Sample.of(test.sample(form.name, entries), items.layout, test.threads)
    e = e_step(sample, items, grid_for(sample, items, linked.population), np.float32)
    rows = []
    for category in categories:
        own = items.layout.rows(category.ids)
        reliability = taken_reliability(items.select(category.ids), linked.population, e, own)
        per_student = e.counts[own].sum() / len(sample)
        rows.append(
            {"category": category.name, "items": round(per_student, 1), "reliability": reliability}
        )
    return pd.DataFrame(rows)


def augmentation(moments: SubscoreMoments, predictors: str) -> Augmentation:
    weights = moments.weights(predictors)
    return Augmentation(moments.means[:-1] - weights @ moments.means, weights)


def quality_tables(moments: SubscoreMoments, categories: Sequence[Category]) -> Tables:
    names = [category.name for category in categories]
    own, by_total = moments.prmse("subscore"), moments.prmse("total")
    quality = {
        "category": names,
        "items": [len(category.booklets[0].items) for category in categories],
        "mean": moments.means[:-1],
        "sd": np.sqrt(np.diag(moments.observed)[:-1].clip(0)),
        "reliability": moments.reliability,
        "prmse_subscore": own,
        "prmse_total": by_total,
        "prmse_haberman": moments.prmse("haberman"),
        "prmse_wainer": moments.prmse("wainer"),
        "adds_value": own > by_total,
    }
    observed, true = moments.correlations()
    pairs = [
        (names[j], names[k], observed[j, k], true[j, k])
        for j, k in combinations(range(len(names)), 2)
    ]
    columns = ["category", "other", "correlation", "disattenuated"]
    return {
        "subscore_quality": pd.DataFrame(quality),
        "subscore_correlations": pd.DataFrame(pairs, columns=columns),
    }
