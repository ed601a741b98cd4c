"""What each item is: its model, its scores or options, and its part in the form."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from equate_lib.config.schema import TestConfig
from equate_lib.config.settings import Intervention
from equate_lib.design import Code, FormItem
from equate_lib.errors import InputError, listing, placed
from equate_lib.ingest.responses.record_checks import FEWEST_FOR_A_RIGHT_ANSWER, FEWEST_TO_JUDGE
from equate_lib.ingest.responses.response_file import Cells
from equate_lib.ingest.test_map.evidence import Evidence
from equate_lib.ingest.test_map.map_file import ItemDescription, is_weight
from equate_lib.ingest.test_map.ruled_items import ruled_item
from equate_lib.ingest.test_map.spelling import OTHER, answer_of
from equate_lib.models.base import MAX_CATEGORIES, Model
from equate_lib.models.catalogue import MODELS, default_model
from equate_lib.models.items import Item
from equate_lib.readers.table import fold

SEVERAL_LETTERS = re.compile(r"[a-h]([,;/ ]?[a-h])+")
# As a share of the single marks on an item that asks for one.
MOST_DOUBLE_MARKS = 0.05


def define_item(evidence: Evidence, form: str, key: str) -> FormItem:
    """The item with this folded id, as it stands on the form after any interventions."""
    described = evidence.described[form][key]
    fields, stated_model = described.fields, _stated_model(evidence, form, key)
    model = stated_model or MODELS[evidence.config.model]
    if key in evidence.rules[form]:
        form_item = ruled_item(evidence, form, key, stated_model)
    elif evidence.holds_options(form, key) or not (model.ordered or fields.get("key")):
        form_item = _with_options(evidence, form, key, model)
    else:
        form_item = _with_scores(evidence, form, key, stated_model)
    form_item = replace(
        form_item,
        position=min(described.positions.values(), default=None),
        versions=frozenset(described.versions) if described.versions else None,
        modules=frozenset(described.modules) if described.versions else frozenset(),
        weight=_weight(described, form_item.weight),
        **{x: fields[x] for x in ("role", "content", "passage", "key") if x in fields},
    )
    for intervention in _interventions(evidence.config, form, key):
        form_item = _intervene(intervention, form_item, form)
    _require_possible(form_item.item, described)
    return form_item


def _weight(described: ItemDescription, step: float) -> float:
    """`step` is what one category adds under the item's rules. A bank's weight includes it."""
    if "weight" not in described.fields:
        return float(described.fields.get("banked_weight", step))
    weight = round(described.fields["weight"] * step, 6)
    if not is_weight(weight):
        fault = f"under its weight, each step of its scores is worth {weight:g}. Change the weight."
        raise InputError(described.problem(fault))
    return float(weight)


def _stated_model(evidence: Evidence, form: str, key: str) -> Model | None:
    """From the form's own parameters, else the map, else the parameters that it links to."""
    tabled = evidence.tabled_item(form, key)
    mapped: Model | None = evidence.described[form][key].fields.get("model")
    if tabled and (mapped is None or key in evidence.tabled.get(form, {})):
        return tabled.item.model
    return mapped


def _require_possible(item: Item, described: ItemDescription) -> None:
    if item.categories > MAX_CATEGORIES:
        raise InputError(
            described.problem(
                f"{item.categories} categories, above the limit of {MAX_CATEGORIES}. "
                "Collapse some under interventions."
            )
        )
    if item.model.dichotomous and item.categories > 2:
        raise InputError(
            described.problem(
                f"the model {item.model.name} is for 0/1 items, but the item has "
                f"{item.categories} scores. Give it pcm, gpcm or grm, or correct its maximum."
            )
        )


def _with_scores(evidence: Evidence, form: str, key: str, model: Model | None) -> FormItem:
    described, config = evidence.described[form][key], evidence.config
    low, high = _score_range(evidence, form, key, model)
    answers = tuple(map(str, range(low, high + 1)))
    if clash := [answer for answer in answers if answer in evidence.codes]:
        raise InputError(
            described.problem(
                f"{listing(clash)} is both one of its scores and a code in the "
                "config. Use a code that no item can earn."
            )
        )
    model = model or default_model(len(answers), config.model, config.polytomous_model)
    # With no ordinary item beside them, nominal items' numbers are options and not scores.
    if not model.ordered and not evidence.keys(form, key) and not evidence.has_binary_items:
        return _with_options(evidence, form, key, model)
    item = Item(described.item, model, len(answers), tuple(map(float, answers)))
    return FormItem(item, answers, tuple(range(len(answers))))


def _score_range(evidence: Evidence, form: str, key: str, model: Model | None) -> tuple[int, int]:
    """The lowest and highest score. What the map says for any form holds, this form's first."""
    stated: dict[str, Any] = {}
    # A bank keeps the scores that its parameters describe, even if the item has others by now.
    is_banked = key in evidence.tabled.get(form, {}) and form not in evidence.response_files
    others = () if is_banked else evidence.described.values()
    for items in (*others, evidence.described[form]):
        if key in items:
            stated.update(items[key].fields)
    if stated.get("max_score", 0) % 1:
        fault = "its max_score is not a whole number. Give its scores under scoring_rules."
        raise InputError(evidence.described[form][key].problem(fault))
    if "max_score" in stated:
        return stated.get("min_score", 0), stated["max_score"]
    tabled = evidence.tabled_item(form, key)
    low = stated.get("min_score", tabled.lowest if tabled else 0)
    collapses = [x.scores for x in _interventions(evidence.config, form, key) if x.scores]
    if collapses:
        return low, low + len(collapses[0]) - 1
    if evidence.keys(form, key) or (model and model.dichotomous):
        return low, low + 1
    if tabled:
        return low, low + tabled.item.categories - 1
    return low, evidence.highest_earned(key, low)


def _with_options(evidence: Evidence, form: str, key: str, model: Model) -> FormItem:
    described, keys = evidence.described[form][key], evidence.keys(form, key)
    if any(evidence.codes.get(x, Code.CONDITION) != Code.CONDITION for x in keys):
        raise InputError(
            described.problem(
                f"its key {described.fields['key']} is also a code in the "
                "config. Correct one of them."
            )
        )
    if keys and model.ordered and described.fields.get("max_score", 1) != 1:
        raise InputError(
            described.problem(
                f"an item with a key is right or wrong, but its max_score is "
                f"{described.fields['max_score']}. Clear the key, or set max_score to 1 and use "
                "weight. Partial credit needs scoring_rules."
            )
        )
    options = tuple(_options(evidence, form, key, model))
    is_right = tuple(int(option in keys) for option in options)
    if model.ordered:
        return FormItem(Item.scored(described.item, model, 2), options, is_right, has_options=True)
    item = Item(described.item, model, len(options), tuple(map(float, is_right)) if keys else None)
    return FormItem(item, options, tuple(range(len(options))), has_options=True)


def _options(evidence: Evidence, form: str, key: str, model: Model) -> list[str]:
    described, keys = evidence.described[form][key], evidence.keys(form, key)
    unscored_forms = evidence.response_files.keys() - evidence.already_scored
    given = {answer for name in unscored_forms for answer in evidence.given(name, key)}
    if evidence.is_free(form, key):
        columns = [cells for name in unscored_forms if (cells := evidence.cells(name, key))]
        if given and not evidence.config.as_format_2:
            _require_a_likely_key(described, keys, given, columns)
        return [*keys, OTHER]
    alphabet = evidence.alphabet(keys or sorted(given), given)
    if stray_keys := [x for x in keys if x not in alphabet]:
        raise InputError(
            described.problem(
                f"its key {listing(stray_keys).upper()} is not among the options "
                f"{listing(alphabet).upper()}. Correct it, or list the options under options in "
                "the config."
            )
        )
    tabled = evidence.tabled_item(form, key)
    if tabled and not tabled.item.model.ordered and not model.ordered:
        count = tabled.item.categories
    elif not keys and "max_score" in described.fields:
        count = int(described.fields["max_score"]) + 1
    else:
        count = max([2, *(alphabet.index(x) + 1 for x in (*given, *keys) if x in alphabet)])
    unnamed = [f"({number + 1})" for number in range(len(alphabet), count)]
    return [*alphabet[:count], *unnamed]


def _require_a_likely_key(
    described: ItemDescription, keys: list[str], given: set[str], columns: list[Cells]
) -> None:
    """A,C is one answer, which nobody gives if A and C were meant, or only by marking both."""
    counts = [(answer_of(label), n) for cells in columns for label, n in cells.counts.items()]
    students = sum(n for _, n in counts)
    singles = sum(n for answer, n in counts if answer in given and len(answer) == 1)
    several = sum(n for answer, n in counts if answer in given and len(answer) > 1)
    are_options = not several or (
        SEVERAL_LETTERS.fullmatch(keys[0]) and several < MOST_DOUBLE_MARKS * singles
    )
    if not given & set(keys) and students >= (
        FEWEST_TO_JUDGE if are_options else FEWEST_FOR_A_RIGHT_ANSWER
    ):
        fault = "nobody gave its key"
    elif are_options and several and students >= FEWEST_TO_JUDGE:
        fault = "its key is several selections, but nearly every student made one"
    else:
        return
    remedy = (
        "If several options are right, part them with a bar, as in A|B, or state the map's "
        "key_separators. If the key is meant, score it under scoring_rules. If the item has no "
        "key, clear it."
    )
    place = f"{described.place}, key {described.fields['key']}"
    raise InputError(placed(place, f"{fault}. {remedy}", described.item))


def _interventions(config: TestConfig, form: str, key: str) -> list[Intervention]:
    return [x for x in config.interventions if fold(x.item) == key and x.form in (None, form)]


def _intervene(intervention: Intervention, form_item: FormItem, form: str) -> FormItem:
    item, scores = form_item.item, intervention.scores
    if intervention.action == "do_not_score":
        return replace(form_item, role="unscored")
    if intervention.action == "fix_c" and "c" not in item.model.columns(item.categories):
        raise InputError(
            f"interventions: item {intervention.item} is {item.model.name} on form {form}, and "
            "has no c to fix. Make it 3pl or remove the intervention."
        )
    if not scores:
        return form_item
    if form_item.has_options or len(scores) != len(form_item.answers):
        raise InputError(
            f"interventions: item {intervention.item} has the responses "
            f"{listing(form_item.answers)}, which {scores} cannot collapse. "
            "Give one new score for each score."
        )
    points = tuple(map(float, np.unique(scores)))
    return replace(
        form_item,
        item=replace(item, categories=len(points), points=points),
        category_of=tuple(score - scores[0] for score in scores),
    )
