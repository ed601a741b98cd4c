"""A form's score tables under one link, and every student's score from them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.calibration.sample import Sample
from equate_lib.config.scale import ScoringSettings
from equate_lib.design import Code, Form, Students
from equate_lib.equating import Test
from equate_lib.errors import EstimationError
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population
from equate_lib.scoring.abilities import abilities
from equate_lib.scoring.score_table import partial_csem, partial_theta, score_table
from equate_lib.scoring.standards import Standards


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

    def look_up(self, column: str, raw: Array) -> Array:
        """The table's value for each raw score on the whole booklet."""
        tabled = self.table["raw"].to_numpy()
        rows = np.searchsorted((tabled[:-1] + tabled[1:]) / 2, raw)
        return self.table[column].to_numpy(float)[rows]

    def raw_cuts(self, standards: Standards) -> Array:
        """The lowest raw score at or above each cut; NaN if none reaches it."""
        levels = standards.level_numbers(self.table["theta"].to_numpy())
        return np.append(self.table["raw"], np.nan)[
            np.searchsorted(levels, np.arange(len(standards.cuts)), side="right")
        ]


def booklets(form: Form, linked: LinkedForm, standards: Standards) -> list[Booklet]:
    result, ends = [], _path_ends(form, standards)
    for versions, ids in booklet_groups(form):
        items = form.scored_items(ids, linked.estimates.items)
        try:
            table = score_table(items, linked.population, standards, ends)
            result.append(Booklet(versions, items, table))
        except EstimationError as error:
            raise EstimationError(f"Form {form.name}: {error}") from None
    return result


def _path_ends(form: Form, standards: Standards) -> tuple[float, float] | None:
    return standards.rules.theta_limits if form.delivery == "multistage" else None


def enough_items(presented: Mask, min_items: int) -> Mask:
    """(person,): who was given enough of a booklet to be placed, from (item, person) `presented`.

    Over half of it is always enough, so that a short form does not leave its students unscored.
    """
    given = presented.sum(axis=0)
    enough: Mask = (given >= max(min_items, 1)) | (given > len(presented) / 2)
    return enough


@dataclass(frozen=True)
class Roster:
    """For each booklet, who was given all its items, and who enough of them and which."""

    students: Students
    complete: list[Integers]
    partial: list[tuple[Integers, Mask]]
    unplaced: Mask  # (person,): who gets no score for want of items

    @classmethod
    def of(cls, form: Form, students: Students, min_items: int) -> "Roster":
        """Nobody is unplaced on a fixed form that has no raw score."""
        if form.is_adaptive:
            return cls(students, [], [], students.lengths(form) < max(min_items, 1))
        unplaced = np.full(len(students), bool(form.booklets()))
        complete: list[Integers] = []
        partial: list[tuple[Integers, Mask]] = []
        for versions, ids in booklet_groups(form):
            took = np.array([versions == [""] or v in versions for v in form.versions])[
                students.version
            ]
            columns, whole = [students.answers_to(id) for id in ids], took.copy()
            for column in columns:
                whole &= column != Code.NOT_PRESENTED.value
            some = np.flatnonzero(took & ~whole)
            presented = np.array([column[some] for column in columns]) != Code.NOT_PRESENTED.value
            enough = enough_items(presented, min_items)
            complete.append(np.flatnonzero(whole))
            partial.append((some[enough], presented[:, enough]))
            unplaced[whole] = unplaced[some[enough]] = False
        return cls(students, complete, partial, unplaced)

    def share_with_every_item(self) -> float:
        """Of the students who get a score. NaN if none does."""
        whole, partial = sum(map(len, self.complete)), sum(len(some) for some, _ in self.partial)
        return whole / (whole + partial) if whole + partial else np.nan

    def theta(self, tables: list[Booklet], standards: Standards) -> Array:
        """(person,): the theta behind each student's score; NaN for a student without one."""
        raw, result = self.students.raw, np.full(len(self.students), np.nan)
        for booklet, whole, (some, presented) in zip(
            tables, self.complete, self.partial, strict=True
        ):
            result[whole] = booklet.look_up("theta", raw[whole])
            if len(some):
                result[some] = partial_theta(
                    booklet.items, booklet.table, presented, raw[some], standards
                )
        return result

    def csem(self, tables: list[Booklet], theta: Array, standards: Standards) -> Array:
        """(person,): the conditional SEMs of those thetas, on theta."""
        raw, result = self.students.raw, np.full(len(self.students), np.nan)
        for booklet, whole, (some, presented) in zip(
            tables, self.complete, self.partial, strict=True
        ):
            result[whole] = booklet.look_up("theta_csem", raw[whole])
            if len(some):
                result[some] = partial_csem(
                    booklet.items, booklet.table, presented, theta[some], standards
                )
        return result


def prior_of(linked: LinkedForm, rules: ScoringSettings) -> Population:
    return Population(*rules.prior) if rules.prior else linked.population


def pattern_abilities(test: Test, form: Form, linked: LinkedForm) -> Array:
    """(2, person), from the operational items. External anchors count in no score."""
    rules = test.config.scoring
    entries = [e for e in form.entries.values() if e.role in ("operational", "anchor")]
    items = linked.estimates.items.select([entry.item.id for entry in entries])
    sample = Sample.of(test.students[form.name].categories(entries), items.layout, test.threads)
    return abilities(sample, items, prior_of(linked, rules), rules.ability)


def student_records(
    test: Test, form: Form, theta: Array, csem: Array, ability: Array, standards: Standards
) -> pd.DataFrame:
    students, estimator = test.students[form.name], test.config.scoring.ability
    unscored = np.isnan(theta)
    reported = pd.DataFrame(standards.report(np.nan_to_num(theta), csem)).mask(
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
