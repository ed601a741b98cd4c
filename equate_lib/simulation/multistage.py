"""The routing of a simulated 1-3-3 panel, by the raw score so far."""

from typing import Any

import numpy as np

from equate_lib.arrays import Integers, Mask
from equate_lib.design import THEN
from equate_lib.models.items import ItemSet
from equate_lib.simulation.forms import MODULES, module_at

# The abilities whose expected scores part the easy, middle and hard modules: about a third to each.
BETWEEN_MODULES = np.array([-0.43, 0.43])
PATHS_SO_FAR = ((1,), (1, 2), (1, 3), (1, 4))


def routing(items: ItemSet) -> dict[str, dict[str, Any]]:
    """As a config states it."""
    return {
        THEN.join(map(str, path)): {"to": _following(path), "raw_cuts": _raw_cuts(items, path)}
        for path in PATHS_SO_FAR
    }


def off_their_paths(items: ItemSet, scores: Integers) -> Mask:
    """(person, item): what each student is not given, from what they would score on every item."""
    taken = np.zeros((len(scores), len(MODULES) + 1), bool)
    taken[:, 1] = True
    for path in PATHS_SO_FAR:
        persons = np.flatnonzero(taken[:, path].all(axis=1))
        so_far = scores[persons][:, _rows(items, path)].sum(axis=1)
        steps = np.searchsorted(_raw_cuts(items, path), so_far, side="right")
        taken[persons, np.array(_following(path))[steps]] = True
    return ~taken[:, [module_at(row) for row in range(len(items))]]


def _following(path: tuple[int, ...]) -> list[int]:
    return [module for module, (stage, _) in MODULES.items() if stage == len(path) + 1]


def _rows(items: ItemSet, path: tuple[int, ...]) -> list[int]:
    return [row for row in range(len(items)) if module_at(row) in path]


def _raw_cuts(items: ItemSet, path: tuple[int, ...]) -> list[int]:
    low, high = np.ceil(items.expected_scores(BETWEEN_MODULES)[_rows(items, path)].sum(axis=0))
    return [int(low), int(max(high, low + 1))]
