"""What a test's files say about each item: its keys, its parameters and the answers given."""

import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from equate_lib.config.schema import TestConfig
from equate_lib.design import Code
from equate_lib.ingest.responses.response_file import ResponseFile
from equate_lib.ingest.test_map.map_file import ItemDescription, code_of
from equate_lib.models.base import MAX_CATEGORIES
from equate_lib.models.catalogue import MODELS
from equate_lib.models.items import Item
from equate_lib.readers.table import fold

# Without a stated maximum, a column that reaches higher is not taken for a score.
HIGHEST_UNSTATED = 10
# A 2 this many times rarer than a 1 is more likely a typing error than the top of a two-point item.
RAREST_TWO = 200


@dataclass(frozen=True)
class TabledItem:
    """An item as a parameter file has it."""

    item: Item
    lowest: int
    file: str


@dataclass(frozen=True)
class Evidence:
    """All that a test's files say about its items. Items are keyed by their folded ids."""

    config: TestConfig
    response_files: Mapping[str, ResponseFile]
    described: Mapping[str, Mapping[str, ItemDescription]]
    tabled: Mapping[str, Mapping[str, TabledItem]]

    @cached_property
    def codes(self) -> dict[str, Code]:
        return {
            code_of(text) or fold(text): Code[kind.upper()]
            for kind, texts in self.config.codes
            for text in texts
        }

    def given(self, form: str, key: str) -> set[str]:
        """The distinct answers in a form's column, apart from blanks and codes."""
        cells = self.response_files[form].items.get(key) if form in self.response_files else None
        keys = self.keys(form, key)
        return {
            answer
            for answer in map(code_of, cells.labels if cells else ())
            # B is a condition code of a constructed response, but an option of a keyed item.
            if answer
            and (answer not in self.codes or (keys and self.codes[answer] == Code.CONDITION))
        }

    def keys(self, form: str, key: str) -> list[str]:
        """The item's right options."""
        described = self.described[form].get(key)
        text = described.fields.get("key", "") if described else ""
        # 1,0 is the key 1 as a spreadsheet with decimal commas saves it.
        keys = [text] if re.fullmatch(r"\d,0+", text) else re.findall(r"[^|;,/\s]+", text)
        return [code_of(key) for key in keys]

    def tabled_item(self, form: str, key: str) -> TabledItem | None:
        tables = (self.tabled.get(name, {}) for name in self.config.path_to_base(form))
        return next((table[key] for table in tables if key in table), None)

    @cached_property
    def already_scored(self) -> set[str]:
        """Forms whose keyed columns hold nothing but 0 and 1, although the keys do not."""
        forms = set()
        for form in self.response_files:
            keyed = [key for key in self.described[form] if self.keys(form, key)]
            answers = {answer for key in keyed for answer in self.given(form, key)}
            keys = {right for key in keyed for right in self.keys(form, key)}
            if answers - self.codes.keys() <= {"0", "1"} and keys - {"0", "1"}:
                forms.add(form)
        return forms

    def holds_options(self, form: str, key: str) -> bool:
        return bool(self.keys(form, key)) and form not in self.already_scored

    @cached_property
    def has_binary_items(self) -> bool:
        return any(
            self.keys(form, key) or self.given(form, key) == {"0", "1"}
            for form, items in self.described.items()
            for key in items
        )

    def highest_earned(self, key: str, low: int) -> int:
        """Over all forms, so that a top score which one year lacks still counts. A value far above
        the rest is not a score; leaving it out here gets it refused with its rows."""
        answers = set().union(
            *(
                self.given(name, key)
                for name in self.response_files
                if not self.holds_options(name, key)
            )
        )
        scores = sorted(int(answer) for answer in answers if answer.isdecimal())
        high = low
        for score in scores:
            if score <= min(high + 2, low + HIGHEST_UNSTATED):
                high = max(high, score)
        if (low, high) == (0, 2):
            ones, twos = (self._count(key, score) for score in "12")
            # One mistyped cell must not give an item another model, and the form another maximum.
            if ones >= 10 and twos <= max(1, ones // RAREST_TWO):
                high = 1
        return max(high, low + 1)

    def _count(self, key: str, answer: str) -> int:
        columns = (
            responses.items[key]
            for responses in self.response_files.values()
            if key in responses.items
        )
        return sum(int(x.where([code_of(y) == answer for y in x.labels]).sum()) for x in columns)

    def alphabet(self, like: Sequence[str], given: set[str]) -> list[str]:
        """The test's options of the same kind as `like`, in order."""
        if self.config.options:
            return [code_of(option) for option in self.config.options]
        for pair in (["t", "f"], ["y", "n"], ["true", "false"], ["yes", "no"]):
            if like and {*like, *given} <= set(pair) and ({*like, *given} != {"f"}):
                return pair
        if like and like[0].isalpha():
            symbols = list(string.ascii_lowercase)
        else:
            first = 0 if "0" in self._options_in_use else 1
            symbols = [str(option) for option in range(first, MAX_CATEGORIES)]
        if not self.response_files:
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
                tabled = self.tabled_item(form, key)
                default = tabled.item.model if tabled else MODELS[self.config.model]
                nominal = not described.fields.get("model", default).ordered or (
                    self.config.polytomous_model == "nrm" and not self.has_binary_items
                )
                keys = self.keys(form, key)
                if (
                    (nominal or keys)
                    and form not in self.already_scored
                    and all(len(x) == 1 for x in keys)
                ):
                    used |= self.given(form, key) - self.codes.keys() | set(keys)
        return used
