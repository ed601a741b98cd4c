"""Conversions that do not rest on IRT, from the two groups' total and anchor scores."""

import numpy as np
import pandas as pd

from equate_lib.arrays import Array
from equate_lib.calibration.separate import FEWEST_STUDENTS
from equate_lib.classical.neat import neat_conversions
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import Screening
from equate_lib.models.items import Layout
from equate_lib.responses import MISSING
from equate_lib.scoring.summed import RawScale

# The classical methods' tables would grow without use past this many steps of the raw score.
MOST_CLASSICAL_SCORES = 500


def classical_conversions(
    test: Test, screening: Screening, form: Form, ids: tuple[str, ...]
) -> list[pd.DataFrame]:
    """Where this form and the base both have responses, and share anchors directly."""
    base = test.forms[test.config.base]
    base_ids = next(iter(base.booklets().values()), ())
    if not (
        base_ids
        and base.has_responses
        and form.has_responses
        and test.config.link_target(form.name) == base.name
    ):
        return []
    sides = ((form, ids), (base, base_ids))
    # Only anchors that every student met can make an anchor score.
    anchors = [
        id
        for id in screening.used[form.name]
        if all(
            id in f.entries
            and f.entries[id].item.points
            and (f.entries[id].versions is None or id in own)
            for f, own in sides
        )
    ]
    internal = [
        id
        for id in anchors
        if all(id in own and f.entries[id].weight == form.entries[id].weight for f, own in sides)
    ]
    anchors = max(internal, [id for id in anchors if id not in ids and id not in base_ids], key=len)
    scales = [
        RawScale.of(Layout(tuple(f.entries[id].weighted() for id in own))) for f, own in sides
    ]
    if (
        not anchors
        or scales[0].unit != scales[1].unit
        or max(x.step_count for x in scales) > MOST_CLASSICAL_SCORES
    ):
        return []
    # An internal anchor score is part of the total, and so is counted in the total's units.
    weights = np.rint(
        [form.entries[id].weight / scales[0].unit if anchors is internal else 1 for id in anchors]
    ).astype(int)
    tables = [
        _frequencies(test, f, own, anchors, weights, scale)
        for (f, own), scale in zip(sides, scales, strict=True)
    ]
    if min(table.sum() for table in tables) < FEWEST_STUDENTS:
        return []
    settings = test.config.scoring
    found = neat_conversions(
        *tables,
        internal=anchors is internal,
        new_weight=settings.new_weight,
        degree=settings.smoothing_degree or None,
        extrapolate=settings.extrapolate,
    )
    return [
        pd.DataFrame(
            {
                "method": "classical",
                "kind": kind,
                "raw": scales[0].scores,
                "equated": scales[1].lowest + scales[1].unit * x[scales[0].attainable],
            }
        )
        for kind, x in found.items()
    ]


def _frequencies(
    test: Test,
    form: Form,
    ids: tuple[str, ...],
    anchors: list[str],
    weights: Array,
    scale: RawScale,
) -> Array:
    """(total, anchor score) counts of the sampled students who were given exactly these items."""
    sample = test.students[form.name].sample()
    complete = np.ones(len(sample), bool)
    for id, answers in zip(sample.items, sample.answers, strict=True):
        if id in anchors or (id in form.entries and form.entries[id].counts):
            complete &= (answers != MISSING) == (id in ids or id in anchors)
    entries = [form.entries[id] for id in anchors]
    lowest, highest = (
        np.array([f(e.item.points or [0]) for e in entries], int) for f in (min, max)
    )
    anchor = np.zeros(len(sample), int)
    for weight, low, scores in zip(
        weights, lowest, sample.scores(entries).categories.T, strict=True
    ):
        anchor += weight * (scores - low)
    shape = (scale.step_count, int(weights @ (highest - lowest)) + 1)
    cells = scale.step_of(sample.raw[complete]) * shape[1] + anchor[complete]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)
