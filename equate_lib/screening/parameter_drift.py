"""Screens a form's responses against the parameters that were given for it.

Each item keeps its curves but may shift along theta. The shifts and the students' distribution are
estimated together by EM, with the median shift held at 0, so that drifted items neither hide one
another nor bend the scale.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from equate_lib.arrays import Array, Integers, ratio
from equate_lib.calibration.e_step import Expectations, e_step
from equate_lib.calibration.remedies import FEWEST_BEHIND_A_TABLE
from equate_lib.calibration.sample import Sample
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.design import FEWEST_TO_SCREEN
from equate_lib.equating import Test
from equate_lib.linking.anchors import Anchors
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet
from equate_lib.scales import Link, Population, Quadrature
from equate_lib.screening.curve_drift import Gaps
from equate_lib.screening.trail import DRIFT_RULE

FEWEST_RESPONSES = 10
# In SDs of ability. An item that everyone answers rightly has no finite shift.
LARGEST_SHIFT, TOLERANCE, MOST_CYCLES = 4.0, 1e-3, 50
# The median of a squared standard normal variable.
MEDIAN_SQUARE = 0.455


def parameter_drift(test: Test, name: str, calibration: SeparateCalibration) -> pd.DataFrame:
    """A row for each given item that enough students answered; none for too few such items."""
    form, limits = test.forms[name], test.config.anchors.limits
    held = calibration.estimates.items if form.is_special else form.given or ()
    entries = [e for id, e in form.entries.items() if e.sets_scale and id in held]
    responses = test.sample(name, entries)
    n = pd.Series(responses.counts_by_item(), responses.items)
    n = n[n >= max(FEWEST_RESPONSES, test.config.min_cell)]
    if len(n) < FEWEST_TO_SCREEN:
        return pd.DataFrame()
    given = calibration.estimates.select(list(n.index))
    sample = Sample.of(responses.select(given.items.ids), given.items.layout, test.threads)
    shifts, population, expectations = _fit_shifts(sample, given.items, calibration)

    variances = sampling_variances(given.items.shifted(shifts), expectations, population)
    if given.errors.known:
        variances += stated_variances(given, population)
    else:
        variances += implied_variances(shifts, variances, n.to_numpy())
    change, p = np.abs(shifts) / population.sd, special.chdtrc(1, shifts**2 / variances)
    return pd.DataFrame(
        {
            "item": n.index,
            "n": n.to_numpy(),
            "displacement": shifts,
            "se": np.sqrt(variances),
            "change": change,
            "change_p": p,
            "flagged": (change > limits.shift) & (p < limits.p),
        }
    )


def _fit_shifts(
    sample: Sample, items: ItemSet, calibration: SeparateCalibration
) -> tuple[Array, Population, Expectations]:
    """Positive is harder than given."""
    shifts, population = np.zeros(len(items)), calibration.population
    largest = LARGEST_SHIFT * population.sd
    for _ in range(MOST_CYCLES):
        moved = items.shifted(shifts)
        e = e_step(sample, moved, population.place(Quadrature.standard_normal(0.2, 5)), np.float32)
        improved = shifts + scoring_steps(moved, e, population)
        centre, students = float(np.median(improved)), e.population()
        # A handful of students can look all alike, and the grid would then shrink to a point.
        sd = max(students.sd, calibration.population.sd / 2)
        population = replace(population, mean=students.mean - centre, sd=sd)
        before, shifts = shifts, (improved - centre).clip(-largest, largest)
        if np.abs(shifts - before).max() < TOLERANCE * population.sd:
            break
    return shifts, population, e


def scoring_steps(items: ItemSet, e: Expectations, population: Population) -> Array:
    """(item,): one step of Fisher scoring in each item's shift, on the expected counts."""
    gradient = -(e.counts * items.dlog_dtheta(e.nodes)).sum(axis=(1, 2))
    steps = ratio(gradient, shift_information(items, e).sum(axis=1))
    return np.nan_to_num(steps).clip(-population.sd / 2, population.sd / 2)


def shift_information(items: ItemSet, e: Expectations) -> Array:
    """(item, node): about an item's shift, from the students at each node."""
    information: Array = e.counts.sum(axis=2) * items.information(e.nodes)
    return information


def sampling_variances(items: ItemSet, e: Expectations, population: Population) -> Array:
    """An item tells less about its shift by the share that it has in placing the students."""
    information = shift_information(items, e)
    about_theta = information.sum(axis=0) / e.students.clip(1e-9) + population.sd**-2
    own_share = (items.information(e.nodes) / about_theta).clip(0, 0.9)
    variances: Array = 1 / (information * (1 - own_share)).sum(axis=1).clip(1e-9)
    return variances


def stated_variances(given: Estimates, population: Population) -> Array:
    """(item,): of the given difficulties, from their table's errors."""
    gaps = Gaps.of(Anchors(given.items, given.items), Link(), population)
    errors = gaps.shift_derivatives(given.items, gaps.theta) @ given.errors
    return np.square(errors.standard_errors())


def implied_variances(shifts: Array, sampling: Array, n: Integers) -> Array:
    """The same for a table without errors. The scatter shows how many students it had."""
    per_student = n * sampling
    one_over_students = np.median((shifts**2 / MEDIAN_SQUARE - sampling) / per_student)
    variances: Array = per_student * np.clip(one_over_students, 0, 1 / FEWEST_BEHIND_A_TABLE)
    return variances


def with_parameter_drift(anchors: pd.DataFrame, drift: pd.DataFrame) -> pd.DataFrame:
    """An anchor whose responses do not match its given parameters is flagged for that.

    It stays in the link, which rests on the given parameters alone.
    """
    if drift.empty:
        return anchors
    screened = drift.set_index("item").reindex(anchors["item"]).set_axis(anchors.index)
    drifted = screened["flagged"].eq(True) & ~anchors["flagged"].astype(bool)
    anchors = anchors.assign(flagged=anchors["flagged"] | drifted)
    anchors.loc[drifted, ["change", "change_p"]] = screened.loc[drifted, ["change", "change_p"]]
    unexplained = drifted & (anchors["reason"] == "")
    anchors.loc[unexplained, "reason"] = "Its responses do not match its given parameters"
    anchors.loc[unexplained, "decided_by"] = DRIFT_RULE
    return anchors
