"""Conversions that do not rest on IRT, from the two groups' total and anchor scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers
from equate_lib.calibration.forms import fewest_to_estimate
from equate_lib.classical.neat import neat_conversions
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import Screening
from equate_lib.models.items import Layout
from equate_lib.responses import MISSING
from equate_lib.scoring.summed import RawScale

# The classical methods' tables would grow without use past this many steps of the raw score.
MOST_CLASSICAL_SCORES = 500


# A form with the scored items of one of its versions.
Side = tuple[Form, tuple[str, ...]]


@dataclass(frozen=True)
class AnchorDesign:
    """Two groups' counts by (total, anchor score), each in steps from its lowest."""

    anchors: list[str]
    weights: Integers  # the steps that a point of each anchor adds to the anchor score
    internal: bool
    new_counts: Array
    base_counts: Array


def anchor_design(test: Test, used: Sequence[str], new: Side, base: Form) -> AnchorDesign | None:
    """None unless enough students on each form were given the same total and the same anchors."""
    form, base_side = new[0], (base, base.first_booklet())
    if not (base.first_booklet() and base.has_responses and form.has_responses):
        return None
    if form.is_tailored or base.is_tailored:
        return None  # Those who took one path were chosen by their scores.
    anchors, internal = _anchor_test(used, new, base_side)
    new_scale, base_scale = _raw_scale(*new), _raw_scale(*base_side)
    too_fine = max(new_scale.step_count, base_scale.step_count) > MOST_CLASSICAL_SCORES
    if not anchors or new_scale.unit != base_scale.unit or too_fine:
        return None
    # An internal anchor score is part of the total, and so is counted in the total's units.
    in_units = [form.entries[id].weight / new_scale.unit if internal else 1 for id in anchors]
    weights = np.rint(in_units).astype(int)
    new_counts = _frequencies(test, *new, anchors, weights, new_scale)
    base_counts = _frequencies(test, *base_side, anchors, weights, base_scale)
    if min(new_counts.sum(), base_counts.sum()) < fewest_to_estimate(test):
        return None
    return AnchorDesign(anchors, weights, internal, new_counts, base_counts)


def classical_conversions(
    test: Test, screening: Screening, form: Form, ids: tuple[str, ...]
) -> list[pd.DataFrame]:
    """Where this form and the base both have responses, and share anchors directly."""
    base, settings = test.forms[test.config.base], test.config.scoring
    if test.config.link_target(form.name) != base.name or form.pre_equated:
        return []
    if not (design := anchor_design(test, screening.used[form.name], (form, ids), base)):
        return []
    conversions = neat_conversions(
        design.new_counts,
        design.base_counts,
        internal=design.internal,
        new_weight=settings.new_weight,
        degree=settings.smoothing_degree or None,
        extrapolate=settings.extrapolate,
    )
    new_scale, base_scale = _raw_scale(form, ids), _raw_scale(base, base.first_booklet())
    frames = []
    for kind, steps in conversions.items():
        equated = base_scale.lowest + base_scale.unit * steps[new_scale.attainable]
        columns = {"method": "classical", "kind": kind, "raw": new_scale.scores, "equated": equated}
        frames.append(pd.DataFrame(columns))
    return frames


def _anchor_test(used: Sequence[str], new: Side, base: Side) -> tuple[list[str], bool]:
    """The internal anchors or, if they are more, the external ones; and whether it is the first."""

    def met_by_everyone(id: str, form: Form, scored: tuple[str, ...]) -> bool:
        entry = form.entries.get(id)
        return bool(entry and entry.item.points and (entry.versions is None or id in scored))

    (new_form, new_ids), (base_form, base_ids) = new, base
    usable = [id for id in used if met_by_everyone(id, *new) and met_by_everyone(id, *base)]
    in_both = [id for id in usable if id in new_ids and id in base_ids]
    internal = [id for id in in_both if new_form.entries[id].weight == base_form.entries[id].weight]
    external = [id for id in usable if id not in new_ids and id not in base_ids]
    return (external, False) if len(external) > len(internal) else (internal, True)


def _raw_scale(form: Form, ids: tuple[str, ...]) -> RawScale:
    return RawScale.of(Layout(tuple(form.entries[id].weighted() for id in ids)))


def _frequencies(
    test: Test,
    form: Form,
    ids: tuple[str, ...],
    anchors: list[str],
    weights: Integers,
    scale: RawScale,
) -> Array:
    """(total, anchor score) counts of the sampled students who were given exactly these items."""
    sample = test.students[form.name].sample()
    complete = np.ones(len(sample), bool)
    for id in sample.items:
        if id in anchors or (id in form.entries and form.entries[id].counts):
            complete &= (sample.answers_to(id) != MISSING) == (id in ids or id in anchors)
    entries = [form.entries[id] for id in anchors]
    lowest, highest = (
        np.array([f(e.item.points or [0]) for e in entries], int) for f in (min, max)
    )
    anchor = np.zeros(len(sample), int)
    for weight, low, scores in zip(
        weights, lowest, sample.scores(entries).dense().categories.T, strict=True
    ):
        anchor += weight * (scores - low)
    shape = (scale.step_count, int(weights @ (highest - lowest)) + 1)
    cells = scale.step_of(sample.raw[complete]) * shape[1] + anchor[complete]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)
