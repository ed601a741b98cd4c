"""An adaptive year against simulated truth: scores, drift, keys, recalibration and the bank."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from adaptive_study import Condition, administer, judge, write_files
from stages import Equating

from equate_lib.bank.updating import updated_bank
from equate_lib.checks.equated_form import equated_forms
from equate_lib.config import schema
from equate_lib.diagnostics.head_counts import scored_students
from equate_lib.diagnostics.tailored import sample_abilities
from equate_lib.errors import InputError
from equate_lib.scoring.official import score_forms
from equate_lib.screening.dif_by_form import screen_dif
from equate_lib.sparse import SparseColumns

SMALL = Condition(pool=120, length=24)


def equated(folder, condition=SMALL, students=6000, change=None, **settings):
    year = administer(condition, students, np.random.default_rng(4))
    settings = write_files(year, folder) | settings
    if change:
        change(pd.read_csv(folder / "online.csv")).to_csv(folder / "online.csv", index=False)
    return year, Equating.of(settings, folder)


def scores(equating):
    tables, records = score_forms(equating.test, equating.screening, equating.links, ())
    return tables, records["online"]


def next_bank(x):
    bank = updated_bank(equated_forms(x.test, x.screening, x.links, x.tables))
    return bank.set_index("item")


@pytest.fixture(scope="module")
def drifted(tmp_path_factory):
    return equated(tmp_path_factory.mktemp("pool"), replace(SMALL, moved=0.15, one_way=True))


def test_a_sound_pool_is_ready_with_true_precision(tmp_path):
    year, equating = equated(tmp_path)
    found = judge(year, equating)
    assert (found["ready"], found["suspect"]) == (True, 0)
    assert found["flagged"] + found["watched"] <= 1
    assert found["accuracy_error"] < 0.01
    tables, records = scores(equating)
    errors = (records["theta"] - year.theta)[np.abs(year.theta - 0.1) < 0.25]
    assert tables["cuts"]["csem"][1] == pytest.approx(errors.std(), rel=0.1)
    answers = equating.test.students["online"].answers
    assert isinstance(answers, SparseColumns)
    assert len(answers.values) == year.given.size


def test_drifted_items_neither_hide_one_another_nor_bend_the_scale(drifted):
    year, equating = drifted
    found = judge(year, equating)
    assert found["found"] == found["moved"] > 5
    assert found["flagged"] == 0
    items = equating.tables["anchors"].merge(year.bank, on="item").query("n >= 500")
    assert abs((items["displacement"] - items["shift"]).mean()) < 0.025
    assert "parameter_drift" in equating.open_checks


def test_the_students_whose_level_drift_changes_are_counted(drifted, tmp_path):
    year, equating = drifted
    tables, records = scores(equating)
    true_bank = year.bank.assign(b=year.bank["b"] + year.bank["shift"])
    right = scores(Equating.of(write_files(replace(year, bank=true_bank), tmp_path), tmp_path))[1]
    changed = tables["sensitivity"].query("choice == 'drift_adjusted'")["students_changed"].iloc[0]
    assert changed == pytest.approx((records["level"] != right["level"]).sum(), rel=0.2)


def test_the_bank_takes_a_new_difficulty_only_from_ample_responses(drifted):
    year, equating = drifted
    old, bank = year.bank.set_index("item"), next_bank(equating)
    anchors = equating.tables["anchors"].set_index("item").reindex(old.index)
    is_new = anchors["flagged"].eq(True) & (anchors["n"] >= 1000)
    assert np.allclose(bank["a"], old["a"])
    assert np.allclose(bank["b"][~is_new], old["b"][~is_new])
    assert np.abs(bank["b"] - old["b"] - old["shift"])[is_new].max() < 0.2
    assert list(bank["caution"].fillna("") != "") == list(anchors["flagged"].eq(True) & ~is_new)


def test_an_area_that_drifted_by_too_little_to_flag_its_items_is_a_decision(tmp_path):
    _, equating = equated(tmp_path, replace(SMALL, area_shift=-0.15))
    (doubt,) = (
        x for x in equating.findings if x.check == "anchor_group" and x.outcome == "doubted"
    )
    assert (doubt.kind, doubt.subject) == ("pool_content", "Area 0")
    assert doubt.found == pytest.approx(-0.15, abs=0.05)


def test_miskeyed_items_are_suspected_and_no_others(tmp_path):
    _, equating = equated(tmp_path, replace(SMALL, miskeyed=3))
    items = equating.tables["item_statistics"].query("n >= 100")
    assert list(items["item"][items["suspect_key"].eq(True)]) == list(items["item"][:3])


def test_groups_of_unlike_ability_show_only_the_dif_that_was_planted(tmp_path):
    year, rng = administer(SMALL, 6000, np.random.default_rng(4)), np.random.default_rng(0)
    is_focal = year.theta + rng.normal(0, 2, 6000) < -0.5
    biased = year.bank["item"][np.bincount(year.given.ravel()).argmax()]

    def change(rows):
        focal = is_focal[rows["id"]]
        missed = focal & (rows["item"] == biased) & (rng.random(len(rows)) < 0.4)
        return rows.assign(ell=np.where(focal, "Y", "N"), response=rows["response"] * ~missed)

    _, x = equated(tmp_path, change=change, groups={"ell": "N"})
    abilities = sample_abilities(x.test, x.screening.calibrations)
    dif = screen_dif(x.test, scored_students(x.test), abilities)["dif"]
    assert list(dif["item"][dif["ets_class"] == "C"]) == [biased]


def test_a_recalibrated_pool_is_linked_back_and_thin_items_stay_as_banked(tmp_path):
    condition = replace(SMALL, moved=0.1, one_way=True)
    year, equating = equated(tmp_path, condition, linking={"official": "stocking_lord"})
    tables, records = scores(equating)
    assert abs((records["theta"] - year.theta).median()) < 0.03
    used = tables["scoring_parameters"].set_index("item")
    old, n = year.bank.set_index("item"), np.bincount(year.given.ravel(), minlength=condition.pool)
    assert 5 < (n < 250).sum() < 60
    for parameters in (used, next_bank(equating)):
        assert np.allclose(parameters[["a", "b"]][n < 250], old[["a", "b"]][n < 250])
    assert np.abs(np.log(used["a"] / old["a"])).max() < 1
    assert 0 < np.abs(np.log(next_bank(equating)["a"] / old["a"])).max() < 0.35
    assert np.abs(used["b"] - old["b"] - old["shift"])[n >= 1000].max() < 0.35


def first_items(count):
    """The first ten students stop after so many items."""
    return lambda rows: rows[(rows["id"] >= 10) | (rows.groupby("id").cumcount() < count)]


def test_a_short_test_is_scored_on_its_items_or_filled_with_wrong_answers(tmp_path):
    year, short = equated(tmp_path, students=200, change=first_items(12))
    fill = {"fill": {"to": 24, "a": 0.85, "b": -0.81}}
    _, filled = equated(tmp_path, students=200, change=first_items(12), scoring=fill)
    theta = np.linspace(-6, 6, 24001)
    for person in range(10):
        a, b, c = (year.bank[x].to_numpy()[year.given[person, :12], None] for x in "abc")
        p = c + (1 - c) / (1 + np.exp(-a * (theta - b)))
        own = np.log(np.where(year.right[person, :12, None], p, 1 - p)).sum(axis=0)
        wrong = -12 * np.log1p(np.exp(0.85 * (theta + 0.81)))
        for equating, likelihood in ((short, own), (filled, own + wrong)):
            if abs(peak := theta[likelihood.argmax()]) < 5:
                assert scores(equating)[1]["theta"][person] == pytest.approx(peak, abs=1e-3)
    assert np.allclose(scores(short)[1]["theta"][10:], scores(filled)[1]["theta"][10:], atol=1e-6)


def test_too_short_a_test_gets_no_score(tmp_path):
    records = scores(equated(tmp_path, students=200, change=first_items(4))[1])[1]
    assert list(records["theta"].isna()) == [True] * 10 + [False] * 190


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.pivot(index="id", columns="item", values="response").reset_index(),
        lambda rows: rows.sort_values("item").assign(item=lambda x: x["item"].str.lower()),
    ],
    ids=["wide", "by item, in lower case"],
)
def test_the_layout_changes_no_score(tmp_path, change):
    plain, other = (scores(equated(tmp_path, students=200, change=x)[1])[1] for x in (None, change))
    assert np.allclose(np.sort(plain["theta"]), np.sort(other["theta"]), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.replace({"item": {"P0001": "Q7"}}), "no parameters for Q7"),
        (lambda rows: pd.concat([rows, rows[:1]]), "row 2"),
        (lambda rows: rows.assign(response=rows["response"].mask(rows.index == 3)), "blank"),
        (lambda rows: rows.assign(response=rows["response"].mask(rows.index == 3, 2)), "row 5"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        equated(tmp_path, students=200, change=change)


def test_sessions_in_two_files_are_one_test(tmp_path):
    year, whole = equated(tmp_path, students=200)
    rows, settings = pd.read_csv(tmp_path / "online.csv"), write_files(year, tmp_path)
    is_early = rows.groupby("id").cumcount() < 10
    rows[is_early].to_csv(tmp_path / "first.csv", index=False)
    rows[~is_early][::-1].to_csv(tmp_path / "second.csv", index=False)
    settings["forms"]["online"]["responses"] = ["first.csv", "second.csv"]
    assert scores(Equating.of(settings, tmp_path))[1].equals(scores(whole)[1])
    settings["forms"]["online"]["responses"] = ["first.csv", "online.csv"]
    with pytest.raises(InputError, match="another file has the same student and item"):
        Equating.of(settings, tmp_path)


def test_a_withdrawn_item_is_not_filled_with_a_wrong_answer(tmp_path):
    withdrawn = [{"item": "P0001", "action": "do_not_score", "reason": "Released"}]
    plain, filled = (
        scores(equated(tmp_path, students=200, interventions=withdrawn, scoring=x)[1])[1]
        for x in ({}, {"fill": {"to": 24}})
    )
    assert filled.equals(plain)


def test_the_banks_unit_changes_no_error(tmp_path):
    year, in_logits = equated(tmp_path, students=200)
    bank = year.bank.assign(a=year.bank["a"] / 50, b=50 * year.bank["b"] + 500)
    settings = write_files(replace(year, bank=bank), tmp_path) | {"theta_cuts": {"A": 500}}
    ratios = scores(Equating.of(settings, tmp_path))[1]["csem"] / scores(in_logits)[1]["csem"]
    assert ratios.quantile([0.05, 0.95]).tolist() == pytest.approx([50, 50], rel=0.01)


@pytest.mark.parametrize("official", ["mean_mean", "haebara", "pre_equated"])
def test_any_official_method_may_go_with_recalibration(official):
    online = {"responses": "r.csv", "delivery": "adaptive", "recalibrate": True}
    forms = {"bank": {"parameters": "b.csv"}, "online": online}
    settings = {"base": "bank", "forms": forms, "linking": {"official": official}}
    methods = schema.TestConfig.model_validate(settings).linking.methods_to_run()
    assert {official, "stocking_lord"} <= set(methods)


def test_a_test_that_is_voided_in_only_one_session_is_refused(tmp_path):
    settings = write_files(administer(SMALL, 200, np.random.default_rng(4)), tmp_path)
    rows = pd.read_csv(tmp_path / "online.csv")
    is_late = rows.groupby("id").cumcount() >= 10
    rows["void"] = np.where(is_late & (rows["id"] == 7), "Y", "N")
    rows[~is_late].to_csv(tmp_path / "first.csv", index=False)
    rows[is_late].to_csv(tmp_path / "second.csv", index=False)
    settings["forms"]["online"]["responses"] = ["first.csv", "second.csv"]
    settings["sample"] = {"exclude": [{"column": "void", "values": ["Y"], "scored": False}]}
    with pytest.raises(InputError, match=r"second\.csv, column void"):
        Equating.of(settings, tmp_path)
