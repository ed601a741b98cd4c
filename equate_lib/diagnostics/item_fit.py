"""How well each form's own calibration fits, and the watch list that follows from it."""

from collections.abc import Mapping
from itertools import compress

import numpy as np
import pandas as pd
from scipy import special

from equate_lib.arrays import Array, Mask
from equate_lib.calibration.e_step import Expectations, e_step
from equate_lib.calibration.forms import fewest_to_estimate
from equate_lib.calibration.pool import TOO_THIN_TO_REFIT
from equate_lib.calibration.sample import Sample
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.classical.correlations import first_eigenvalues
from equate_lib.config.settings import Flags
from equate_lib.design import Form
from equate_lib.diagnostics.curve_fit import rmsd, score_curves
from equate_lib.diagnostics.residuals import ResidualFit, residual_fit
from equate_lib.diagnostics.summed_fit import s_x2
from equate_lib.equating import Test
from equate_lib.models.items import ItemSet
from equate_lib.results.schema import conformed
from equate_lib.scales import Quadrature
from equate_lib.scoring.abilities import abilities, taken_reliability
from equate_lib.tables import Tables, gathered, labelled, stacked

# The RMSD that chance seldom passes, times the root of the students. It is larger where items are
# chosen for each student, since their chances then lie near a half.
FIXED_NOISE, TAILORED_NOISE = 1.5, 2.0


def assess_fit(test: Test, calibrations: Mapping[str, SeparateCalibration]) -> Tables:
    return gathered(
        {
            name: labelled(frame, form=form)
            for name, frame in _assess(test, form, calibrations[form]).items()
        }
        for form, students in test.students.items()
        if students.in_sample.sum() >= fewest_to_estimate(test) and not test.forms[form].is_special
    )


def _assess(test: Test, name: str, calibration: SeparateCalibration) -> Tables:
    form, settings, population = test.forms[name], test.config.calibration, calibration.population
    estimated = calibration.estimates.items
    entries = [e for id, e in form.entries.items() if id in estimated and e.role != "unscored"]
    responses, fewest = test.sample(name, entries), test.config.min_cell
    enough = responses.counts_by_item() >= max(fewest, 1)
    entries = list(compress(entries, enough))
    if not any(entry.sets_scale for entry in entries):
        return {}
    items = estimated.select([entry.item.id for entry in entries])
    if not enough.all():
        responses = responses.select(items.ids)
    # Field-test items are judged against abilities and scores that they had no part in.
    operational = np.array([entry.sets_scale for entry in entries])
    core = items.select([entry.item.id for entry in entries if entry.sets_scale])
    sample = Sample.of(responses, items.layout, test.threads)

    grid = population.place(Quadrature.standard_normal(0.2, 5))
    expectations = e_step(sample, items, grid, np.float32)
    of_form = {
        "marginal_reliability": taken_reliability(core, population, expectations, operational)
    }
    if form.is_tailored:
        # Selection by the responses would pass for misfit in summed scores and residuals alike.
        table = conformed("item_fit", pd.DataFrame({"item": items.ids})).drop(columns="form")
    else:
        if not operational.all():
            sample = Sample.of(responses.select(core.ids), core.layout, test.threads)
        estimator = "ml" if settings.estimator == "jml" else settings.fit_ability
        theta, _ = abilities(sample, core, population, estimator)
        residuals = residual_fit(responses.dense(), items, theta, fewest)
        summed, free = np.full((2, len(items)), np.nan), _free_parameters(core, form)
        summed[:, operational] = s_x2(sample.responses.dense(), core, population.place(), free)

        core_q3 = residuals.q3[np.ix_(operational, operational)]
        mean_q3 = pd.Series(np.where(np.eye(len(core), dtype=bool), np.nan, core_q3).ravel()).mean()
        of_form |= {"mean_q3": mean_q3, "residual_eigenvalue": first_eigenvalues(core_q3)[0]}
        table = _fit_table(items, residuals, summed, mean_q3)
    table["rmsd"] = rmsd(items, expectations)
    noise = TAILORED_NOISE if form.is_tailored else FIXED_NOISE
    table["flags"] = _flags(table, test.config.flags, expectations.counts.sum(axis=(1, 2)), noise)
    remedied = [id for id, x in calibration.remedies.items() if x != TOO_THIN_TO_REFIT]
    drawn = table["flags"].str.contains("fit|curve") | table["item"].isin(remedied)
    return {
        "item_fit": table,
        "form_fit": pd.DataFrame([of_form]),
        "fit_curves": _curves(items, expectations, drawn.to_numpy(), max(fewest, 5)),
    }


def _free_parameters(items: ItemSet, form: Form) -> Array:
    """(item,): how many parameters of its own each item had estimated from the form's students."""
    counts = np.diff(items.layout.offsets).astype(float)
    counts[[item.model.slope != "free" for item in items.items]] -= 1
    counts[[id in (form.given or ()) for id in items.ids]] = 0
    return counts


def _fit_table(
    items: ItemSet, residuals: ResidualFit, summed: Array, mean_q3: float
) -> pd.DataFrame:
    statistic, df = summed
    q3 = pd.DataFrame(residuals.q3, items.ids, items.ids).mask(np.eye(len(items), dtype=bool))
    return pd.DataFrame(
        {
            "item": items.ids,
            "infit": residuals.infit,
            "outfit": residuals.outfit,
            "s_x2": statistic,
            "df": df,
            "p": special.chdtrc(df, statistic),
            "q3": q3.max().to_numpy() - mean_q3,
            "q3_with": (q3 - mean_q3).fillna(-np.inf).idxmax().to_numpy(),
        }
    )


def _curves(items: ItemSet, e: Expectations, drawn: Mask, fewest: int) -> pd.DataFrame:
    observed, expected = score_curves(items, e, fewest)
    return stacked(
        pd.DataFrame(
            {"item": id, "theta": e.nodes, "observed": observed[row], "expected": expected[row]}
        )
        for row, id in enumerate(items.ids)
        if drawn[row]
    )


def _flags(table: pd.DataFrame, limits: Flags, students: Array, noise: float) -> list[str]:
    """By effect size. A small sample must also show more than its noise."""
    low, high = limits.mean_square
    raised = pd.DataFrame(
        {
            "infit": (table["infit"] < low) | (table["infit"] > high),
            "off its curve": table["rmsd"]
            > np.maximum(limits.rmsd, noise / np.sqrt(students.clip(1))),
            "local dependence": table["q3"] > np.maximum(limits.q3, 4 / np.sqrt(students.clip(1))),
        }
    )
    return ["; ".join(raised.columns[row]) for row in raised.to_numpy()]
