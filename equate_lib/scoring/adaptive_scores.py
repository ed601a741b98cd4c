"""Pattern scores on an adaptive form, with its rules for limits, errors and incomplete tests."""

from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array, Integers
from equate_lib.calibration.sample import Sample
from equate_lib.config.tailored import Fill
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.errors import InputError
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.models.catalogue import MODELS
from equate_lib.models.items import Item, ItemSet
from equate_lib.responses import SparseResponses
from equate_lib.scoring.abilities import abilities
from equate_lib.scoring.booklets import prior_of
from equate_lib.scoring.pattern_scores import theta_limits, with_extremes
from equate_lib.scoring.standards import Standards
from equate_lib.sparse import SparseColumns

# Without stated limits, they lie this many SDs of a suited group from the pool's middle.
REACH = 6
# The default cap on an error, in the same SDs.
LARGEST_ERROR = 2.5


@dataclass(frozen=True)
class AdaptiveScores:
    """(2, person): theta and its error."""

    official: Array
    estimates: Array  # before any limit or cap; NaN where the likelihood has no peak


def pool_items(form: Form, linked: LinkedForm) -> ItemSet:
    return linked.estimates.items.select([id for id, x in form.entries.items() if x.counts])


def pool_limits(pool: ItemSet, standards: Standards) -> tuple[float, float]:
    suited = pool.suited_population()
    return theta_limits(
        standards, round(suited.mean) + round(REACH * suited.sd, 1) * np.array([-1, 1])
    )


def adaptive_scores(
    test: Test, form: Form, linked: LinkedForm, standards: Standards, ids: tuple[str, ...] = ()
) -> AdaptiveScores:
    """From all the scored items or, for a subscore, from `ids` without any filling."""
    pool, rules, students = pool_items(form, linked), standards.rules, test.students[form.name]
    items, limits = pool.select(ids) if ids else pool, pool_limits(pool, standards)
    responses = students.categories([form.entries[id] for id in items.ids]).sparse()
    lacking = np.zeros(len(students), int) if ids else shortfalls(test, form)
    if rules.fill and lacking.any():
        filler = _filler(pool, rules.fill, test.config.D, form.name)
        responses, items = _filled(responses, items, filler, lacking)
    prior = prior_of(linked, rules)
    estimates = abilities(
        Sample.of(responses, items.layout, test.threads), items, prior, rules.ability
    )
    theta, errors = with_extremes(estimates, responses, items, prior, standards, limits)

    within = theta.clip(*limits)
    if rules.ability != "eap" and len(short := np.flatnonzero(lacking)):
        # The error is that of the items that were given.
        of_filler = lacking[short] * filler.information(within[short])[0]
        errors[short] = 1 / np.sqrt((errors[short] ** -2 - of_filler).clip(1e-12))
    # An estimate beyond a limit stands only where LOSS or HOSS holds its score.
    is_held = standards.scores(theta) == standards.scores(within)
    cap = rules.max_error or LARGEST_ERROR * pool.suited_population().sd
    official = np.stack([np.where(is_held, theta, within), np.minimum(errors, cap)])
    return AdaptiveScores(official, estimates)


def shortfalls(test: Test, form: Form) -> Integers:
    """(person,): how many wrong answers fill each test up."""
    students, fill = test.students[form.name], test.config.scoring.fill
    if not fill:
        return np.zeros(len(students), int)
    # A student who took an item that was later withdrawn has not stopped early.
    operational = (id for id, entry in form.entries.items() if entry.role != "field_test")
    return (fill.to - students.presented(operational)).clip(0)


def _filler(pool: ItemSet, fill: Fill, D: float, form: str) -> ItemSet:
    """One right-or-wrong item without guessing."""
    binary = pool.select([item.id for item in pool.items if item.categories == 2])
    if not len(binary) and (fill.a is None or fill.b is None):
        raise InputError(
            f"Form {form} has no 0/1 item to take an average of. Give scoring.fill its a and b."
        )
    a = binary.steepness().mean() / D if fill.a is None else fill.a
    b = binary.locations().mean() if fill.b is None else fill.b
    model = MODELS["2pl"]
    return ItemSet.of([(Item.scored("", model, 2), model.from_table(np.array([[a, b]]), D)[0])])


def _filled(
    responses: SparseResponses, items: ItemSet, filler: ItemSet, lacking: Integers
) -> tuple[SparseResponses, ItemSet]:
    # No item's id starts with a space.
    copies = [filler.renamed({"": f" {number}"}) for number in range(lacking.max())]
    items = ItemSet.of(x[id] for x in (items, *copies) for id in x.ids)
    short = [np.flatnonzero(lacking > number) for number in range(len(copies))]
    columns = [
        *responses.columns,
        *((persons, np.zeros(len(persons), np.int8)) for persons in short),
    ]
    return SparseResponses(items.ids, SparseColumns.of(columns, len(responses))), items
