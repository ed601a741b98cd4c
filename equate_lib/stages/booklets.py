"""A form's score tables under one placement, and every student's score from them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.calibration.sample import Sample
from equate_lib.design import Code, Form, Students
from equate_lib.errors import EstimationError
from equate_lib.models.items import ItemSet
from equate_lib.scoring.abilities import abilities
from equate_lib.scoring.score_table import Standards, partial_scores, score_table
from equate_lib.stages.common import Test
from equate_lib.stages.placement import Placement


def booklet_groups(form: Form) -> list[tuple[list[str], tuple[str, ...]]]:
    """Each distinct set of scored items, after the versions that have it."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for version, ids in form.booklets().items():
        groups.setdefault(ids, []).append(version)
    return [(versions, ids) for ids, versions in groups.items() if ids]


@dataclass(frozen=True)
class Booklet:
    versions: list[str]
    items: ItemSet  # with weighted points
    table: pd.DataFrame

    def rows(self, raw: Array) -> Integers:
        """The table's row for each raw score on the whole booklet."""
        tabled = self.table["raw"].to_numpy()
        return np.searchsorted((tabled[:-1] + tabled[1:]) / 2, raw)

    def raw_cuts(self, standards: Standards) -> Array:
        """The lowest raw score at or above each cut; NaN if none reaches it."""
        levels = standards.level_numbers(self.table["theta"].to_numpy())
        return np.append(self.table["raw"], np.nan)[
            np.searchsorted(levels, np.arange(len(standards.cuts)), side="right")
        ]


def booklets(form: Form, placement: Placement, standards: Standards) -> list[Booklet]:
    result = []
    for versions, ids in booklet_groups(form):
        items = form.scored_items(ids, placement.estimates.items)
        try:
            result.append(
                Booklet(versions, items, score_table(items, placement.population, standards))
            )
        except EstimationError as error:
            raise EstimationError(f"Form {form.name}: {error}") from None
    return result


@dataclass(frozen=True)
class Roster:
    """For each booklet, who was given all its items, and who only some and which."""

    students: Students
    complete: list[Integers]
    partial: list[tuple[Integers, Mask]]

    @classmethod
    def of(cls, form: Form, students: Students) -> "Roster":
        complete: list[Integers] = []
        partial = []
        for versions, ids in booklet_groups(form):
            took = np.array([versions == [""] or v in versions for v in form.versions])[
                students.version
            ]
            rows, whole = [students.items.index(id) for id in ids], took.copy()
            for row in rows:
                whole &= students.answers[row] != Code.NOT_PRESENTED
            some = np.flatnonzero(took & ~whole)
            presented = students.answers[:, some][rows] != Code.NOT_PRESENTED
            complete.append(np.flatnonzero(whole))
            partial.append((some[presented.any(axis=0)], presented[:, presented.any(axis=0)]))
        return cls(students, complete, partial)

    def scores(self, tables: list[Booklet], standards: Standards) -> Array:
        """(2, person): theta and information; NaN for a student who was given no scored item."""
        raw, result = self.students.raw, np.full((2, len(self.students)), np.nan)
        for booklet, whole, (some, presented) in zip(
            tables, self.complete, self.partial, strict=True
        ):
            theta = booklet.table["theta"].to_numpy()
            rows = booklet.rows(raw[whole])
            result[:, whole] = np.stack([theta, booklet.items.information(theta).sum(axis=0)])[
                :, rows
            ]
            if len(some):
                result[:, some] = partial_scores(
                    booklet.items, booklet.table, presented, raw[some], standards
                )
        return result


def pattern_abilities(test: Test, form: Form, placement: Placement) -> Array:
    """(2, person), from the operational items. External anchors count in no score."""
    entries = [e for e in form.entries.values() if e.role in ("operational", "anchor")]
    items = placement.estimates.items.select([entry.item.id for entry in entries])
    sample = Sample.of(test.students[form.name].categories(entries), items.layout, test.threads)
    return abilities(sample, items, placement.population, test.config.scoring.ability)


def student_records(
    test: Test, form: Form, scores: Array, ability: Array, standards: Standards
) -> pd.DataFrame:
    students, estimator = test.students[form.name], test.config.scoring.ability
    unscored = np.isnan(scores[0])
    reported = pd.DataFrame(standards.report(np.nan_to_num(scores[0]), scores[1])).mask(
        pd.Series(unscored), axis=0
    )
    return pd.DataFrame(
        {
            "version": pd.Categorical.from_codes(
                students.version, pd.Index([v.upper() for v in form.versions])
            ),
            "raw": np.where(unscored, np.nan, students.raw),
            **reported,
            estimator: ability[0],
            f"se_{estimator}": ability[1],
            "in_sample": students.in_sample,
        }
    )
