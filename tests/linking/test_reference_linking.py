"""Links, their errors and conversions against other programs' stored answers."""

import pandas as pd
import pytest
from harness import calibrate_as_textbook, error_ratio, gap, link_as_textbook, pair, replicate
from stored_answers import BRIGGS, BRIGGS_FORMS, MIXED, NOMINAL, SIMULATED, read, responses

import equate_lib as eq

CONSTANTS = ["mean_mean", "mean_sigma", "haebara", "stocking_lord"]


def mixed_tables(model):
    return [read(MIXED, f"sim_{model}_{form}_parameters") for form in ("base", "new")]


@pytest.mark.parametrize("model", ["gpcm", "grm"])
@pytest.mark.parametrize(
    ("method", "answer", "curves"),
    [*((method, "linking", 1) for method in CONSTANTS), ("haebara", "linking_all_categories", 2)],
)
def test_mixed_parameter_tables_link_as_in_plink(model, method, answer, curves):
    link = link_as_textbook(*mixed_tables(model), method, dichotomous_curves=curves)
    theirs = read(MIXED, f"sim_{model}_{answer}").set_index("method").loc[method]
    assert [link.slope, link.intercept] == pytest.approx(list(theirs), abs=1e-5)


@pytest.mark.parametrize("model", ["gpcm", "grm"])
def test_mixed_forms_convert_as_in_plink(model):
    base, new = mixed_tables(model)
    link = link_as_textbook(base, new, "stocking_lord")
    table = eq.convert(base, link.transform(new), mean=link.intercept, sd=link.slope)
    ours = table.assign(equated=table["true_score"])
    assert gap(ours, read(MIXED, f"sim_{model}_conversion_true_score"), key="raw") < 1e-4
    ours = table.assign(equated=table["observed_score"])
    # plink overwrites raw 0 with 0.
    assert gap(ours, read(MIXED, f"sim_{model}_conversion_observed_score")[1:], key="raw") < 1e-4


@pytest.mark.parametrize(
    ("base", "new", "answer"),
    [("exact_base", "sim_generating", "exact_linking"), ("sim_base", "sim_new", "sim_linking")],
)
def test_nominal_tables_link_at_the_true_minimum(base, new, answer):
    tables = (read(NOMINAL, f"{name}_parameters") for name in (base, new))
    link = link_as_textbook(*tables, "haebara")
    theirs = read(NOMINAL, answer).loc[0, ["A", "B"]]
    assert [link.slope, link.intercept] == pytest.approx(list(theirs), abs=1e-5)
    assert (link.loss < 1e-12) == base.startswith("exact")


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("uniform40", {"points": 40}),
        ("gauss_hermite30", {"points": 30, "weights": "gauss_hermite"}),
    ],
)
def test_briggs_link_errors_match_equateirt(name, grid):
    fits = [
        calibrate_as_textbook(responses(BRIGGS_FORMS, form), standard_errors=True)
        for form in ("form1", "form2")
    ]
    theirs = read(BRIGGS, f"linking_se_{name}").set_index("method")
    # equateIRT's derivative divides by n where n - 1 is needed; these come from numerical ones.
    theirs.loc["mean_sigma", ["se_A", "se_B"]] = 0.106599, 0.085321
    for method in CONSTANTS:
        link, row = link_as_textbook(*fits, method, grid=grid), theirs.loc[method]
        assert (link.slope, link.intercept) == pytest.approx((row.A, row.B), abs=1e-4)
        assert (link.se_slope, link.se_intercept) == pytest.approx((row.se_A, row.se_B), rel=0.01)


def test_a_chain_matches_tam_and_its_errors_match_those_from_mirts_covariances(tmp_path):
    forms = {f"form{k}": {"responses": SIMULATED / f"chain_form{k}.csv"} for k in (1, 2, 3)}
    forms["form3"]["link_to"] = "form2"
    linking = {"methods": CONSTANTS, "grid": {"from": -15, "to": 15, "points": 301}}
    result = replicate(tmp_path, forms=forms, anchors={"on_drift": "keep"}, linking=linking)
    ours, theirs = result("linking", form="form3"), read(SIMULATED, "chain_form3_linking")
    assert gap(ours, theirs, ["A", "B"], "method") < 1e-4
    assert error_ratio(ours.query("method == 'mean_mean'"), theirs.dropna()) < 0.01


def test_the_anchor_jackknife_matches_sirt(tmp_path):
    difficulties = read(SIMULATED, "jackknife_difficulties")
    base, new = (
        pd.DataFrame({"item": difficulties["item"], "model": "rasch", "b": difficulties[form]})
        for form in ("base", "new")
    )
    result = replicate(
        tmp_path,
        forms=pair(base, new, "parameters"),
        anchors={"on_drift": "keep"},
        linking={"grid": {"from": -4, "to": 4, "points": 100}},
    )
    ours = result("linking", method="stocking_lord").loc[0]
    shift, error = read(SIMULATED, "jackknife_linking").loc[0]
    # sirt shifts the base form onto the new one.
    assert ours["B"] == pytest.approx(-shift, abs=1e-3)
    assert ours["se_B_anchors"] == pytest.approx(error, rel=0.01)
