"""No number without data: students given too few items, and abilities without responses."""

import numpy as np
import pandas as pd
import pytest
from harness import SCALE, answers, draw_items, pair, run, two_forms

import equate_lib as eq
from equate_lib.models.tables import to_table
from equate_lib.scoring.booklets import enough_items

REPORTED = ["raw", "theta", "scale_score", "csem", "level", "eap", "se_eap"]


@pytest.mark.parametrize(
    ("given", "length", "min_items", "enough"),
    [
        (2, 48, 10, False),
        (9, 48, 10, False),
        (10, 48, 10, True),
        (40, 600, 10, True),
        (3, 3, 10, True),
        (5, 8, 10, True),
        (4, 8, 10, False),
        (1, 48, 1, True),
        (0, 48, 0, False),
    ],
)
def test_a_score_needs_the_fewest_items_or_over_half_of_the_form(given, length, min_items, enough):
    presented = np.arange(length)[:, None] < given
    assert list(enough_items(presented, min_items)) == [enough]


def run_with_cut_off_students(folder, **settings):
    """The new form's first 12 students got 2 right of 2. Five are of the Isle's 14."""
    base, new, _, _ = two_forms(["2pl"] * 24, 4, n=1000)
    items = list(new.columns[1:])
    new[items] = new[items].astype("Int8")
    new.loc[:11, items[:2]], new.loc[:11, items[2:]] = 1, pd.NA
    for frame in (base, new):
        frame["region"] = ["North"] * 7 + ["Isle"] * 14 + ["North"] * 679 + ["South"] * 300
    settings |= {"blank": "not_presented", "groups": {"region": "North"}, **SCALE}
    return run(folder, forms=pair(base, new), **settings)


@pytest.fixture(scope="module")
def cut_off(tmp_path_factory):
    return run_with_cut_off_students(tmp_path_factory.mktemp("cut_off"))


def test_two_right_of_two_earns_no_score_level_or_ability(cut_off):
    students = cut_off("scores", form="new")[REPORTED]
    assert students[:12].isna().all(axis=None)
    assert students[12:].notna().all(axis=None)


def test_students_without_a_score_are_counted_and_left_out_of_the_percents(cut_off):
    counts = cut_off("form_statistics")[["n_scored", "n_too_few_items"]]
    assert counts.to_numpy().tolist() == [[1000, 0], [988, 12]]
    assert cut_off("impact", form="new", variable="all")["n"].sum() == 988
    reached = (cut_off("scores", form="new")["scale_score"] >= 500).sum()
    assert cut_off("cuts", form="new")["percent_at_or_above"][1] == pytest.approx(reached / 9.88)
    assert "<b>988</b> students scored on new" in cut_off.html
    assert "12 students on form new were given too few items to be placed" in cut_off.html


def test_a_group_left_with_few_scored_students_is_hidden(cut_off):
    shown = cut_off("make_up", form="new").dropna(subset="n_scored")
    assert shown[["group", "n_scored"]].to_numpy().tolist() == [["North", 679]]
    assert cut_off("impact", form="new", group="Isle")["hidden"].all()


def test_with_a_minimum_of_one_item_everyone_is_scored(tmp_path):
    result = run_with_cut_off_students(tmp_path, scoring={"min_items": 1})
    assert result("scores")[REPORTED].notna().all(axis=None)
    assert list(result("form_statistics")["n_scored"]) == [1000, 1000]
    assert "too few items" not in result.html


def test_a_form_on_which_nobody_can_be_placed_has_no_percents(tmp_path):
    rng = np.random.default_rng(5)
    items = draw_items(["2pl"] * 20, rng)
    frame = answers(items, 300, rng).set_index("id").astype("Int8")
    frame = frame.mask(rng.random(frame.shape).argsort(axis=1) >= 5).reset_index()
    forms = {"f": {"parameters": to_table(items), "responses": frame}}
    result = run(tmp_path, forms=forms, blank="not_presented", min_cell=0, **SCALE)
    assert result("form_statistics")["n_too_few_items"][0] == 300
    assert result("impact")["percent"].isna().all()
    assert result("cuts")["percent_at_or_above"].isna().all()


@pytest.mark.parametrize("method", ["eap", "ml", "wle"])
@pytest.mark.parametrize("blank_rows", [3, 300, 400])
def test_a_row_without_responses_has_no_ability(method, blank_rows):
    rng = np.random.default_rng(6)
    items = draw_items(["2pl"] * 12 + ["gpcm"], rng)
    frame = answers(items, 400, rng, ids=False).astype(float)
    expected = eq.abilities(frame, to_table(items), method)
    frame[:blank_rows] = expected[:blank_rows] = np.nan
    found = eq.abilities(frame, to_table(items), method)
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)
