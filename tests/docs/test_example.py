"""The shipped examples, against printed figures and simulated truth."""

import runpy

import pandas as pd
import pytest
from harness import EXAMPLE, run_config, simulated


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return run_config(EXAMPLE / "config.yaml", tmp_path_factory.mktemp("example"), "briggs")


@pytest.mark.parametrize(
    ("method", "mean", "sd"),
    [
        ("mean_mean", 0.582, 0.713),
        ("mean_sigma", 0.449, 0.513),
        ("stocking_lord", 0.493, 0.669),
        ("fixed_anchor", 0.498, 0.712),
        ("concurrent", 0.503, 0.719),
    ],
)
def test_the_chapters_final_table_is_reproduced(example, method, mean, sd):
    row = example("linking", method=method).iloc[0]
    assert [row["mean"], row["sd"], row["B"], row["A"]] == pytest.approx([mean, sd] * 2, abs=0.002)


def test_the_chapters_form_statistics_are_reproduced(example):
    columns = ["n", "mean", "sd", "mean_inter_item_r", "sd_inter_item_r", "alpha", "sem"]
    printed = [
        [500, 8.414, 4.518, 0.183, 0.069, 0.817, 1.931],
        [500, 11.444, 3.616, 0.104, 0.063, 0.7, 1.982],
    ]
    assert abs(example("form_statistics")[columns].to_numpy() - printed).max() <= 5e-4


def test_no_anchor_is_dropped(example):
    anchors = example("anchors")
    assert len(anchors) == 10
    assert anchors["used"].all()
    assert not anchors["flagged"].any()
    assert example.status == "ready"


def test_stocking_lord_is_official(example):
    assert list(example("linking", official=True)["method"]) == ["stocking_lord"]


def test_bakers_studies_recover_their_constants():
    found = runpy.run_path(str(EXAMPLE.parent / "examples" / "baker.py"))["studies"](1993)
    for x in "AK":
        assert (abs(found[x] - found[f"true {x}"]) < 3 * found[f"SE of {x}"].fillna(1e-7)).all()
    assert found["F"]["The same without error"] < 1e-12


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("state"), "--example", "state").parent


@pytest.mark.parametrize("test", ["math3", "math4", "ela5", "science5"])
def test_the_state_example_finds_what_was_planted(state, test):
    result = run_config(state / "config.yaml", state / "out", test)
    truth = pd.read_csv(state / test / "truth" / "y2027_parameters.csv")
    assert list(result("anchors", used=False)["item"]) == list(truth["item"][truth["drifted"]])
    assert list(result("dif", ets_class="C")["item"]) == list(truth["item"][truth["dif"]])
    assert len(result("item_statistics", suspect_key=True)) == (test == "math4")
    link = result("linking", official=True).iloc[0]
    mean = pd.read_csv(state / test / "truth" / "populations.csv")["mean"][1]
    assert abs(link["B"] - mean) < 3 * link["se_B"]


def test_the_state_examples_adaptive_test_flags_what_drifted(state):
    result = run_config(state / "config.yaml", state / "out", "ela6")
    truth = pd.read_csv(state / "ela6/truth/y2027_parameters.csv")
    items = result("anchors", form="y2027").merge(truth).query("n >= 500")
    assert list(items["flagged"]) == list(items["drifted"])
    assert items["drifted"].any()
    assert result("item_statistics", suspect_key=True).empty
    assert result("subscore_quality")["reliability"].between(0.6, 0.9).all()
