"""One form on its own scale: from its responses, its parameter file, or both."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from equate_lib.calibration.fitting import Fit, fit
from equate_lib.calibration.precision import Precision
from equate_lib.design import Form, FormItem
from equate_lib.equating import Test
from equate_lib.errors import EstimationError
from equate_lib.linking.anchors import Estimates
from equate_lib.linking.separate import FEWEST_STUDENTS, Calibration, tabled
from equate_lib.models.items import ItemSet
from equate_lib.responses import MISSING
from equate_lib.shapes import Normal
from equate_lib.uncertainty import Uncertainty

IN_THE_BANK = "In the bank: "


def calibrate_form(test: Test, name: str) -> Calibration:
    form = test.forms[name]
    result = _given(form, centred=test.config.calibration.without_students == "centred")
    if not form.has_responses:
        return result
    operational = [entry for entry in form.entries.values() if entry.sets_scale]
    if (students := int(test.students[name].in_sample.sum())) < FEWEST_STUDENTS:
        if all(entry.item.id in result.estimates.items for entry in operational):
            return result
        raise EstimationError(
            f"Form {name} has {students} student{'s' * (students != 1)} in its calibration sample, "
            f"and a calibration needs at least {FEWEST_STUDENTS}. "
            "To score them, give the form's parameters too."
        )
    found = _fit(test, name, operational, result).require_convergence(
        f"The calibration of form {name}"
    )
    result = _with_fit(result, found, name, "separate")
    result = replace(result, population=found.populations[0], has_students=True)

    trial = [
        e
        for e in form.entries.values()
        if e.role == "field_test" and e.item.id not in result.estimates.items
    ]
    answered = (test.sample(name, trial).categories != MISSING).sum(axis=0) >= FEWEST_STUDENTS
    left_out = {
        e.item.id: "Too few students saw it, so it has no parameters"
        for e, ok in zip(trial, answered, strict=True)
        if not ok
    }
    if trial := [entry for entry in trial if entry.item.id not in left_out]:
        found = _fit(test, name, operational + trial, result)
        # A field-test item counts in no score, so its failure need not hold up the tables.
        if found.outcome.converged:
            result = _with_fit(result, found, name, "field_test")
        else:
            left_out |= {
                e.item.id: "The field-test calibration did not converge, so it has no parameters"
                for e in trial
            }
            result = replace(result, runs=(*result.runs, run_record(found, name, "field_test")))
    return replace(result, remedies={**result.remedies, **left_out})


def run_record(found: Fit, form: str, method: str, group: int = 0) -> dict[str, Any]:
    outcome, population = found.outcome, found.populations[group]
    marginal, shaped = found.options.estimator == "mml", not isinstance(population.shape, Normal)
    return {
        "form": form,
        "method": method,
        "log_likelihood": outcome.log_likelihood,
        "iterations": outcome.iterations,
        "converged": outcome.converged,
        "estimator": found.options.estimator,
        "n": sum(map(len, found.problem.samples)),
        "nodes": len(outcome.grid.nodes) if marginal else np.nan,
        "population": population.shape.name if marginal else "",
        "normality_p": outcome.normality[group],
        "skewness": population.skewness if shaped else np.nan,
        "kurtosis": population.kurtosis if shaped else np.nan,
    }


def errors_given(precision: Precision, source: str, fixed: Estimates) -> Uncertainty:
    """The errors of a fit's whole vector, with those of its fixed items carried through."""
    own = precision.errors(source)
    if not fixed.errors.known or not len(fixed.items):
        return own
    return own + precision.response_to(precision.items.layout.index(fixed.items.ids)) @ fixed.errors


def _given(form: Form, *, centred: bool) -> Calibration:
    if form.given is None or form.table is None:
        return Calibration(Estimates.exact(ItemSet.of([])))
    table = form.table
    if "caution" in table:
        table = table.assign(caution=[text and IN_THE_BANK + text for text in table["caution"]])
    # Each form's table is its own source, even where two forms name one file.
    return tabled(form.given, table, f"table:{form.name}", centred=centred)


def _fit(test: Test, name: str, entries: Sequence[FormItem], so_far: Calibration) -> Fit:
    known = so_far.estimates.items
    return fit(
        [known[e.item.id][0] if e.item.id in known else e.item for e in entries],
        [test.sample(name, entries)],
        test.options(name),
        known=known,
        fixed=[e.item.id for e in entries if e.item.id in known],
        populations=[so_far.population] if so_far.has_students else None,
    )


def _with_fit(so_far: Calibration, found: Fit, form: str, method: str) -> Calibration:
    estimates = so_far.estimates
    if fresh := [id for id in found.items.ids if id not in estimates.items]:
        fixed = estimates.select([id for id in found.items.ids if id not in fresh])
        errors = errors_given(found.precision(), f"{method}:{form}", fixed)[
            : len(found.items.values)
        ]
        # Errors for a few items would pass for the errors of a table that has none.
        if len(estimates.items) and not estimates.errors.known:
            errors = Uncertainty.unknown(errors.size)
        estimates = estimates.extended(Estimates(found.items, errors))
    remedies = {**so_far.remedies, **found.remedies}
    return replace(
        so_far,
        estimates=estimates,
        remedies=remedies,
        runs=(*so_far.runs, run_record(found, form, method)),
    )
