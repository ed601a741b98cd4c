"""Students who take an adaptive test, as a long response file."""

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers
from equate_lib.models.items import ItemSet
from equate_lib.simulation.forms import (
    CONTENT,
    OPTIONS,
    Design,
    TrueForm,
    chosen_options,
    draw_groups,
    key_of,
    shifted,
    trial_scores,
)

# Each item is the most informative of this many, drawn at random, so that the whole pool is used.
OFFERED = 5
NODES = np.linspace(-4, 4, 25)
# Responses are drawn from the curves at the nearest of these, and true abilities are put on them.
FINE = np.linspace(-10, 10, 2001)
STUDENTS_AT_ONCE = 10_000


def administer(
    design: Design, bank: ItemSet, form: TrueForm, year: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, Array]:
    """A row for each response, whose `id` counts from 0; and each student's true ability."""
    n = design.students
    place = np.interp(design.abilities(year, rng), FINE, np.arange(len(FINE))).round().astype(int)
    theta, groups = FINE[place], draw_groups(design, rng)
    # (focal or not, item, node, category): the chance of that score or a lower one.
    sides = form.items, shifted(form.items, form.biased, design.dif_size)
    at_most = np.stack([x.probabilities(FINE).cumsum(axis=2).astype(np.float32) for x in sides])
    is_focal = (groups["sex"] == "F").astype(int) if groups else np.zeros(n, int)
    given, scores = np.full((2, n, design.items + design.field_test), -1, np.int16)
    for start in range(0, n, STUDENTS_AT_ONCE):
        some, operational = slice(start, start + STUDENTS_AT_ONCE), slice(design.items)
        given[some, operational], scores[some, operational] = _take_tests(
            design, bank, at_most, is_focal[some], place[some], rng
        )
    items = list(bank.items)
    for trial, took, of_trial in trial_scores(form, theta, rng):
        given[took, design.items :] = len(items) + np.arange(len(trial))
        scores[took, design.items :] = of_trial
        items += trial.items
    if year == design.years - 1 and design.quitters:
        lengths = np.where(rng.random(n) < design.quitters, rng.integers(1, 6, n), given.shape[1])
        given[np.arange(given.shape[1]) >= lengths[:, None]] = -1

    persons, rows, responses = np.nonzero(given >= 0)[0], given[given >= 0], scores[given >= 0]
    if design.options:
        keys = np.array([key_of(item) for item in items])[rows]
        is_keyed = np.array([item.model.dichotomous for item in items])[rows]
        chosen = design.categories + chosen_options(keys, responses, rng)
        responses = np.where(is_keyed, chosen, responses)
    labels = pd.Index([*map(str, range(design.categories)), *OPTIONS])
    columns = {
        "id": persons,
        **{name: pd.Categorical(values).take(persons) for name, values in groups.items()},
        "item": pd.Categorical.from_codes(rows, pd.Index([item.id for item in items])),
        "response": pd.Categorical.from_codes(responses, labels),
    }
    return pd.DataFrame(columns), theta


def content_of(row: int) -> str:
    """The pool's items are dealt out to the content areas in turn."""
    return CONTENT[row % len(CONTENT)]


def _take_tests(
    design: Design,
    bank: ItemSet,
    at_most: Array,
    is_focal: Integers,
    place: Integers,
    rng: np.random.Generator,
) -> tuple[Integers, Integers]:
    """(person, position): the rows of the items given, and the scores. The areas take turns."""
    n, persons = len(place), np.arange(len(place))
    curves, information = bank.probabilities(NODES).swapaxes(1, 2), bank.information(NODES)
    posterior = np.tile(np.exp(-(NODES**2) / 2), (n, 1))
    given, scores = np.empty((2, n, design.items), int)
    used = np.zeros((n, len(bank)), bool)
    for position in range(design.items):
        posterior /= posterior.sum(axis=1, keepdims=True)
        node = (posterior @ np.arange(len(NODES))).round().astype(int)
        area = np.arange(position % len(CONTENT), len(bank), len(CONTENT))
        rows, waiting = given[:, position], persons
        while len(waiting):
            offered = rng.choice(area, (len(waiting), OFFERED))
            worth = information[offered, node[waiting, None]]
            worth[used[waiting[:, None], offered]] = -1
            rows[waiting] = offered[np.arange(len(waiting)), worth.argmax(axis=1)]
            waiting = waiting[worth.max(axis=1) < 0]
        used[persons, rows] = True
        chances = at_most[is_focal, rows, place]
        scores[:, position] = (rng.random((n, 1)) * chances[:, -1:] > chances).sum(axis=1)
        posterior *= curves[rows, scores[:, position]]
    return given, scores
