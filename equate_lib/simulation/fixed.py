"""Students who take a fixed or a multistage form, as a wide response file."""

import numpy as np
import pandas as pd

from equate_lib.arrays import Array
from equate_lib.models.simulation import draw_responses
from equate_lib.simulation.forms import (
    OPTIONS,
    Design,
    TrueForm,
    chosen_options,
    draw_groups,
    key_of,
    shifted,
    trial_scores,
)
from equate_lib.simulation.multistage import off_their_paths


def administer(
    design: Design, form: TrueForm, year: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, Array]:
    """The response file without its ids, and each student's true ability."""
    n, last = design.students, year == design.years - 1
    theta = design.abilities(year, rng)
    columns: dict[str, object] = {**draw_groups(design, rng)}
    scores = draw_responses(form.items, theta, rng).categories
    if form.biased:
        focal = np.flatnonzero(columns["sex"] == np.array("F"))
        harder = shifted(form.items, form.biased, design.dif_size).select(form.biased)
        scores[np.ix_(focal, form.items.layout.rows(form.biased))] = draw_responses(
            harder, theta[focal], rng
        ).categories
    if design.delivery == "multistage":
        scores[off_their_paths(form.items, scores)] = -1
    given = list(zip(form.items.items, scores.T, strict=True))
    if form.field_test:
        columns["version"] = np.arange(n) % len(form.field_test) + 1
    for items, took, of_trial in trial_scores(form, theta, rng):
        trial = np.full((len(items), n), -1, np.int8)
        trial[:, took] = of_trial.T
        given += zip(items.items, trial, strict=True)
    if last and design.quitters:
        answered = np.where(rng.random(n) < design.quitters, rng.integers(1, 6, n), len(given))
        given = [
            (item, np.where(position < answered, column, np.int8(-1)))
            for position, (item, column) in enumerate(given)
        ]
    for item, column in given:
        if design.options and item.model.dichotomous:
            chosen = np.where(column < 0, -1, chosen_options(key_of(item), column, rng))
            columns[item.id] = pd.Categorical.from_codes(chosen, pd.Index(OPTIONS))
        else:
            columns[item.id] = pd.arrays.IntegerArray(np.ascontiguousarray(column), column < 0)
    return pd.DataFrame(columns), theta
