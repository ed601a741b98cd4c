"""Calibration, fit and abilities against other programs, on data that are kept in ../shared."""

import pandas as pd
import pytest
from harness import calibrate_as_textbook, error_ratio, gap, pair, replicate
from stored_answers import read

import equate_lib as eq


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
