"""What the text of one cell means, however it was typed."""

import math
import re
import unicodedata

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_GUARD_APOSTROPHE = re.compile(r"^'(?=[=+\-@'])")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "."})


def fold(text: str) -> str:
    """The key by which headers, ids, keys and codes are compared."""
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(text.casefold().split())


def natural_order(text: str) -> list[int | str]:
    """A sort key that puts math10 after math9."""
    return [int(x) if n % 2 else x for n, x in enumerate(re.split(r"([0-9]{1,18})", text))]


def number(text: str) -> float | None:
    """The finite number that the text spells, or None. A comma is a decimal mark."""
    plain = text.strip().replace(",", ".").replace("−", "-")
    if not _NUMBER.fullmatch(plain):
        return None
    value = float(plain)
    return value if math.isfinite(value) else None


def is_blank(text: str) -> bool:
    """Whether the text is empty or one of the usual spellings of a missing value."""
    return fold(text) in _BLANKS


def code_of(text: str) -> str:
    """The key by which answers, versions and groups are compared: 1, 01 and 1.0 are one value."""
    if is_blank(text):
        return ""
    # An exponent must have its sign, since 1E2 may be the name of a version or a group.
    value = number(text) if re.fullmatch(r"[-+−]?[\d.,]+([eE][-+]\d+)?", text.strip()) else None
    return fold(text) if value is None else f"{value:z.15g}"


def unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking our text for a formula."""
    return _GUARD_APOSTROPHE.sub("", text)


def as_text(value: object) -> str:
    """A typed cell as it would stand in a text file."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    # Past 15 digits a spreadsheet has rounded the number, so it must not pass for exact digits.
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value)
