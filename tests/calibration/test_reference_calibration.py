"""Calibration, fit and abilities against other programs' stored answers."""

import numpy as np
import pandas as pd
import pytest
from harness import calibrate_as_textbook, error_ratio, gap, pair, replicate

import equate_lib as eq


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv", dtype={"item": str})


@pytest.fixture(scope="module")
def briggs(reference, tmp_path_factory):
    folder = reference / "briggs"
    forms = pair(folder / "form1.csv", folder / "form2.csv")
    grid = {"grid": {"points": 81}}
    return folder, replicate(
        tmp_path_factory.mktemp("briggs"),
        forms=forms,
        calibration={"fit_ability": "eap"},
        linking=grid,
    )


@pytest.mark.parametrize(("form", "number"), [("base", 1), ("new", 2)])
def test_briggs_forms_match_mirt(briggs, form, number):
    folder, result = briggs
    ours = result("parameters", form=form, method="separate")
    theirs = read(folder, f"form{number}_parameters")
    assert gap(ours, theirs) < 1e-4
    assert error_ratio(ours, theirs) < 0.01

    names = {
        "item_total_r": "r_total",
        "item_rest_r": "r_rest",
        "alpha_if_deleted": "alpha_if_dropped",
    }
    statistics = read(folder, "item_statistics").query("form == @number").drop(columns="form")
    assert gap(result("item_statistics", form=form), statistics.rename(columns=names)) < 1e-6

    fit = read(folder, "item_fit").query("form == @number")
    assert gap(result("item_fit", form=form), fit, ["infit", "outfit", "s_x2", "df", "p"]) < 1e-3


def test_briggs_links_match_plink_and_mirt(briggs):
    folder, result = briggs
    assert gap(result.constants(), read(folder, "linking"), key="method") < 1e-4
    for method in ("fixed_anchor", "concurrent"):
        ours = result("parameters", method=method).drop_duplicates("item")
        assert gap(ours, read(folder, f"{method}_parameters")) < 1e-3
    likelihoods = result("calibration")["log_likelihood"].drop_duplicates()
    assert list(likelihoods) == pytest.approx(list(read(folder, "loglik")["loglik"]), abs=0.01)


def test_briggs_abilities_and_conversion_match(briggs):
    folder, result = briggs
    slope, intercept = result.constants().loc["stocking_lord"]
    scores, theirs = result("scores", form="new"), read(folder, "form2_eap")
    assert scores["eap"].to_numpy() == pytest.approx(slope * theirs["eap"] + intercept, abs=1e-4)
    assert result("scores", form="base")["se_eap"].to_numpy() == pytest.approx(
        read(folder, "form1_eap")["se"], abs=1e-4
    )
    ours = result("conversion", method="stocking_lord", kind="true_score")
    assert gap(ours, read(folder, "conversion_true_score"), key="raw") < 1e-4


def test_briggs_covariance_matches_oakes(briggs):
    folder, result = briggs
    theirs = (
        read(folder, "anchor_covariance")
        .query("form == 1")
        .drop(columns="form")
        .set_index("parameter")
    )
    ours = pd.read_csv(result.root / "t/export/base.covariance.csv", index_col=0).loc[
        theirs.index, theirs.columns
    ]
    scale = np.sqrt(np.outer(np.diag(theirs), np.diag(theirs)))
    assert np.abs((ours - theirs) / scale).max(axis=None) < 0.01


@pytest.mark.parametrize(
    ("name", "prior"), [("beta", "default"), ("logit_normal", {"c": {"logit_normal": [-1.4, 0.5]}})]
)
def test_3pl_with_a_prior_matches_irtq_and_mirt(reference, tmp_path, name, prior):
    folder = reference / "kolen_brennan"
    forms = pair(folder / "form_y.csv", folder / "form_x.csv")
    result = replicate(
        tmp_path,
        forms=forms,
        model="3pl",
        calibration={"priors": prior},
        anchors={"on_drift": "keep"},
    )
    likelihoods = read(folder, "loglik").set_index("run")["loglik"]
    for form, letter in (("base", "y"), ("new", "x")):
        ours = result("parameters", form=form, method="separate")
        assert gap(ours, read(folder, f"form_{letter}_parameters_{name}_prior")) < 0.005
        found = result("calibration", form=form, method="separate")["log_likelihood"][0]
        assert found == pytest.approx(likelihoods[f"form_{letter}_{name}"], abs=0.01)
    assert gap(result.constants(), read(folder, f"linking_{name}_prior"), key="method") < 1e-3


@pytest.mark.parametrize("model", ["gpcm", "grm"])
def test_mixed_formats_match_mirt(reference, tmp_path, model):
    folder, name = reference / "mixed_format", f"sim_{model}"
    forms = pair(folder / f"{name}_base.csv", folder / f"{name}_new.csv")
    result = replicate(
        tmp_path,
        forms=forms,
        items=folder / f"{name}_models.csv",
        linking={"dichotomous_curves": 1},
    )
    for form in ("base", "new"):
        ours = result("parameters", form=form, method="separate")
        theirs = read(folder, f"{name}_{form}_parameters")
        assert gap(ours, theirs) < 1e-3
        # The tabled error of a partial credit item's first step is not its sampling error: see
        # test_errors_of_partial_credit_steps_match_their_spread_over_samples.
        columns = [c for c in theirs if c.startswith("se_") and (c, model) != ("se_b1", "gpcm")]
        assert error_ratio(ours, theirs, columns) < 0.01
    for method in ("fixed_anchor", "concurrent"):
        assert (
            gap(
                result("parameters", method=method).drop_duplicates("item"),
                read(folder, f"{name}_{method}_parameters"),
            )
            < 1e-3
        )
    assert gap(result.constants(), read(folder, f"{name}_linking"), key="method") < 1e-3
    likelihoods = result("calibration")["log_likelihood"].drop_duplicates()
    assert list(likelihoods) == pytest.approx(
        list(read(folder, f"{name}_loglik")["loglik"]), abs=0.01
    )


def test_nominal_forms_match_mirt_and_plink(reference, tmp_path):
    folder = reference / "nominal"
    result = replicate(
        tmp_path, forms=pair(folder / "sim_base.csv", folder / "sim_new.csv"), model="nrm"
    )
    for form in ("base", "new"):
        ours = result("parameters", form=form, method="separate")
        theirs = read(folder, f"sim_{form}_parameters")
        assert gap(ours, theirs) < 0.002
        assert error_ratio(ours, theirs) < 0.02
    assert gap(result.constants(), read(folder, "sim_linking"), key="method") < 0.002
    assert list(result("linking", official=True)["method"]) == ["haebara"]
    assert set(result("not_applicable")["method"]) == {"mean_mean", "mean_sigma", "stocking_lord"}


def test_sat12_reaches_the_best_optimum_from_raw_options(reference):
    folder = reference / "nominal"
    theirs = read(folder, "sat12_subset_parameters")
    fit = calibrate_as_textbook(
        read(folder, "sat12_responses")[theirs["item"]], "nrm", standard_errors=True
    )
    assert gap(fit.parameters, theirs) < 0.005
    assert error_ratio(fit.parameters, theirs) < 0.02
    assert fit.log_likelihood == pytest.approx(read(folder, "sat12_loglik")["loglik"][0], abs=0.01)


@pytest.mark.parametrize("model", ["nrm", "2pl"])
def test_sat12_goes_on_with_its_suspect_key_named(reference, tmp_path, model):
    folder = reference / "nominal"
    forms = {"sat12": {"responses": folder / "sat12_responses.csv"}}
    result = replicate(
        tmp_path, forms=forms, items=folder / "sat12_key.csv", model=model, blank="omitted"
    )
    suspects = result("item_statistics", suspect_key=True).set_index("item")["likely_key"]
    assert suspects["Item_32"] == 2
    assert result.status == "needs decision"
    assert list(result("score_table")["raw"]) == list(range(33))
    assert ("Item_11" in set(result("remedies")["item"])) == (model == "nrm")


@pytest.mark.parametrize("model", ["rasch", "pcm"])
def test_rasch_family_by_mml_matches_mirt_and_tam(reference, tmp_path, model):
    folder = reference / "rasch"
    forms = {"f": {"responses": folder / f"{model}_responses.csv"}}
    result = replicate(tmp_path, forms=forms, model="rasch", polytomous_model="pcm")
    ours, theirs = result("parameters"), read(folder, f"{model}_mml_parameters")
    assert gap(ours, theirs) < 1e-3
    assert error_ratio(ours, theirs) < 0.01
    assert gap(result("item_fit"), read(folder, f"{model}_mml_fit")) < 1e-3

    table = read(folder, f"{model}_raw_to_theta")
    assert result("score_table")["theta"].to_numpy() == pytest.approx(
        table["theta_ml_adjusted"], abs=1e-3
    )
    frame = read(folder, f"{model}_responses").drop(columns="id")
    sd = read(folder, "mml_summary").set_index("run")["sd"][model]
    assert calibrate_as_textbook(frame, model).sd == pytest.approx(sd, abs=1e-3)
    for method in ("ml", "wle", "eap"):
        expected = table.loc[frame.sum(axis=1), [f"theta_{method}", f"se_{method}"]].to_numpy()
        assert eq.abilities(frame, ours, method, sd=sd).to_numpy() == pytest.approx(
            expected, abs=1e-3, nan_ok=True
        )
    summed = replicate(
        tmp_path / "eap",
        forms=forms,
        model="rasch",
        polytomous_model="pcm",
        scoring={"table_theta": "summed_eap"},
    )
    assert summed("score_table")["theta"].to_numpy() == pytest.approx(table["theta_eap"], abs=1e-3)


@pytest.mark.parametrize("model", ["rasch", "pcm"])
def test_rasch_family_by_jml_matches_tam(reference, tmp_path, model):
    folder = reference / "rasch"
    forms = {"f": {"responses": folder / f"{model}_responses.csv"}}
    result = replicate(
        tmp_path,
        forms=forms,
        model="rasch",
        polytomous_model="pcm",
        calibration={"estimator": "jml"},
    )
    assert gap(result("parameters"), read(folder, f"{model}_jml_parameters")) < 1e-3
    assert gap(result("item_fit"), read(folder, f"{model}_jml_fit"), ["infit", "outfit"]) < 1e-3
    assert (
        gap(
            result("scores").astype({"id": int}),
            read(folder, f"{model}_jml_persons").dropna(),
            key="id",
        )
        < 1e-3
    )


# flexMIRT's Beta(1, 4) is a density for logit(c). Carried to c, that is Beta(2, 5).
@pytest.mark.parametrize(
    ("model", "priors", "deviance"),
    [("2pl", "none", 33408.05), ("3pl", {"c": {"beta": [2, 5]}}, 33335.75)],
)
def test_flexmirts_example_is_matched(shared, model, priors, deviance):
    folder = shared / "formats"
    frame = pd.read_csv(folder / "g341-19.dat", sep=r"\s+", names=[f"v{k}" for k in range(1, 13)])
    fit = calibrate_as_textbook(frame, model, priors=priors)
    theirs = read(folder, f"{model.upper()}M_example-prm.expected").dropna(axis=1)
    assert -2 * fit.log_likelihood == pytest.approx(deviance, abs=0.01)
    assert gap(fit.parameters, theirs) < 1e-3
