"""Items whose likelihood has no finite maximum, or whose estimate should not be trusted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from equate_lib.arrays import Array, Mask
from equate_lib.errors import listing
from equate_lib.models.items import ItemSet, Layout
from equate_lib.scales import Population, Quadrature

PSEUDO_RESPONSES = 0.5
# In logits per standard deviation of the population.
STEEPEST_SLOPE = 12.0
FLATTEST_SLOPE = 0.1
# No sample of students can show a probability whose logarithm is below this at their mean.
RAREST_RESPONSE = -120.0

HELD_SLOPE = 3.0
# An estimate from fewer students is thin, and no table is assumed to rest on fewer.
FEWEST_BEHIND_A_TABLE = 250
# An estimate from so many students replaces that of an item which has changed, however many it had.
AMPLE_STUDENTS = 1000

Kind = Literal[
    "unused_category",
    "same_response",
    "runaway",
    "held_slope",
    "negative_slope",
    "flat_slope",
    "suspect_key",
    "unscored",
    "drifted",
    "thin",
    "no_parameters",
    "caution",
]


@dataclass(frozen=True)
class Remedy:
    """What was wrong with an item's estimate, and what was done. Such an item never links."""

    kind: Kind
    fault: str
    action: str = ""  # none where the estimate stands
    banked: bool = False  # found by an earlier run, and noted in a parameter table

    @property
    def finding(self) -> str:
        return f"In the bank: {self.fault}" if self.banked else self.fault

    def __str__(self) -> str:
        return f"{self.finding}; {self.action}" if self.action else self.finding


STEADIED = "half a response was added to each category"
RUNAWAY = Remedy("runaway", "Its estimate ran away", STEADIED)
HELD = Remedy("held_slope", "Its estimate ran away", f"its slope was held at {HELD_SLOPE:g}")
NEGATIVE = Remedy("negative_slope", "Its slope is negative")
FLAT = Remedy("flat_slope", "Its slope is close to zero")
AGAINST = Remedy("suspect_key", "It runs against the rest of the test, as a miskeyed item does")
# These are written only into a bank.
SUSPECT = Remedy("suspect_key", "Its key was suspect when it was estimated")
UNSCORED = Remedy("unscored", "It was taken out of scoring")
DRIFTED = Remedy("drifted", "It drifted from these parameters")
THIN = Remedy("thin", f"It was estimated from fewer than {FEWEST_BEHIND_A_TABLE} students")


def read_caution(text: str) -> Remedy:
    """The remedy that a cell of a parameter table's `caution` column describes."""
    ours = (RUNAWAY, HELD, NEGATIVE, FLAT, AGAINST, SUSPECT, UNSCORED, DRIFTED, THIN)
    known = {str(remedy): remedy for remedy in ours}
    fault, _, action = text.partition("; ")
    return known.get(text, Remedy("caution", fault, action))


def unearned_scores(layout: Layout, counts: Array) -> dict[str, Remedy]:
    """The items with a category that nobody chose, from (item, category) counts."""
    remedies = {}
    for item, item_counts in zip(layout.items, counts, strict=True):
        empty = np.flatnonzero(item_counts[: item.categories] == 0)
        if len(empty) == item.categories - 1:
            fault = "Everyone gave the same response, so the slope was not estimated"
            remedies[item.id] = Remedy("same_response", fault, STEADIED)
        elif len(empty):
            nobody = "Nobody earned a score of" if item.model.ordered else "Nobody chose category"
            remedies[item.id] = Remedy("unused_category", f"{nobody} {listing(empty)}", STEADIED)
    return remedies


def pseudo_counts(layout: Layout, steadied: Mask, grid: Quadrature) -> Array:
    """(item, node, category): half a response in each category of each steadied item.

    They are spread as for an ordinary item, so every score keeps a finite step, in any model,
    while moving the rest of the estimate no more than one student would.
    """
    counts = np.zeros((len(steadied), len(grid.nodes), layout.width))
    for block in layout.blocks:
        if steadied[block.rows].any():
            even = np.full((1, block.categories), 1 / block.categories)
            ordinary = block.model.start(even, np.zeros_like(even))
            joint = np.exp(block.model.log_probabilities(ordinary, grid.nodes)[0])
            joint *= grid.weights[:, None]
            rows = block.rows[steadied[block.rows]]
            counts[rows, :, : block.categories] = PSEUDO_RESPONSES * joint / joint.sum(axis=0)
    return counts


def runaways(items: ItemSet, population: Population, free: Mask) -> Mask:
    """(item,): estimated items that have left the range which data can support."""
    estimated = np.logical_or.reduceat(free, items.layout.offsets[:-1])
    steep = np.abs(items.steepness()) * population.sd > STEEPEST_SLOPE
    remote = items.log_probabilities(np.array([population.mean])).min(axis=(1, 2)) < RAREST_RESPONSE
    result: Mask = estimated & (steep | remote)
    return result


def unsound_slopes(items: ItemSet, population: Population) -> dict[str, Remedy]:
    """Items whose score does not rise with ability. Their difficulties mean nothing."""
    slopes = items.steepness() * population.sd
    return {
        item.id: NEGATIVE if slope < 0 else FLAT
        for item, slope in zip(items.items, slopes, strict=True)
        if slope < FLATTEST_SLOPE and item.model.slope == "free"
    }
