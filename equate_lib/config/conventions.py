"""Sets of defaults that stand in for the usual ones. A key that is stated always wins."""

from typing import Any, Literal

Conventions = Literal["robust", "textbook"]

# What R mirt, plink and the literature's worked examples assume.
TEXTBOOK = {
    "sample": {"min_share_answered": 0, "screen": False},
    "calibration": {"population": "normal", "without_students": "standard"},
    "linking": {"grid": {"weights": "equal"}},
}


def with_defaults(defaults: Any, stated: Any) -> Any:
    """Sections are merged key by key."""
    if not (isinstance(defaults, dict) and isinstance(stated, dict)):
        return stated
    return defaults | {key: with_defaults(defaults.get(key), x) for key, x in stated.items()}
