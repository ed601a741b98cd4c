"""What each item is: its model, its scores or options, and its part in the form."""

import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from equate_lib.config.schema import TestConfig
from equate_lib.design import Code, FormItem
from equate_lib.errors import InputError, listing
from equate_lib.ingest.responses.response_file import ResponseFile
from equate_lib.ingest.test_map.map_file import Described, code_of, several
from equate_lib.models.base import MAX_CATEGORIES, Model
from equate_lib.models.catalogue import MODELS, default_model
from equate_lib.models.items import Item
from equate_lib.readers.table import fold

# Stands for every wrong response to an item whose key is a word or a number rather than an option.
OTHER = "(other)"
# Without a stated maximum, a column that reaches higher is not taken for a score.
HIGHEST_UNSTATED = 10
# A 2 this many times rarer than a 1 is more likely a slip than the top of a two-point item.
RAREST_TWO = 200


@dataclass(frozen=True)
class Tabled:
    """An item as a parameter file has it."""

    item: Item
    lowest: int
    file: str


@dataclass(frozen=True)
class Evidence:
    """All that a test's files say about its items. Items are keyed by their folded ids."""

    config: TestConfig
    sheets: Mapping[str, ResponseFile]
    described: Mapping[str, Mapping[str, Described]]
    tabled: Mapping[str, Mapping[str, Tabled]]

    @cached_property
    def codes(self) -> dict[str, Code]:
        return {
            code_of(text) or fold(text): Code[kind.upper()]
            for kind, texts in self.config.codes
            for text in texts
        }

    def given(self, form: str, key: str) -> set[str]:
        """The distinct answers in a form's column, apart from blanks and codes."""
        cells = self.sheets[form].items.get(key) if form in self.sheets else None
        keys = self._keys(form, key)
        return {
            answer
            for answer in map(code_of, cells.labels if cells else ())
            # B is a condition code of a constructed response, but an option of a keyed item.
            if answer
            and (answer not in self.codes or (keys and self.codes[answer] == Code.CONDITION))
        }

    def entry(self, form: str, key: str) -> FormItem:
        described = self.described[form][key]
        fields, tabled = described.fields, self._tabled(form, key)
        model: Model | None = fields.get("model") or (tabled.item.model if tabled else None)
        if tabled and key in self.tabled.get(form, {}):
            model = tabled.item.model
        unkeyed_options = not (model or MODELS[self.config.model]).ordered and not fields.get("key")
        if unkeyed_options or self._holds_options(form, key):
            entry = self._with_options(form, key, model or MODELS[self.config.model])
        else:
            entry = self._with_scores(form, key, model)
        entry = self._intervened(form, entry)
        if entry.item.categories > MAX_CATEGORIES:
            raise InputError(
                f"{described.place}: {entry.item.categories} categories, above the limit of "
                f"{MAX_CATEGORIES}. Collapse some under interventions."
            )
        if entry.item.model.dichotomous and entry.item.categories > 2:
            raise InputError(
                f"{described.place}: the model {entry.item.model.name} is for 0/1 items, but the "
                f"item has {entry.item.categories} scores. "
                "Give it pcm, gpcm or grm, or correct its maximum."
            )
        return replace(
            entry,
            role="unscored" if entry.role == "unscored" else fields.get("role", "operational"),
            position=min(described.positions.values(), default=None),
            versions=frozenset(described.versions) if described.versions else None,
            **{
                name: fields[name]
                for name in ("weight", "content", "passage", "key")
                if name in fields
            },
        )

    def _keys(self, form: str, key: str) -> list[str]:
        described = self.described[form].get(key)
        text = described.fields.get("key", "") if described else ""
        return [code_of(x) for x in ([text] if re.fullmatch(r"\d,0+", text) else several(text))]

    def _tabled(self, form: str, key: str) -> Tabled | None:
        tables = (self.tabled.get(name, {}) for name in self.config.path_to_base(form))
        return next((table[key] for table in tables if key in table), None)

    @cached_property
    def _already_scored(self) -> set[str]:
        """Forms whose keyed columns hold nothing but 0 and 1, although the keys do not."""
        return {
            form
            for form, items in self.described.items()
            for keyed in [[key for key in items if self._keys(form, key)]]
            if form in self.sheets
            and all(self.given(form, key) - self.codes.keys() <= {"0", "1"} for key in keyed)
            and any(set(self._keys(form, key)) - {"0", "1"} for key in keyed)
        }

    def _holds_options(self, form: str, key: str) -> bool:
        return bool(self._keys(form, key)) and form not in self._already_scored

    def _with_scores(self, form: str, key: str, model: Model | None) -> FormItem:
        described, tabled = self.described[form][key], self._tabled(form, key)
        others = [items[key].fields for items in self.described.values() if key in items]
        stated = {name: x for fields in (*others, described.fields) for name, x in fields.items()}
        low = stated.get("min_score", tabled.lowest if tabled and "max_score" not in stated else 0)
        collapse = self._collapse(form, key)
        if "max_score" in stated:
            high = stated["max_score"]
        elif collapse:
            high = low + len(collapse) - 1
        elif self._keys(form, key) or (model and model.dichotomous):
            high = low + 1
        elif tabled:
            high = low + tabled.item.categories - 1
        else:
            high = self._highest_earned(key, low)
        answers = tuple(map(str, range(low, high + 1)))
        if clash := [answer for answer in answers if answer in self.codes]:
            raise InputError(
                f"{described.place}: {listing(clash)} is both one of its scores and a code in the "
                "config. Use a code that no item can earn."
            )
        chosen = model or default_model(
            len(answers), self.config.model, self.config.polytomous_model
        )
        points = tuple(map(float, answers))
        # With no ordinary item beside them, nominal items' numbers are options and not scores.
        if not chosen.ordered and not self._keys(form, key) and not self._has_binary_items:
            return self._with_options(form, key, chosen)
        return FormItem(
            Item(described.item, chosen, len(answers), points), answers, tuple(range(len(answers)))
        )

    @cached_property
    def _has_binary_items(self) -> bool:
        return any(
            self._keys(form, key) or self.given(form, key) == {"0", "1"}
            for form, items in self.described.items()
            for key in items
        )

    def _highest_earned(self, key: str, low: int) -> int:
        """Over all forms, so that a top score which one year lacks still counts. A value far above
        the rest is not a score; leaving it out here gets it refused with its rows."""
        answers = set().union(
            *(self.given(name, key) for name in self.sheets if not self._holds_options(name, key))
        )
        scores = sorted(int(answer) for answer in answers if answer.isdecimal())
        high = low
        for score in scores:
            if score <= min(high + 2, low + HIGHEST_UNSTATED):
                high = max(high, score)
        if (low, high) == (0, 2):
            ones, twos = (self._count(key, score) for score in "12")
            # One mistyped cell must not give an item another model, and the form another maximum.
            high -= ones >= 10 and twos <= max(1, ones // RAREST_TWO)
        return max(high, low + 1)

    def _count(self, key: str, answer: str) -> int:
        columns = (sheet.items[key] for sheet in self.sheets.values() if key in sheet.items)
        return sum(int(x.where([code_of(y) == answer for y in x.labels]).sum()) for x in columns)

    def _with_options(self, form: str, key: str, model: Model) -> FormItem:
        described = self.described[form][key]
        keys = self._keys(form, key)
        tabled = self._tabled(form, key)
        given = set().union(
            *(self.given(name, key) for name in self.sheets if name not in self._already_scored)
        )
        if any(self.codes.get(x, Code.CONDITION) != Code.CONDITION for x in keys):
            raise InputError(
                f"{described.place}: its key {described.fields['key']} is also a code in the "
                "config. Correct one of them."
            )
        if keys and model.ordered and described.fields.get("max_score", 1) != 1:
            raise InputError(
                f"{described.place}: an item with a key is right or wrong, but its max_score is "
                f"{described.fields['max_score']}. Set max_score to 1 and use weight, or clear the "
                "key."
            )
        alphabet = self._alphabet(keys or sorted(given), given)
        if any(len(x) > 1 and x not in alphabet for x in keys):
            if given and not given & set(keys):
                raise InputError(
                    f"{described.place}: nobody gave its key, {described.fields['key']}. "
                    "If several options are right, part them with a bar, as in A|B."
                )
            options = [*keys, OTHER]
        elif stray := [x for x in keys if x not in alphabet]:
            raise InputError(
                f"{described.place}: its key {listing(stray).upper()} is not among the options "
                f"{listing(alphabet).upper()}. Correct it, or list the options under options in "
                "the config."
            )
        else:
            count = 1 + max([1, *(alphabet.index(x) for x in (*given, *keys) if x in alphabet)])
            if not model.ordered and tabled and not tabled.item.model.ordered:
                count = tabled.item.categories
            elif not keys:
                count = described.fields.get("max_score", count - 1) + 1
            options = [*alphabet, *(f"({n + 1})" for n in range(len(alphabet), count))][:count]
        right = tuple(int(option in keys) for option in options)
        if model.ordered:
            return FormItem(
                Item.scored(described.item, model, 2), tuple(options), right, has_options=True
            )
        item = Item(described.item, model, len(options), tuple(map(float, right)) if keys else None)
        return FormItem(item, tuple(options), tuple(range(len(options))), has_options=True)

    def _alphabet(self, like: Sequence[str], given: set[str]) -> list[str]:
        """The test's options of the same kind as `like`, in order."""
        if self.config.options:
            return [code_of(option) for option in self.config.options]
        for pair in (["t", "f"], ["y", "n"], ["true", "false"], ["yes", "no"]):
            if like and {*like, *given} <= set(pair) and ({*like, *given} != {"f"}):
                return pair
        if like and like[0].isalpha():
            symbols = list(string.ascii_lowercase)
        else:
            symbols = [
                str(n) for n in range(0 if "0" in self._options_in_use else 1, MAX_CATEGORIES)
            ]
        if not self.sheets:
            return symbols
        # An option that nobody chose may leave a gap of one; a wider gap marks an undeclared code.
        used = [symbol in self._options_in_use for symbol in symbols]
        run = list(takewhile(lambda n: any(used[n : n + 2]), range(len(symbols))))
        return symbols[: len(run)]

    @cached_property
    def _options_in_use(self) -> set[str]:
        used: set[str] = set()
        for form, items in self.described.items():
            for key, described in items.items():
                tabled = self._tabled(form, key)
                default = tabled.item.model if tabled else MODELS[self.config.model]
                nominal = not described.fields.get("model", default).ordered or (
                    self.config.polytomous_model == "nrm" and not self._has_binary_items
                )
                keys = self._keys(form, key)
                if (
                    (nominal or keys)
                    and form not in self._already_scored
                    and all(len(x) == 1 for x in keys)
                ):
                    used |= self.given(form, key) - self.codes.keys() | set(keys)
        return used

    def _collapse(self, form: str, key: str) -> list[int] | None:
        applying = (
            x for x in self.config.interventions if fold(x.item) == key and x.form in (None, form)
        )
        return next((x.scores for x in applying if x.scores), None)

    def _intervened(self, form: str, entry: FormItem) -> FormItem:
        for x in self.config.interventions:
            if fold(x.item) != fold(entry.item.id) or x.form not in (None, form):
                continue
            if x.action == "do_not_score":
                entry = replace(entry, role="unscored")
            elif x.action == "fix_c" and "c" not in entry.item.model.columns(entry.item.categories):
                raise InputError(
                    f"interventions: item {x.item} is {entry.item.model.name} on form {form}, and "
                    "has no c to fix. Make it 3pl or remove the intervention."
                )
            elif x.scores:
                if entry.has_options or len(x.scores) != len(entry.answers):
                    raise InputError(
                        f"interventions: item {x.item} has the responses {listing(entry.answers)}, "
                        f"which {x.scores} cannot collapse. Give one new score for each score."
                    )
                points = tuple(map(float, np.unique(x.scores)))
                item = replace(entry.item, categories=len(points), points=points)
                entry = replace(
                    entry, item=item, category_of=tuple(k - x.scores[0] for k in x.scores)
                )
        return entry
