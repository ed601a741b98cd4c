"""When two cells hold the same answer, key or code."""

import re
from collections.abc import Collection

from equate_lib.config.schema import TestConfig
from equate_lib.design import Code
from equate_lib.readers.cells import code_of as code_of
from equate_lib.readers.table import fold

# Stands for every response that an item's keys or rules do not list.
OTHER = "(other)"

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_BETWEEN_SELECTIONS = re.compile(r"[,;|+\s\[\]'\"]+")
_SEXES_AND_FLAGS = {"m", "f", "x", "u", "o", "nb", "y", "n", "yes", "no", "t"}


def answer_of(text: str) -> str:
    """The same for a free answer, where 1,200 is 1200 and spaces beside a sign do not count."""
    text = re.sub(r"\s*([,;|/:+=])\s*", r"\1", text.strip()).replace("−", "-")
    return code_of(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)


def split_key(text: str, separators: str) -> list[str]:
    """The right answers in a map's key, as typed."""
    # 1,0 is the key 1 as a spreadsheet with decimal commas saves it.
    if re.fullmatch(r"\d,0+", text):
        return [text]
    return re.findall(f"[^{re.escape(separators)}]+", text)


def keys_of(text: str, separators: str) -> list[str]:
    """The same as they are compared."""
    return list(dict.fromkeys(filter(None, map(answer_of, split_key(text, separators)))))


def selections(text: str, *, by_character: bool = True) -> list[str]:
    """The choices in a response such as A,C or A C. `by_character` also parts AC."""
    chosen = list(filter(None, _BETWEEN_SELECTIONS.split(re.sub(r"\.0+$", "", fold(text)))))
    if by_character and len(chosen) == 1:
        return list(filter(str.isalnum, chosen[0]))
    return chosen


def declared_codes(config: TestConfig) -> dict[str, Code]:
    """SAS's special missing value .N stands in a file as N."""
    codes = {
        code_of(text) or fold(text): Code[kind.upper()]
        for kind, texts in config.codes
        for text in texts
    }
    bare = {text[1]: code for text, code in codes.items() if re.fullmatch(r"\.[a-z_]", text)}
    return bare | codes


def na_is_a_code(labels: Collection[str]) -> bool:
    """Whether NA stands among codes such as W, AA and HIS, and so is not R's missing value."""
    others = {code_of(label) for label in labels} - {""}
    codes = {x for x in others if x.isalpha() and len(x) <= 3}
    return bool(codes - _SEXES_AND_FLAGS) and 2 * len(codes) > len(others)
