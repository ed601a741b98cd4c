"""Calibration, fit and abilities against other programs' stored answers."""

import numpy as np
import pandas as pd
import pytest
from harness import calibrate_as_textbook, error_ratio, gap, pair, replicate
from stored_answers import BRIGGS, BRIGGS_FORMS, MIXED, NOMINAL, SIMULATED, read, responses

import equate_lib as eq
from equate_lib.diagnostics.residuals import residual_fit
from equate_lib.models.tables import from_table
from equate_lib.responses import Responses

LOGIT_NORMAL = {"c": {"logit_normal": [-1.4, 0.5]}}


@pytest.fixture(scope="module")
def briggs(tmp_path_factory):
    return replicate(
        tmp_path_factory.mktemp("briggs"),
        forms=pair(BRIGGS_FORMS / "form1.csv", BRIGGS_FORMS / "form2.csv"),
        calibration={"fit_ability": "eap"},
        linking={"grid": {"points": 81}},
    )


@pytest.mark.parametrize(("form", "number"), [("base", 1), ("new", 2)])
def test_briggs_forms_match_mirt(briggs, form, number):
    ours = briggs("parameters", form=form, method="separate")
    theirs = read(BRIGGS, f"form{number}_parameters")
    assert gap(ours, theirs) < 1e-4
    assert error_ratio(ours, theirs) < 0.01

    names = {
        "item_total_r": "r_total",
        "item_rest_r": "r_rest",
        "alpha_if_deleted": "alpha_if_dropped",
    }
    statistics = read(BRIGGS, "item_statistics").query("form == @number").drop(columns="form")
    assert gap(briggs("item_statistics", form=form), statistics.rename(columns=names)) < 1e-6

    fit = read(BRIGGS, "item_fit").query("form == @number")
    assert gap(briggs("item_fit", form=form), fit, ["infit", "outfit", "s_x2", "df", "p"]) < 1e-3


def test_briggs_links_match_plink_and_mirt(briggs):
    assert gap(briggs.constants(), read(BRIGGS, "linking"), key="method") < 1e-4
    for method in ("fixed_anchor", "concurrent"):
        ours = briggs("parameters", method=method).drop_duplicates("item")
        assert gap(ours, read(BRIGGS, f"{method}_parameters")) < 1e-3
    likelihoods = briggs("calibration")["log_likelihood"].drop_duplicates()
    assert list(likelihoods) == pytest.approx(list(read(BRIGGS, "loglik")["loglik"]), abs=0.01)


def test_briggs_abilities_and_conversion_match(briggs):
    slope, intercept = briggs.constants().loc["stocking_lord"]
    scores, theirs = briggs("scores", form="new"), read(BRIGGS, "form2_eap")
    assert scores["eap"].to_numpy() == pytest.approx(slope * theirs["eap"] + intercept, abs=1e-4)
    assert briggs("scores", form="base")["se_eap"].to_numpy() == pytest.approx(
        read(BRIGGS, "form1_eap")["se"], abs=1e-4
    )
    ours = briggs("conversion", method="stocking_lord", kind="true_score")
    assert gap(ours, read(BRIGGS, "conversion_true_score"), key="raw") < 1e-4
    ours = briggs("conversion", method="stocking_lord", kind="observed_score")
    # plink overwrites raw 0 with 0.
    assert gap(ours, read(BRIGGS, "conversion_observed_score")[1:], key="raw") < 1e-4


def test_briggs_covariance_matches_oakes(briggs):
    theirs = (
        read(BRIGGS, "anchor_covariance")
        .query("form == 1")
        .drop(columns="form")
        .set_index("parameter")
    )
    ours = pd.read_csv(briggs.root / "t/export/base.covariance.csv", index_col=0).loc[
        theirs.index, theirs.columns
    ]
    scale = np.sqrt(np.outer(np.diag(theirs), np.diag(theirs)))
    assert np.abs((ours - theirs) / scale).max(axis=None) < 0.01


@pytest.mark.parametrize(
    ("name", "model", "priors"),
    [
        ("1pl", "1pl", "none"),
        ("beta", "3pl", "default"),
        ("logit_normal", "3pl", LOGIT_NORMAL),
        ("lognormal_slope", "3pl", LOGIT_NORMAL | {"a": {"lognormal": [0.2, 0.3]}}),
        ("normal_slope", "3pl", LOGIT_NORMAL | {"a": {"normal": [1.2, 0.3]}}),
    ],
)
def test_the_1pl_and_the_3pl_under_each_prior_match_mirt(name, model, priors):
    fit = calibrate_as_textbook(responses(SIMULATED, "guessing_responses"), model, priors=priors)
    assert gap(fit.parameters, read(SIMULATED, f"guessing_{name}")) < 1e-3


@pytest.mark.parametrize("model", ["gpcm", "grm"])
def test_mixed_formats_match_mirt(model):
    name = f"sim_{model}"
    forms = {form: responses(MIXED, f"{name}_{form}") for form in ("base", "new")}
    fits = {}
    for form, frame in forms.items():
        fits[form] = calibrate_as_textbook(frame, polytomous_model=model, standard_errors=True)
        theirs = read(MIXED, f"{name}_{form}_parameters")
        assert gap(fits[form].parameters, theirs) < 1e-3
        # The tabled error of a partial credit item's first step is not its sampling error: see
        # test_errors_of_partial_credit_steps_match_their_spread_over_samples.
        columns = [c for c in theirs if c.startswith("se_") and (c, model) != ("se_b1", "gpcm")]
        assert error_ratio(fits[form].parameters, theirs, columns) < 0.01

    fits["fixed_anchor"] = calibrate_as_textbook(
        forms["new"], polytomous_model=model, fixed=fits["base"].parameters
    )
    both = pd.concat(forms)
    fits["concurrent"] = calibrate_as_textbook(
        both, polytomous_model=model, groups=list(both.index.get_level_values(0))
    )
    constants = read(MIXED, f"{name}_linking").set_index("method")
    for method, group in {
        "fixed_anchor": fits["fixed_anchor"].population,
        "concurrent": fits["concurrent"].populations["new"],
    }.items():
        assert gap(fits[method].parameters, read(MIXED, f"{name}_{method}_parameters")) < 1e-3
        assert [group.sd, group.mean] == pytest.approx(list(constants.loc[method]), abs=1e-3)
    assert [fit.log_likelihood for fit in fits.values()] == pytest.approx(
        list(read(MIXED, f"{name}_loglik")["loglik"]), abs=0.01
    )


def test_nominal_forms_match_mirt_and_plink(tmp_path):
    forms = pair(NOMINAL / "sim_base.csv", NOMINAL / "sim_new.csv")
    result = replicate(tmp_path, forms=forms, model="nrm")
    for form in ("base", "new"):
        ours = result("parameters", form=form, method="separate")
        theirs = read(NOMINAL, f"sim_{form}_parameters")
        assert gap(ours, theirs) < 0.002
        assert error_ratio(ours, theirs) < 0.02
    assert gap(result.constants(), read(NOMINAL, "sim_linking"), key="method") < 0.002
    assert list(result("linking", official=True)["method"]) == ["haebara"]
    assert set(result("not_applicable")["method"]) == {"mean_mean", "mean_sigma", "stocking_lord"}


def residuals_at(theta, frame, parameters):
    scores = Responses(tuple(frame), np.asfortranarray(frame, np.int8))
    return residual_fit(scores, from_table(parameters, "table"), theta.to_numpy())


@pytest.mark.parametrize("model", ["rasch", "pcm"])
def test_marginal_rasch_estimates_abilities_and_q3_match_mirt(model):
    frame = responses(SIMULATED, f"{model}_responses")
    fit = calibrate_as_textbook(frame, model)
    assert gap(fit.parameters, read(SIMULATED, f"{model}_mml_parameters")) < 1e-3
    summary = read(SIMULATED, f"{model}_mml_summary").loc[0]
    assert [fit.sd, fit.log_likelihood] == pytest.approx(list(summary), abs=1e-3)

    theirs = read(SIMULATED, f"{model}_abilities").set_index("raw").loc[frame.sum(axis=1)]
    ours = {x: eq.abilities(frame, fit.parameters, x, sd=fit.sd) for x in ("ml", "wle", "eap")}
    for method, abilities in ours.items():
        expected = list(theirs[f"theta_{method}"])
        assert list(abilities["theta"]) == pytest.approx(expected, abs=1e-3, nan_ok=True)
    assert list(ours["eap"]["se"]) == pytest.approx(list(theirs["se_eap"]), abs=1e-3)

    q3 = residuals_at(ours["wle"]["theta"], frame, fit.parameters).q3
    assert q3 == pytest.approx(read(SIMULATED, f"{model}_q3")[frame.columns].to_numpy(), abs=1e-3)


@pytest.mark.parametrize("model", ["rasch", "pcm"])
def test_joint_rasch_estimates_and_mean_squares_match_tam(model):
    frame = responses(SIMULATED, f"{model}_responses")
    parameters = calibrate_as_textbook(frame, model, estimator="jml").parameters
    theta = eq.abilities(frame, parameters, "ml")["theta"]
    fit = residuals_at(theta, frame, parameters)
    ours = parameters.assign(infit=fit.infit, outfit=fit.outfit)
    assert gap(ours, read(SIMULATED, f"{model}_jml_items")) < 1e-3
    theirs = read(SIMULATED, f"{model}_jml_persons")["theta"]
    assert list(theta.dropna()) == pytest.approx(list(theirs), abs=1e-3)
