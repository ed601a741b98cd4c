"""From the checks to the run folder and the first page."""

import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from harness import (
    DATA,
    SCALE,
    answers,
    draw_items,
    equate_here,
    in_process,
    pair,
    run,
    run_config,
    two_forms,
    write_config,
)

from equate_lib.cli import main
from equate_lib.models.items import ItemSet
from equate_lib.models.tables import to_table
from equate_lib.scoring.official import score_forms

ONE_METHOD = {"methods": ["stocking_lord"]}
HELD_BACK = ["t/score_table", "t/bank", "private/t/scores"]


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page[page.index("<body") :])).split())


def test_a_misaligned_bank_is_provisional_until_the_reports_own_lines_are_added(tmp_path):
    folder = shutil.copytree(DATA / "cases/misaligned_bank_ready", tmp_path / "case")
    config, root = folder / "config.yaml", tmp_path / "out"
    result = run_config(config, root)
    assert result.status == "needs decision"
    assert result("anchors", item="A11")["flagged"][0]
    assert result("decisions", check="anchor_agreement")["open"][0]
    assert not [name for name in HELD_BACK if (root / f"{name}.csv").exists()]
    assert all((root / f"{name}.provisional.csv").exists() for name in HELD_BACK)
    asked = equate_here("run", config, "--out", root, "--target", "t/score_table.csv")
    assert asked.returncode
    assert "while a decision is open" in asked.stderr

    lines = html.unescape(re.search(r'<pre class="config">(.*?)</pre>', result.html, re.S)[1])
    lines = lines.replace("action: drop", "action: keep").replace('by: "…"', "by: TAC")
    config.write_text(config.read_text() + lines.split("\n", 2)[2])
    settled = run_config(config, root)
    assert settled.status == "ready"
    assert set(settled("decisions")["by"]) == {"TAC"}
    assert "Accepted by TAC." in words(settled.html)
    assert all((root / f"{name}.csv").exists() for name in HELD_BACK)
    assert not list(root.glob("t/*.provisional.csv"))


@pytest.fixture(scope="module")
def forty():
    return draw_items(["2pl"] * 40, np.random.default_rng(1))


def given_twice(items, responses):
    table = to_table(items)
    return {"bank": {"parameters": table}, "new": {"parameters": table, "responses": responses}}


def test_responses_are_screened_against_the_parameters_given_with_them(tmp_path, forty):
    easier = forty.shifted(-1.0 * (np.arange(40) < 6))
    responses = answers(easier, 2000, np.random.default_rng(2), 0.4)
    result = run(tmp_path, forms=given_twice(forty, responses), **SCALE)
    drift = result("parameter_drift", flagged=True)
    assert list(drift["item"]) == list(forty.ids[:6])
    assert (abs(drift["displacement"] + 1) < 3 * drift["se"]).all()
    assert list(result("anchors", flagged=True)["item"]) == list(forty.ids[:6])
    assert list(result("decisions", open=True)["check"]) == ["parameter_drift"]
    assert "none was flagged" not in result.html
    assert result("checks", check="flagged_anchors")["outcome"][0] == "not tested"
    cautions = result("bank").set_index("item")["caution"].dropna()
    assert list(cautions.index) == list(forty.ids[:6])
    # Every method starts from the given scale, whatever the students' mean is on it.
    assert result.constants().to_numpy() == pytest.approx(np.array([[1, 0]] * 5), abs=0.2)


def test_drift_in_a_later_version_is_sized_there(tmp_path, forty):
    easier = forty.shifted(-1.0 * (np.arange(40) >= 34))
    responses = answers(easier, 2000, np.random.default_rng(2)).assign(version=[1, 2] * 1000)
    test_map = pd.DataFrame({"item": forty.ids, "version": [""] * 28 + ["1"] * 6 + ["2"] * 6})
    for id, version in test_map[28:].to_numpy():
        responses[id] = responses[id].where(responses["version"] == int(version))
    forms = {"f": given_twice(forty, responses)["new"]}
    assert in_process(tmp_path, forms=forms, items=test_map).open_checks == ["parameter_drift"]


def test_sound_responses_get_errors_of_the_right_size(tmp_path, forty):
    responses = answers(forty, 600, np.random.default_rng(3), -0.8, 1.3)
    equating = in_process(tmp_path, forms={"f": given_twice(forty, responses)["new"]})
    drift = equating.tables["parameter_drift"]
    assert (drift["displacement"] / drift["se"]).std() == pytest.approx(1, abs=0.25)
    assert equating.open_checks == []


@pytest.mark.parametrize("conventions", ["robust", "textbook"])
def test_a_handful_of_students_get_no_assumed_mean_or_accuracy(tmp_path, forty, conventions):
    forms = given_twice(forty, answers(forty, 18, np.random.default_rng(4), -1.46))
    equating = in_process(tmp_path, forms=forms, conventions=conventions, **SCALE)
    assert equating.tables["linking"][["mean", "sd"]].isna().all(axis=None)
    cuts = score_forms(equating.test, equating.screening, equating.links, [])[0]["cuts"]
    assert cuts.query("form == 'new'")["accuracy"].isna().all()


@pytest.mark.parametrize("seed", range(3))
def test_every_cut_that_leaving_out_an_anchor_moves_is_reported(tmp_path, seed):
    base, new, *_ = two_forms(["2pl"] * 30, seed, n=600, anchors=6)

    def scored(**anchors):
        found = in_process(
            tmp_path, forms=pair(base, new), linking=ONE_METHOD, anchors=anchors, **SCALE
        )
        return found, score_forms(found.test, found.screening, found.links, [])[0]

    equating, tables = scored(on_drift="keep")
    reported = tables["sensitivity"].dropna(subset="raw_cut").groupby("level")["raw_cut"]
    used, cuts = equating.screening.used["new"], [tables["cuts"]]
    for left_out in used:
        cuts.append(scored(on_drift="keep", items=[id for id in used if id != left_out])[1]["cuts"])
    relinked = pd.concat(cuts).query("form == 'new'").groupby("level")["raw_cut"]
    assert reported.agg(["min", "max"]).equals(relinked.agg(["min", "max"]))


def test_after_a_change_of_cuts_both_years_are_compared_under_the_same_ones(tmp_path):
    base, new, *_ = two_forms(["2pl"] * 30, 5, n=3000, mean=0.2)
    earlier = run(tmp_path / "earlier", {"year": 2026}, forms={"old": {"responses": base}}, **SCALE)
    forms = {"bank": {"parameters": earlier.root / "t/bank.csv"}, "new": {"responses": new}}
    raised = SCALE | {"cuts": SCALE["cuts"] | {"Level 3": 516}}
    result = run(
        tmp_path, {"year": 2027}, forms=forms, history=earlier.root, linking=ONE_METHOD, **raised
    )
    cuts = result("cuts", form="new").set_index("level")
    like_for_like = 100 * (
        (result("scores")["scale_score"] >= 500).mean()
        - (earlier("scores")["scale_score"] >= 500).mean()
    )
    assert cuts.loc["Level 3", "move"] == pytest.approx(like_for_like)
    assert like_for_like > 0
    assert list(cuts["cut_changed"]) == [False, True, False]
    assert result("impact", form="new")["move"].isna().all()
    assert "The cut for Level 3 has changed" in words(result.html)
    summary = words((result.root / "summary.html").read_text())
    assert f"moved by +{like_for_like:.1f} points" in summary
    assert "Cuts have changed" in summary
    assert set(result("score_table")["form"]) == {"new"}


@pytest.mark.parametrize(
    ("banked", "is_a_form"), [(100, False), (32, False), (12, False), (30, True)]
)
def test_a_parameter_file_is_last_years_form_only_if_it_could_be(tmp_path, banked, is_a_form):
    rng = np.random.default_rng(6)
    old, own = draw_items(["2pl"] * banked, rng), draw_items(["2pl"] * 18, rng, "N")
    new = ItemSet.of([*(old[id] for id in old.ids[:12]), *(own[id] for id in own.ids)])
    if banked == 32:
        new = old.select(old.ids[:30])
    forms = {"old": {"parameters": to_table(old)}, "new": {"responses": answers(new, 500, rng)}}
    found = in_process(tmp_path, forms=forms, linking=ONE_METHOD, **SCALE)
    tables, _ = score_forms(found.test, found.screening, found.links, [])
    assert ("old" in set(tables["score_table"]["form"])) == is_a_form
    assert tables["cuts"]["previous_raw_cut"].notna().any() == is_a_form


def test_under_joint_estimation_every_b_has_one_origin(tmp_path):
    base, new, *_ = two_forms(["rasch"] * 30, 7, n=2000, anchors=15, mean=0.8)
    found = in_process(
        tmp_path, forms=pair(base, new), model="rasch", calibration={"estimator": "jml"}
    )
    linking = found.tables["linking"]
    assert len(linking) == 6
    assert np.ptp(linking["B"]) < 0.02
    assert abs(linking["B"] - linking["mean"]).min() > 0.3


def test_students_who_saw_parts_of_a_pool_get_the_precision_of_those_parts(tmp_path):
    rng = np.random.default_rng(8)
    pool, theta = draw_items(["2pl"] * 100, rng), rng.normal(size=4000)
    right = rng.random((4000, 100)) < pool.probabilities(theta)[..., 1].T
    seen = rng.permuted(np.tile(np.arange(100) < 25, (4000, 1)), axis=1)
    responses = pd.DataFrame(np.where(seen, right, np.nan), columns=pool.ids).reset_index(
        names="id"
    )
    forms = {"f": {"parameters": to_table(pool), "responses": responses}}
    result = run(tmp_path, forms=forms, blank="not_presented", **SCALE)
    scores, cut = result("scores"), result("cuts").iloc[1]
    near = abs(theta) < 0.3
    assert cut["csem"] == pytest.approx(40 * (scores["theta"] - theta)[near].std(), rel=0.1)
    placed_rightly = (scores["scale_score"] >= 500) == (theta >= 0)
    assert cut["accuracy"] == pytest.approx(placed_rightly.mean(), abs=0.015)
    reliability = np.corrcoef(scores["eap"], theta)[0, 1] ** 2
    assert result("form_fit")["marginal_reliability"][0] == pytest.approx(reliability, abs=0.015)
    assert list(result("decisions", open=True)["check"]) == ["untaken_table"]


def refusal(capsys, config):
    assert main(["check", str(config)]) == 2
    return capsys.readouterr().err


def test_check_refuses_too_few_students(capsys):
    said = refusal(capsys, DATA / "cases/too_few_students_check/config.yaml")
    assert "has 10 students in its calibration sample, and a calibration needs at least 25" in said


@pytest.mark.parametrize(("items", "rows"), [(6, 100), (25, 90)])
def test_check_refuses_the_same_responses_in_any_order_or_in_part(tmp_path, capsys, items, rows):
    base = two_forms(["2pl"] * items, 1, n=100)[0]
    again = base[::-1].iloc[:rows, ::-1].assign(id=range(rows))
    assert "have the same responses" in refusal(
        capsys, write_config(tmp_path, forms=pair(base, again))
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"calibration": {"estimator": "jml"}}, "for rasch and pcm items only"),
        ({"linking": {"official": "concurrent"}}, "form base has no responses"),
        ({"linking": {"category_weights": {"I01": [0, 1, 2]}}}, "3 weights, but it has 2"),
        ({"anchors": {"rule": "lord"}}, "needs standard errors"),
        ({"anchors": {"rule": "delta_plot"}}, "needs responses on two fixed forms"),
        (
            {
                "anchors": {
                    "items": "I01",
                    "decisions": [{"item": "I01", "action": "drop", "reason": "x"}],
                }
            },
            "no anchor left",
        ),
    ],
)
def test_check_refuses_what_a_run_would_before_estimating(tmp_path, capsys, settings, message):
    _, new, old, _ = two_forms(["2pl"] * 10, 1, n=100)
    forms = {"base": {"parameters": to_table(old)}, "new": {"responses": new}}
    assert message in refusal(capsys, write_config(tmp_path, forms=forms, **settings))
