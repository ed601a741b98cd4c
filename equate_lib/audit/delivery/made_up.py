"""Made-up responses to a form, by which a vendor checks its own scoring."""

import re
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.audit.delivery.scorer import DeliveredForm
from equate_lib.config.schema import TestConfig
from equate_lib.design import Form, FormItem
from equate_lib.ingest.test_map.scoring_rules import ItemRules
from equate_lib.ingest.test_map.spelling import OTHER
from equate_lib.models.items import ItemSet
from equate_lib.models.simulation import draw_responses
from equate_lib.readers.table import fold

ROWS = 300
# Abilities run this many standard deviations either way, so that most raw scores occur.
REACH = 3.5
SHARE_CODED = 0.02
ADAPTIVE_LENGTH = 40
# Responses, each with an answer for every part of the item, and the category that it is in.
Answers = list[tuple[tuple[str, ...], int]]


def made_up_responses(delivered: DeliveredForm, config: TestConfig) -> pd.DataFrame:
    """Drawn from the model. The first rows have each version's lowest score, the last its top."""
    form, population, rng = delivered.form, delivered.population, np.random.default_rng(0)
    theta = population.mean + population.sd * np.linspace(-REACH, REACH, ROWS)
    version = np.resize(np.array(form.versions), ROWS)
    ends = min(len(form.versions), ROWS // 4)
    columns: dict[str, Any] = {}
    if config.id_column != "none":
        columns[config.id_column] = [f"MADE-UP-{number:03d}" for number in range(1, ROWS + 1)]
    if form.versions != ("",):
        columns[config.version_column] = [name.upper() for name in version]
    columns |= {rule.column: "" for rule in config.sample.exclude if not rule.scored}
    drawn = draw_responses(delivered.items, theta, rng).categories
    codes = [*config.codes.omitted[:1], *config.codes.not_reached[:1], *config.codes.multiple[:1]]
    given = _given(form, delivered.items, theta, version, rng)
    for id, categories, to in zip(delivered.items.ids, drawn.T.copy(), given, strict=True):
        entry = form.entries[id]
        points = entry.item.points or (0,)
        categories[:ends], categories[-ends:] = np.argmin(points), np.argmax(points)
        rules = delivered.rules.get(fold(id))
        cells = _drawn_answers(answers_to(entry, rules), categories, rng)
        if codes:
            coded = ends + np.flatnonzero(rng.random(ROWS - 2 * ends) < SHARE_CODED)
            cells[coded] = rng.choice(np.array(codes, object), (len(coded), 1))
        cells[~to] = ""
        for header, part in zip(
            rules.parts if rules and rules.parts else [id], cells.T, strict=True
        ):
            # As text, a code such as -9 would get the apostrophe that guards against formulas.
            columns[header] = [int(x) if re.fullmatch(r"-[1-9]\d{0,8}", x) else x for x in part]
    return pd.DataFrame(columns, dtype=object)


def _given(
    form: Form, items: ItemSet, theta: Array, version: np.ndarray, rng: np.random.Generator
) -> Mask:
    """(item, person). An adaptive form gives items near the ability, and a few short tests."""
    if not form.is_adaptive:
        versions = (form.entries[id].versions for id in items.ids)
        return np.array([np.isin(version, list(x or form.versions)) for x in versions])
    distances = np.abs(items.locations()[:, None] - theta) + rng.random((len(items), ROWS))
    lengths = np.where(np.arange(ROWS) % 20 == 10, ADAPTIVE_LENGTH // 2, ADAPTIVE_LENGTH)
    given: Mask = distances.argsort(axis=0).argsort(axis=0) < lengths
    return given


def answers_to(entry: FormItem, rules: ItemRules | None) -> Answers:
    """Each response that the item's key, scores or rules name."""
    pairs = list(zip(entry.answers, entry.category_of, strict=True))
    if rules is None:
        return [((x if x == OTHER else x.upper(),), category) for x, category in pairs]
    category_of = {float(score): category for score, category in pairs}
    return [(rule.answers, category_of[rule.score]) for rule in rules.rules]


def _drawn_answers(answers: Answers, categories: Integers, rng: np.random.Generator) -> np.ndarray:
    """(person, part). A category that no rule gives takes the nearest that one does."""
    distances = np.abs(np.array([category for _, category in answers]) - categories[:, None])
    chosen = (distances + rng.random(distances.shape) / 2).argmin(axis=1)
    return np.array([answers[number][0] for number in chosen], object)
