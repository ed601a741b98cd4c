"""Tells apart the copies of an item that has more than one set of parameters in a fit."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class ItemKey:
    id: str
    form: str | None = None  # the form that has parameters of its own for the item, if one has


def names_in_fit(keys: Iterable[ItemKey]) -> dict[ItemKey, str]:
    """A distinct name for each key, as the fit's messages show it. A shared item keeps its id."""
    names = {key: key.id for key in keys}
    taken = set(names.values())
    for key in names:
        if key.form is not None:
            name = f"{key.id} on {key.form}"
            while name in taken:
                name += "'"
            names[key] = name
            taken.add(name)
    return names
