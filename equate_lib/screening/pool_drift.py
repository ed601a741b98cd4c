"""Screens an adaptive form's responses against the bank, item by item and group by group."""

from collections.abc import Mapping
from itertools import compress

import numpy as np
import pandas as pd
from scipy import special

from equate_lib.arrays import Array, Mask, ratio
from equate_lib.calibration.left_out import Posteriors, grid_for
from equate_lib.calibration.pool import banked_pool
from equate_lib.calibration.sample import Sample
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.config.settings import Decision
from equate_lib.design import FEWEST_TO_SCREEN
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import PoolShifts
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet
from equate_lib.models.tables import tabled_errors
from equate_lib.readers.table import fold
from equate_lib.scales import Link, Population
from equate_lib.screening.parameter_drift import (
    FEWEST_RESPONSES,
    implied_variances,
    shift_information,
    stated_variances,
)
from equate_lib.screening.pool_groups import group_table, pool_groups
from equate_lib.screening.pool_shifts import settle_pool, single_shifts
from equate_lib.screening.trail import DRIFT_RULE
from equate_lib.tables import Tables

NOT_TESTED, FLAGGED = "Too few responses to test", "Its responses do not match its banked curve"
ERRORS_AT_ONCE = 100


def screen_pool(
    test: Test, name: str, calibration: SeparateCalibration
) -> tuple[PoolShifts | None, Tables]:
    """`anchors` has a row for each banked item that was given. No shifts without enough data."""
    form, limits, bank = test.forms[name], test.config.anchors.limits, banked_pool(test, name)
    exposures = test.students[name].exposures()
    ids = [id for id in bank.estimates.items.ids if exposures[id] and form.entries[id].sets_scale]
    items = bank.estimates.items.select(ids)
    responses = test.sample(name, [form.entries[id] for id in ids])
    n = responses.counts_by_item()
    tested = n >= max(FEWEST_RESPONSES, test.config.min_cell)
    table = pd.DataFrame({"item": ids, "n": np.where(tested, n, np.nan)})
    if tested.sum() < FEWEST_TO_SCREEN or not calibration.has_students:
        untested = table.assign(flagged=False, change=np.nan)
        return None, {"anchors": _with_verdicts(untested, _decisions(test, name))}

    sample = Sample.of(responses, items.layout, test.threads)
    population = calibration.population
    if name in test.linked_forms:
        population = _on_the_bank(calibration, items)
    stated = _stated_variances(test, items, population)

    def of_bank(shifts: Array, sampling: Array) -> Array:
        implied = np.zeros(len(ids))
        implied[tested] = implied_variances(shifts[tested], sampling[tested], n[tested])
        return np.where(np.isnan(stated), implied, stated)

    def is_flagged(shifts: Array, p: Array, sd: float) -> Mask:
        return tested & (np.abs(shifts) > limits.shift * sd) & (p < limits.p)

    def has_moved(shifts: Array, sampling: Array, group: Population) -> Mask:
        chi2 = shifts**2 / (sampling + of_bank(shifts, sampling))
        return is_flagged(shifts, special.chdtrc(1, chi2), group.sd)

    held, start, population, e = settle_pool(sample, items, population, has_moved)
    posteriors = Posteriors.of(sample, items.shifted(held), grid_for(sample, items, population))
    found = single_shifts(sample, items, held, start, posteriors, population.sd)
    # The likelihood ratio holds for a few responses, where a shift over its error does not.
    sampling = np.nan_to_num(ratio(found.shift**2, found.chi2), nan=1e6)
    sampling = np.where(found.chi2 < 1, np.fmin(found.variance, 1e6), sampling)
    from_bank = of_bank(found.shift, sampling)
    p = special.chdtrc(1, found.chi2 * sampling / (sampling + from_bank))
    statistics = {
        "displacement": found.shift,
        "se_displacement": np.sqrt(found.variance + from_bank),
        "change": np.abs(found.shift) / population.sd,
        "change_p": p,
    }
    table = table.assign(
        **{column: np.where(tested, values, np.nan) for column, values in statistics.items()},
        flagged=is_flagged(found.shift, p, population.sd),
    )
    table = _with_verdicts(table, _decisions(test, name))

    information, groups = shift_information(items, e), pool_groups(test, name, ids, n)
    shifts = PoolShifts(
        tuple(ids),
        np.where(tested & ~table["used"], found.shift, 0),
        population,
        e.nodes,
        information / information.sum(axis=0).clip(1e-30),
        groups,
    )
    return shifts, {"anchors": table, "pool_drift": group_table(table, groups, population.sd)}


def _on_the_bank(calibration: SeparateCalibration, banked: ItemSet) -> Population:
    """Roughly, for a recalibrated form, whose group is standard."""
    own = calibration.estimates.items.select(banked.ids)
    slope = float(np.median(own.steepness()) / np.median(banked.steepness()))
    intercept = float(np.median(banked.locations() - slope * own.locations()))
    return calibration.population.rescale(Link(slope, intercept))


def _stated_variances(test: Test, items: ItemSet, population: Population) -> Array:
    """(item,): of each banked difficulty; NaN for an item whose row has no errors."""
    table = test.forms[test.config.base].table
    assert table is not None
    errors = table.set_index("item").filter(regex=r"^se_[abc]\d*$").loc[list(items.ids)]
    stating = list(compress(items.ids, errors.astype(float).gt(0).any(axis=1)))
    variances = np.full(len(items), np.nan)
    for start in range(0, len(stating), ERRORS_AT_ONCE):
        some = items.select(stating[start : start + ERRORS_AT_ONCE])
        estimates = Estimates(some, tabled_errors(some, table, "bank", population))
        variances[items.layout.rows(some.ids)] = stated_variances(estimates, population)
    return variances


def _decisions(test: Test, name: str) -> dict[str, Decision]:
    return {fold(x.item): x for x in test.config.anchors.decisions if x.form in (None, name)}


def _with_verdicts(table: pd.DataFrame, decisions: Mapping[str, Decision]) -> pd.DataFrame:
    """An item is `used` if it is taken to be as the bank has it."""
    verdicts = []
    for id, flagged, change in table[["item", "flagged", "change"]].to_numpy():
        if decision := decisions.get(fold(id)):
            verdicts.append((decision.action == "keep", decision.reason, decision.by or "Staff"))
        elif flagged:
            verdicts.append((False, FLAGGED, DRIFT_RULE))
        else:
            verdicts.append((True, NOT_TESTED if np.isnan(change) else "", ""))
    columns = pd.DataFrame(verdicts, columns=["used", "reason", "decided_by"])
    return table.join(columns).assign(needs_decision=False)
