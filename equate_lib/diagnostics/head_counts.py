"""How many students were read, excluded, sampled and scored, without the counts of a few."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from equate_lib.arrays import Integers, Mask
from equate_lib.design import Students
from equate_lib.equating import Test
from equate_lib.results.suppression import hidden_cells, shown_sample_sizes, shown_sizes
from equate_lib.scoring.booklets import Roster

# Their sum follows from the scored and the sampled students, so a last row may as well give it.
TOGETHER = "The withheld rules that leave students scored, together"


@dataclass(frozen=True)
class HeadCounts:
    """NaN where hidden. The records read are the students and those whom a rule left unscored;
    the students are the scored and the unplaced, and also the sample and those kept out of it."""

    sampled: float
    scored: float
    too_few_items: float
    exclusions: pd.DataFrame

    @classmethod
    def of(cls, students: Students, scored: Mask, fewest: int) -> "HeadCounts":
        rules = pd.DataFrame(
            [("Records read", 0, True), *students.exclusions],
            columns=["rule", "excluded", "still_scored"],
        )
        excluded, kept = rules["excluded"].to_numpy(), rules["still_scored"].to_numpy(bool)
        sampled, placed, unplaced = students.in_sample.sum(), scored.sum(), (~scored).sum()
        hides_unplaced = 0 < unplaced < fewest or len(students) < fewest
        if min(sampled, placed) < fewest:
            hidden = np.ones(len(rules), bool)
        else:
            hidden = (excluded > 0) & (excluded < fewest)
            sampling = np.flatnonzero(kept)[1:]
            hidden[sampling] = _hidden_rules(
                excluded[sampling], fewest, at_least_one=hides_unplaced
            )
        hidden[0] = False
        shown = np.where(hidden, np.nan, excluded)
        # From the sample back, so that no difference between two rows gives a hidden count.
        remaining = sampled + np.append(shown[:0:-1].cumsum()[::-1], 0)
        if not (hides_unplaced or hidden[~kept].any()):
            remaining[0] = sampled + excluded.sum()
        table = rules.assign(excluded=shown, remaining=remaining if sampled >= fewest else np.nan)
        together = excluded[hidden & kept].sum()
        if together >= fewest and not hides_unplaced and min(sampled, placed) >= fewest:
            table.loc[len(table)] = [TOGETHER, together, True, sampled]
        return cls(
            sampled if sampled >= fewest else np.nan,
            placed if placed >= fewest else np.nan,
            np.nan if hides_unplaced else unplaced,
            table,
        )


def _hidden_rules(excluded: Integers, fewest: int, *, at_least_one: bool) -> Mask:
    """Among the rules that leave students scored, whose total is known. A zero tells of nobody."""
    hidden = np.zeros(len(excluded), bool)
    hidden[excluded > 0] = hidden_cells(excluded[excluded > 0], fewest)
    if hidden.any() and (hidden.sum() < 2 or excluded[hidden].sum() < fewest):
        hidden[:] = True
    if at_least_one and not hidden.any():
        hidden[excluded.argmin()] = True
    return hidden


def scored_students(test: Test) -> dict[str, Mask]:
    """By form, who was given enough items to be placed."""
    return {
        name: ~Roster.of(test.forms[name], students, test.config.scoring.min_items).unplaced
        for name, students in test.students.items()
    }


def make_up(students: Students, scored: Mask, fewest: int) -> pd.DataFrame:
    """A row for each group with a scored student."""
    sizes = shown_sizes(students.groups, scored, fewest)
    sampled = shown_sample_sizes(students.groups, scored, students.in_sample, fewest)
    table = pd.DataFrame(
        {
            "n_scored": sizes,
            "percent_of_scored": 100 * sizes / scored.sum(),
            "percent_of_sample": (100 * sampled / students.in_sample.sum()).round(1),
        },
        sizes.index,
    )
    return table[1:].reset_index()
