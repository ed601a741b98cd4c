"""scores.csv: a row for each student, from a run or from a delivery. It belongs under private/."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from equate_lib.arrays import Array
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.results.schema import FORMULA_START
from equate_lib.scoring.adaptive_scores import adaptive_scores
from equate_lib.scoring.booklets import (
    Booklet,
    Roster,
    pattern_abilities,
    prior_of,
    student_records,
)
from equate_lib.scoring.pattern_scores import pattern_scores, theta_limits
from equate_lib.scoring.standards import Standards
from equate_lib.tables import labelled


@dataclass(frozen=True)
class Scores:
    roster: Roster
    theta: Array  # (person,): behind the scale score
    csem: Array  # (person,): of those, on theta
    ability: Array  # (person,): from the whole pattern
    records: pd.DataFrame


def score_students(
    test: Test, form: Form, linked: LinkedForm, booklets: list[Booklet], standards: Standards
) -> Scores:
    """Every student of one form. No student's scores depend on who else is scored."""
    roster = Roster.of(form, test.students[form.name], test.config.scoring.min_items)
    if form.is_adaptive:
        found = adaptive_scores(test, form, linked, standards)
        (theta, csem), ability = np.where(roster.unplaced, np.nan, found.official), found.estimates
    else:
        theta, csem = official_theta(test, form, linked, roster, booklets, standards)
        ability = pattern_abilities(test, form, linked)
    ability[:, roster.unplaced] = np.nan
    records = student_records(test, form, theta, csem, ability, standards)
    return Scores(roster, theta, csem, ability[0], records)


def official_theta(
    test: Test,
    form: Form,
    linked: LinkedForm,
    roster: Roster,
    booklets: list[Booklet],
    standards: Standards,
) -> Array:
    """(2, person): the theta behind each score, and its conditional SEM; NaN without a score."""
    if form.is_adaptive:
        official = adaptive_scores(test, form, linked, standards).official
        return np.where(roster.unplaced, np.nan, official)
    if not (standards.by_pattern and booklets):
        theta = roster.theta(booklets, standards)
        return np.stack([theta, roster.csem(booklets, theta, standards)])
    entries = [entry for entry in form.entries.values() if entry.counts]
    items = form.scored_items([entry.item.id for entry in entries], linked.estimates.items)
    limits = theta_limits(standards, booklets[0].table["theta"].to_numpy()[[0, -1]])
    responses = roster.students.categories(entries)
    prior = prior_of(linked, standards.rules)
    found = pattern_scores(responses, items, prior, standards, limits, test.threads)
    found[:, roster.unplaced] = np.nan
    return found


def write_records(
    path: Path, records: Mapping[str, pd.DataFrame], ids: Mapping[str, pa.Array]
) -> None:
    _write(path, records.items(), ids, b"form,id\n")


def write_subscores(
    path: Path, records: Mapping[str, Mapping[str, pd.DataFrame]], ids: Mapping[str, pa.Array]
) -> None:
    """`records` are by form and category."""
    parts = (
        (
            form,
            labelled(
                rows, category=pd.Categorical.from_codes(np.zeros(len(rows), int), pd.Index([name]))
            ),
        )
        for form, categories in records.items()
        for name, rows in categories.items()
    )
    _write(path, parts, ids, b"form,id,category,raw,theta,scale_score,csem,level\n")


def _write(
    path: Path, parts: Iterable[tuple[str, pd.DataFrame]], ids: Mapping[str, pa.Array], empty: bytes
) -> None:
    safe_ids = cache(lambda form: _as_text(ids[form]))
    with path.open("wb") as stream:
        for form, frame in parts:
            columns = {"form": pa.repeat(form, len(frame)), "id": safe_ids(form)}
            for name, column in frame.round(6).items():
                values = pa.array(column)
                if pa.types.is_dictionary(values.type):
                    values = _as_text(values.dictionary.cast(pa.string())).take(values.indices)
                columns[str(name)] = values
            options = csv.WriteOptions(include_header=not stream.tell(), quoting_header="none")
            csv.write_csv(pa.table(columns), stream, options)
        if not stream.tell():
            stream.write(empty)


def _as_text(values: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(values, FORMULA_START, r"'\1")
