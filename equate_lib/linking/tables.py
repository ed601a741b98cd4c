"""The tables of constants, parameters, remedies and populations under every method."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.arrays import Array
from equate_lib.calibration.remedies import Remedy
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import Links, Screening
from equate_lib.models.tables import parameter_columns, to_table
from equate_lib.readers.table import number
from equate_lib.scales import Population
from equate_lib.tables import Tables, labelled, stacked


def link_tables(test: Test, screening: Screening, links: Links) -> Tables:
    separate = {
        name: calibration
        for name, calibration in screening.calibrations.items()
        if not test.forms[name].pre_equated
    }
    runs = [run for calibration in separate.values() for run in calibration.runs]
    runs += [run for solution in links.solutions.values() for run in solution.runs]
    constants = [
        _constants(test, screening, links, name, method) for name, method in _linked(test, links)
    ]
    not_applicable = [
        {"form": name, "method": method, "reason": reason}
        for method, solution in links.solutions.items()
        for name, reason in solution.reasons.items()
    ]
    densities = [
        _density(name, links.forms[name].population)
        for name, calibration in separate.items()
        if calibration.has_students and test.config.calibration.estimator == "mml"
    ]
    return {
        "calibration": pd.DataFrame(runs),
        "parameters": _parameters(test, separate, links),
        "remedies": _remedies(test, screening, links),
        "linking": pd.DataFrame(constants + _kept(test, screening)),
        "not_applicable": pd.DataFrame(not_applicable),
        "populations": stacked(densities),
    }


def _linked(test: Test, links: Links) -> list[tuple[str, str]]:
    """Each form with each method that could link it."""
    return [
        (name, method)
        for name in test.linked_forms
        for method, solution in links.solutions.items()
        if name in solution.forms
    ]


def _kept(test: Test, screening: Screening) -> list[dict[str, Any]]:
    """An adaptive form that keeps the bank's parameters is on its scale from the start."""
    rows = []
    for name, form in test.forms.items():
        if form.keeps_bank:
            group = screening.calibrations[name].population
            row = {"form": name, "method": "pre_equated", "A": 1.0, "B": 0.0, "official": True}
            if screening.group_is_known(test, name):
                row |= {"mean": group.mean, "sd": group.sd}
            rows.append(row | {"link_to": test.config.base})
    return rows


def _parameters(
    test: Test, separate: Mapping[str, SeparateCalibration], links: Links
) -> pd.DataFrame:
    linked = _linked(test, links)
    # Concurrent calibration alone estimates the base form's items again.
    if any(method == "concurrent" for _, method in linked):
        linked.append((test.config.base, "concurrent"))
    estimates = {
        (name, "pre_equated" if test.forms[name].keeps_bank else "separate"): x.estimates
        for name, x in separate.items()
    }
    for name, method in linked:
        estimates[name, method] = links.solutions[method].forms[name].estimates
    table = stacked(
        labelled(
            to_table(x.items, test.config.D, x.errors.only(anchors=False)), form=name, method=method
        )
        for (name, method), x in estimates.items()
    )
    return table[["form", "method", "item", "model", "D", *parameter_columns(table.columns)]]


def _remedies(test: Test, screening: Screening, links: Links) -> pd.DataFrame:
    rows = []
    for form in sorted(test.forms.values(), key=lambda form: form.pre_equated):
        remedies = screening.calibrations[form.name].remedies
        if not form.pre_equated:
            remedies = {**remedies, **links.forms[form.name].remedies}
        is_only_a_base = form.name == test.config.base and (
            len(test.forms) > 1 or not form.has_responses
        )
        if not is_only_a_base:
            # What was wrong with a banked item is wrong with the form that is scored by it.
            remedies = {
                id: replace(remedy, banked=False)
                for id, remedy in remedies.items()
                if id in form.entries and (form.entries[id].counts or not form.pre_equated)
            }
        if form.is_adaptive and form.name in test.students:
            exposures = test.students[form.name].exposures()
            remedies = {id: remedy for id, remedy in remedies.items() if exposures.get(id)}
        rows += [_remedy_row(form.name, id, x) for id, x in remedies.items() if id in form.entries]
    return pd.DataFrame(rows)


def _remedy_row(form: str, id: str, remedy: Remedy) -> dict[str, str]:
    return {
        "form": form,
        "item": id,
        "remedy": str(remedy),
        "kind": "caution" if remedy.banked and remedy.kind != "thin" else remedy.kind,
        "fault": remedy.finding,
        "action": remedy.action,
    }


def _density(name: str, population: Population) -> pd.DataFrame:
    theta = population.mean + population.sd * np.linspace(-4, 4, 65)
    normal = Population(population.mean, population.sd)
    return pd.DataFrame(
        {
            "form": name,
            "theta": theta,
            "density": np.exp(population.log_density(theta)).round(12),
            "normal": np.exp(normal.log_density(theta)),
        }
    )


def _constants(
    test: Test, screening: Screening, links: Links, name: str, method: str
) -> dict[str, Any]:
    linked = links.solutions[method].forms[name]
    estimate = linked.link
    sampling = estimate.errors.only(anchors=False)
    from_students = sampling.standard_errors()
    from_anchors = estimate.errors.only(anchors=True).standard_errors()
    from_bank = bank_errors(test, screening, name)
    group_is_known = screening.group_is_known(test, name)
    return {
        "form": name,
        "method": method,
        "A": estimate.link.slope,
        "B": estimate.link.intercept,
        **_error_columns(from_students),
        "mean": linked.population.mean if group_is_known else np.nan,
        "sd": linked.population.sd if group_is_known else np.nan,
        "n_anchors": len(screening.used[name]),
        "official": method == links.official,
        "cov_AB": sampling.covariance()[0, 1] if sampling.known else np.nan,
        **_error_columns(from_anchors, "_anchors"),
        **_error_columns(from_bank, "_bank"),
        **_error_columns(_total(from_students, from_anchors, from_bank), "_total"),
        "loss": estimate.loss,
        "link_to": test.config.link_target(name),
    }


def _error_columns(errors: Array, suffix: str = "") -> dict[str, float]:
    of_slope, of_intercept = errors
    return {f"se_A{suffix}": of_slope, f"se_B{suffix}": of_intercept}


def _total(*errors: Array) -> Array:
    """The root of the sum of the squares of those that are known; NaN if none is."""
    variances = np.square(errors)
    return np.where(np.isnan(variances).all(axis=0), np.nan, np.sqrt(np.nansum(variances, axis=0)))


def bank_errors(test: Test, screening: Screening, name: str) -> Array:
    """The errors of A and B in the links that banked these anchors: their mean, as all shared."""
    table = test.forms[test.config.base].table
    first = next(
        form for form in reversed(test.config.path_to_base(name)) if form in screening.used
    )
    if table is None or "scale_se_b" not in table:
        return np.full(2, np.nan)
    rows = table[table["item"].isin(screening.used[first])].reindex(
        columns=["scale_se_a", "scale_se_b"]
    )
    return rows.map(lambda text: number(str(text)) or 0.0).mean().to_numpy()
