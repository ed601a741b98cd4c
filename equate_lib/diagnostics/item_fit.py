"""How well each form's own calibration fits, and the watch list that follows from it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from equate_lib.arrays import Array
from equate_lib.calibration.e_step import e_step
from equate_lib.calibration.sample import Sample
from equate_lib.calibration.separate import FEWEST_STUDENTS, SeparateCalibration
from equate_lib.classical.correlations import first_eigenvalues
from equate_lib.config.settings import Flags
from equate_lib.diagnostics.curve_fit import rmsd, score_curves
from equate_lib.diagnostics.residuals import residual_fit
from equate_lib.diagnostics.summed_fit import s_x2
from equate_lib.equating import Test
from equate_lib.models.items import ItemSet
from equate_lib.scales import Population, Quadrature
from equate_lib.scoring.abilities import abilities, marginal_reliability
from equate_lib.tables import Tables, gathered, labelled, stacked


def assess_fit(test: Test, calibrations: Mapping[str, SeparateCalibration]) -> Tables:
    return gathered(
        {
            name: labelled(frame, form=form)
            for name, frame in _assess(test, form, calibrations[form]).items()
        }
        for form, students in test.students.items()
        if students.in_sample.sum() >= FEWEST_STUDENTS
    )


def _assess(test: Test, name: str, calibration: SeparateCalibration) -> Tables:
    form, settings, population = test.forms[name], test.config.calibration, calibration.population
    entries = [
        e
        for id, e in form.entries.items()
        if id in calibration.estimates.items and e.role != "unscored"
    ]
    items = calibration.estimates.items.select([entry.item.id for entry in entries])
    responses = test.sample(name, entries)
    # Field-test items are judged against abilities and scores that they had no part in.
    operational = np.array([entry.sets_scale for entry in entries])
    core = items.select([entry.item.id for entry in entries if entry.sets_scale])
    whole = Sample.of(responses, items.layout, test.threads)
    sample = (
        whole
        if operational.all()
        else Sample.of(responses.select(core.ids), core.layout, test.threads)
    )

    theta = abilities(
        sample, core, population, "ml" if settings.estimator == "jml" else settings.fit_ability
    )[0]
    residuals = residual_fit(responses, items, theta)
    expectations = e_step(
        whole, items, population.place(Quadrature.standard_normal(0.2, 5)), np.float32
    )
    summed = np.full((2, len(items)), np.nan)
    estimated = np.array([len(core[i.id][1]) - (i.model.slope != "free") for i in core.items])
    given = np.array([form.given is not None and id in form.given for id in core.ids])
    summed[:, operational] = s_x2(sample.responses, core, population.place(), estimated * ~given)

    q3 = pd.DataFrame(residuals.q3, items.ids, items.ids).mask(np.eye(len(items), dtype=bool))
    mean_q3 = pd.Series(q3.loc[operational, operational].to_numpy().ravel()).mean()
    above_mean = (q3 - mean_q3).fillna(-np.inf)
    table = pd.DataFrame(
        {
            "item": items.ids,
            "infit": residuals.infit,
            "outfit": residuals.outfit,
            "s_x2": summed[0],
            "df": summed[1],
            "p": special.chdtrc(summed[1], summed[0]),
            "rmsd": rmsd(items, expectations),
            "q3": q3.max().to_numpy() - mean_q3,
            "q3_with": above_mean.idxmax().to_numpy(),
        }
    )
    table["flags"] = _flags(table, test.config.flags, expectations.counts.sum(axis=(1, 2)))
    observed, expected = score_curves(items, expectations, max(test.config.min_cell, 5))
    curves = (
        pd.DataFrame(
            {
                "item": items.ids[row],
                "theta": expectations.nodes,
                "observed": observed[row],
                "expected": expected[row],
            }
        )
        for row in np.flatnonzero(
            table["flags"].str.contains("fit|curve") | table["item"].isin(calibration.remedies)
        )
    )
    return {
        "item_fit": table,
        "form_fit": _form_fit(
            core, population, residuals.q3[np.ix_(operational, operational)], mean_q3
        ),
        "fit_curves": stacked(curves),
    }


def _flags(table: pd.DataFrame, limits: Flags, students: Array) -> list[str]:
    """By effect size. A small sample must also show more than its noise."""
    low, high = limits.mean_square
    raised = pd.DataFrame(
        {
            "infit": (table["infit"] < low) | (table["infit"] > high),
            "off its curve": table["rmsd"]
            > np.maximum(limits.rmsd, 1.5 / np.sqrt(students.clip(1))),
            "local dependence": table["q3"] > np.maximum(limits.q3, 4 / np.sqrt(students.clip(1))),
        }
    )
    return ["; ".join(raised.columns[row]) for row in raised.to_numpy()]


def _form_fit(items: ItemSet, population: Population, q3: Array, mean_q3: float) -> pd.DataFrame:
    row = {
        "marginal_reliability": marginal_reliability(items, population),
        "mean_q3": mean_q3,
        "residual_eigenvalue": first_eigenvalues(q3)[0],
    }
    return pd.DataFrame([row])
