"""One form on its own scale: from its responses, its parameter file, or both."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from equate_lib.calibration.fitting import Fit, Options, fit, informative_counts
from equate_lib.calibration.pool import (
    TOO_THIN_TO_REFIT,
    banked_pool,
    linking_items,
    with_slope_prior,
)
from equate_lib.calibration.precision import Precision
from equate_lib.calibration.priors import Priors, stated_priors
from equate_lib.calibration.remedies import FEWEST_BEHIND_A_TABLE, Remedy
from equate_lib.calibration.sample import Sample
from equate_lib.calibration.separate import FEWEST_STUDENTS, SeparateCalibration, tabled
from equate_lib.config.choices import Distribution
from equate_lib.design import FEWEST_TO_SCREEN, FormItem
from equate_lib.equating import Test
from equate_lib.errors import InputError, listing
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet, Layout
from equate_lib.readers.table import fold
from equate_lib.scales import Quadrature
from equate_lib.shapes import Normal
from equate_lib.uncertainty import Uncertainty

TOO_FEW = Remedy("no_parameters", "Too few students saw it, so it has no parameters")
UNSETTLED = Remedy(
    "no_parameters", "The field-test calibration did not converge, so it has no parameters"
)


def calibrate_form(
    test: Test, name: str, distribution: Distribution | None = None
) -> SeparateCalibration:
    """Items in the form's parameter file are held there, and its responses give the rest.

    An adaptive form's file is the bank. `distribution` stands in for the config's.
    """
    form = test.forms[name]
    given = banked_pool(test, name) if name in test.pools else given_calibration(test, name)
    if not (form.has_responses and _has_enough_students(test, name)):
        return given
    if form.is_adaptive and name in test.linked_forms:
        return _recalibrate_pool(test, name, given, distribution)
    method = "pre_equated" if form.keeps_bank else "separate"
    return calibrate_around(test, name, given, method, distribution)


def _recalibrate_pool(
    test: Test, name: str, bank: SeparateCalibration, distribution: Distribution | None
) -> SeparateCalibration:
    """With the group standard. Thinly seen items stay in the fit, at their banked curves."""
    operational = [entry for entry in test.forms[name].entries.values() if entry.sets_scale]
    held = _fit(test, name, operational, bank, distribution)
    responses = held.problem.samples[0].responses
    to_standard = replace(bank, population=held.populations[0]).from_standard().inverse()
    start, fewest = (
        held.items.rescale(to_standard),
        max(FEWEST_BEHIND_A_TABLE, test.config.min_cell),
    )
    thin = list(compress(responses.items, responses.counts_by_item() < fewest))
    if len(start) - len(thin) < FEWEST_TO_SCREEN:
        raise InputError(
            f"Form {name} cannot be recalibrated: too few of its items have {fewest} responses. "
            "Set the form's recalibrate to false, and linking.official to pre_equated."
        )
    found = fit(
        start.items,
        [responses],
        with_slope_prior(held.options),
        known=start,
        fixed=thin,
        populations=[held.populations[0].rescale(to_standard)],
        anchored=False,
    )
    found.require_convergence(f"The recalibration of form {name}")
    as_banked = SeparateCalibration(
        Estimates.exact(start.select(thin)), remedies=dict.fromkeys(thin, TOO_THIN_TO_REFIT)
    )
    calibration = _with_fit(test, as_banked, found, name, "separate")
    calibration = replace(calibration, population=found.populations[0], has_students=True)
    # The test of normality was made with the bank held.
    run = calibration.runs[0] | {"normality_p": held.outcome.normality[0]}
    return _with_field_test(test, name, operational, replace(calibration, runs=(run,)))


def calibrate_around(
    test: Test,
    name: str,
    given: SeparateCalibration,
    method: str,
    distribution: Distribution | None = None,
) -> SeparateCalibration:
    """The group and the form's other items, with the `given` ones held. `method` names the run."""
    operational = [entry for entry in test.forms[name].entries.values() if entry.sets_scale]
    found = _fit(test, name, operational, given, distribution)
    found.require_convergence(f"The calibration of form {name}")
    calibration = _with_fit(test, given, found, name, method)
    calibration = replace(calibration, population=found.populations[0], has_students=True)
    return _with_field_test(test, name, operational, calibration)


def require_calibratable(test: Test, name: str) -> None:
    """Refuses what `calibrate_form` would refuse before its first cycle."""
    form = test.forms[name]
    if form.is_special or not _has_enough_students(test, name):
        return
    if name in test.pools:
        return
    entries = [entry for entry in form.entries.values() if entry.sets_scale]
    layout = Layout(tuple(entry.item for entry in entries))
    sample = Sample.of(test.sample(name, entries), layout, test.threads)
    fixed = [id for id in layout.ids if id in (form.given or ())]
    informative_counts([sample], fit_options(test, name), fixed)


def fewest_to_estimate(test: Test) -> int:
    """An estimate is shared, so it may not rest on fewer than `min_cell` students either."""
    return max(FEWEST_STUDENTS, test.config.min_cell)


def rarely_seen(test: Test, name: str) -> list[str]:
    """The items of the form's scale that some students responded to, but under `min_cell`."""
    responses = test.sample(name, [e for e in test.forms[name].entries.values() if e.sets_scale])
    counts = responses.counts_by_item()
    return list(compress(responses.items, (counts > 0) & (counts < test.config.min_cell)))


def _has_enough_students(test: Test, name: str) -> bool:
    """Too few, on the form or on one item, are refused unless the parameters are given."""
    form, students = test.forms[name], int(test.students[name].in_sample.sum())
    fewest = fewest_to_estimate(test)
    given = test.forms[test.config.base if name in test.pools else name].given or ()
    to_estimate = {id for id, e in form.entries.items() if e.sets_scale and id not in given}
    if students < fewest and to_estimate:
        noun = "student" if students == 1 else "students"
        raise InputError(
            f"Form {name} has {students} {noun} in its calibration sample, "
            f"and a calibration needs at least {fewest}. "
            "To score them, name another form or the bank under scored_from, "
            "or give the form's parameters too."
        )
    if to_estimate and (rare := [id for id in rarely_seen(test, name) if id in to_estimate]):
        raise InputError(
            f"Form {name}: fewer than {test.config.min_cell} students (min_cell) responded to "
            f"{listing(rare)}, so an estimate would give their answers away. Give the parameters "
            "of such items, or the role field_test or unscored."
        )
    return students >= fewest


def _with_field_test(
    test: Test, name: str, operational: list[FormItem], calibration: SeparateCalibration
) -> SeparateCalibration:
    """Adds the field-test items, estimated with the operational items held fixed."""
    field_test = [
        entry
        for id, entry in test.forms[name].entries.items()
        if entry.role == "field_test" and id not in calibration.estimates.items
    ]
    students = test.sample(name, field_test).counts_by_item()
    left_out = {
        entry.item.id: TOO_FEW
        for entry, n in zip(field_test, students, strict=True)
        if n < fewest_to_estimate(test)
    }
    if estimable := [entry for entry in field_test if entry.item.id not in left_out]:
        found = _fit(test, name, operational + estimable, calibration)
        # A field-test item counts in no score, so its failure need not hold up the tables.
        if found.outcome.converged:
            calibration = _with_fit(test, calibration, found, name, "field_test")
        else:
            left_out |= {entry.item.id: UNSETTLED for entry in estimable}
            runs = (*calibration.runs, run_record(found, name, "field_test"))
            calibration = replace(calibration, runs=runs)
    return replace(calibration, remedies={**calibration.remedies, **left_out})


def fit_options(test: Test, *forms: str) -> Options:
    """The test's calibration settings, with the values of c that staff fixed on these forms."""
    settings, grid = test.config.calibration, test.config.calibration.grid
    spelling = {fold(id): id for form in forms for id in test.forms[form].entries}
    fixed_guessing = {
        spelling[fold(x.item)]: x.value
        for x in test.config.interventions
        if x.value is not None and x.form in (None, *forms) and fold(x.item) in spelling
    }
    return Options(
        estimator=settings.estimator,
        priors=Priors(stated_priors(settings.priors), test.config.D),
        tolerance=settings.tolerance,
        max_cycles=settings.max_cycles,
        grid=Quadrature.standard_normal(grid.spacing, grid.reach) if grid else None,
        fixed_guessing=fixed_guessing,
        threads=test.threads,
        distribution=settings.population,
    )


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


def given_calibration(test: Test, name: str) -> SeparateCalibration:
    """What the form's parameter file says, if it has one."""
    form, centred = test.forms[name], test.config.calibration.without_students == "centred"
    if form.given is None or form.table is None:
        return SeparateCalibration(Estimates.exact(ItemSet.of([])))
    # Each form's table is its own source, even where two forms name one file.
    source, linking = f"table:{form.name}", linking_items(test, name)
    return tabled(form.given, form.table, source, centred=centred, banked=True, errors_of=linking)


def _fit(
    test: Test,
    name: str,
    entries: Sequence[FormItem],
    so_far: SeparateCalibration,
    distribution: Distribution | None = None,
) -> Fit:
    known, options = so_far.estimates.items, fit_options(test, name)
    if test.forms[name].is_adaptive and not len(known):
        options = with_slope_prior(options)
    return fit(
        [known[e.item.id][0] if e.item.id in known else e.item for e in entries],
        [test.sample(name, entries)],
        replace(options, distribution=distribution or options.distribution),
        known=known,
        fixed=[e.item.id for e in entries if e.item.id in known],
        populations=[so_far.population] if so_far.has_students else None,
    )


def _with_fit(
    test: Test, so_far: SeparateCalibration, found: Fit, form: str, method: str
) -> SeparateCalibration:
    estimates = so_far.estimates
    fresh = [id for id in found.items.ids if id not in estimates.items]
    if fresh and test.forms[form].is_adaptive:
        # Each student met other items of the pool, so their own errors average out.
        precision = found.precision(of_fixed=False)
        errors = precision.errors(f"{method}:{form}")[: len(precision.items.values)]
        estimates = estimates.extended(Estimates(precision.items, errors))
    elif fresh:
        fixed = estimates.select([id for id in found.items.ids if id not in fresh])
        errors = errors_given(found.precision(), f"{method}:{form}", fixed)
        errors = errors[: len(found.items.values)]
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
