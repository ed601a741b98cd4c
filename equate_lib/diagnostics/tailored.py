"""Items of adaptive and multistage forms, described among students of known ability.

Abler students get harder items there, so neither a proportion correct nor a correlation with the
raw score says much of an item.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from equate_lib.arrays import Array, ratio
from equate_lib.calibration.forms import fewest_to_estimate
from equate_lib.calibration.left_out import Posteriors, grid_for
from equate_lib.calibration.sample import Sample
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.design import FormItem, Students, answer_table, recode, score_table
from equate_lib.equating import Test
from equate_lib.models.items import ItemSet


@dataclass(frozen=True)
class Standing:
    """What the calibration sample's operational responses say of each student's ability."""

    items: ItemSet
    posteriors: Posteriors
    curves: Array  # (item, node, category)

    @classmethod
    def of(
        cls, test: Test, name: str, calibrations: Mapping[str, SeparateCalibration]
    ) -> "Standing | None":
        """None for a fixed form, for too few students, and for a special form of unknown items."""
        form = test.forms[name]
        if not form.is_tailored or test.students[name].in_sample.sum() < fewest_to_estimate(test):
            return None
        calibration = next(
            calibrations[x] for x in test.config.path_to_base(name) if x in calibrations
        )
        known = calibration.estimates.items
        entries = [e for id, e in form.entries.items() if e.sets_scale and id in known]
        if not entries:
            return None
        items = known.select([entry.item.id for entry in entries])
        # As in the scores, so that every answer that is described has a category.
        responses = test.students[name].sample().categories(entries)
        sample = Sample.of(responses, items.layout, test.threads)
        grid = grid_for(sample, items, calibration.population)
        return cls(items, Posteriors.of(sample, items, grid), items.probabilities(grid.nodes))

    def abilities(self) -> Array:
        """(person,): the posterior means."""
        means: Array = self.posteriors.weights @ self.posteriors.nodes.astype(np.float32)
        return means.astype(float)

    def without(self, entry: FormItem, sample: Students) -> tuple[Array, Array]:
        """For each student who was given the item: their ability by the others, and the score that
        the item's curves then lead one to expect. The latter is NaN for a field-test item.
        """
        persons, answers = sample.given(entry.item.id)
        nodes = self.posteriors.nodes
        if entry.item.id not in self.items:
            ability = self.posteriors.weights[persons] @ nodes
            return ability, np.full(len(persons), np.nan)
        curves = self.curves[self.items.layout.row[entry.item.id], :, : entry.item.categories]
        expected = curves @ np.array(entry.item.points or [np.nan] * entry.item.categories)
        # An omit in a nominal item is in no category, and is not in the posterior.
        no_category = 0 if entry.item.model.ordered else entry.item.categories
        categories = recode(answers, answer_table(entry.category_of, no_category, no_category))
        means = self.posteriors.means_without(
            (persons, categories),
            np.column_stack([curves, np.ones(len(nodes))]),
            np.column_stack([nodes, expected]),
        )
        return means[:, 0], means[:, 1]


def sample_abilities(
    test: Test, calibrations: Mapping[str, SeparateCalibration]
) -> dict[str, Array]:
    """Of each tailored form's calibration sample."""
    standings = ((name, Standing.of(test, name, calibrations)) for name in test.students)
    return {name: standing.abilities() for name, standing in standings if standing}


def item_row(
    entry: FormItem, sample: Students, ability: Array, expected: Array
) -> dict[str, object]:
    """The columns of item_statistics.csv that an item's own scores give."""
    scores = recode(sample.given(entry.item.id)[1], score_table(entry)).astype(float)
    n, points = len(scores), entry.item.points
    row: dict[str, object] = {"item": entry.item.id, "n": n, "exposure": n / len(sample)}
    row |= dict.fromkeys(
        ["mean", "sd", "r_total", "r_rest", "alpha_if_dropped", "expected_p"], np.nan
    )
    if n < 2 or not points:
        return row
    deviations, sd = scores - scores.mean(), scores.std()
    return row | {
        "mean": scores.mean(),
        "sd": scores.std(ddof=1),
        "r_rest": float(ratio(deviations @ ability / n, np.round(sd * ability.std(), 12))),
        "expected_p": (expected.mean() - min(points)) / np.ptp(points),
    }
