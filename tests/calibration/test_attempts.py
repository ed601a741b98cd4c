"""Who leaves the calibration sample for barely attempting the test, and who must not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conditions import Condition, TwoYears, heavy_tails, skewed
from harness import SCALE, run

from equate_lib.calibration.attempts import non_attempts
from equate_lib.models.catalogue import MODELS
from equate_lib.models.items import Item
from equate_lib.responses import Responses


def draw(seed=1, **condition):
    return TwoYears.draw(Condition(**condition), np.random.default_rng(seed))


def marked(frame, model="3pl"):
    items = [Item.scored(id, MODELS[model], 2) for id in frame]
    found = non_attempts(Responses(tuple(frame), frame.to_numpy(np.int8)), items)
    return np.any(list(found.values()), axis=0)


@pytest.mark.parametrize("zeros", [False, True])
def test_quitters_leave_the_sample_but_are_scored_and_counted(tmp_path, zeros):
    years = draw(quitters=0.02, zeros=zeros)
    forms = {"new": {"responses": years.new_responses.reset_index(names="id")}}
    result = run(tmp_path, forms=forms, model="3pl", blank="omitted", **SCALE)
    scores = result("scores")
    left = ~scores["in_sample"].to_numpy()
    assert left[years.quit].mean() > 0.95
    assert left[~years.quit].sum() <= 1
    assert result("exclusions")["excluded"].sum() == left.sum()
    assert (scores["level"][left] == "Level 1").all()
    assert result("impact", group="all")["n"].sum() == len(scores)


def test_the_maps_positions_give_the_order_whatever_the_columns(tmp_path):
    years = draw(model="2pl", quitters=0.02, quit_after=(8, 16), zeros=True)
    frame = years.new_responses
    test_map = pd.DataFrame({"item": frame.columns, "position": np.arange(48) + 1})
    shuffled = test_map.sample(frac=1, random_state=1)
    forms = {"new": {"responses": frame[shuffled["item"]].reset_index(names="id")}}
    left = ~run(tmp_path, forms=forms, items=shuffled)("scores")["in_sample"].to_numpy()
    assert left[years.quit].mean() > 0.8
    assert left[~years.quit].mean() < 0.003


def test_quitters_who_answered_anywhere_are_found_by_their_scores():
    years = draw(quitters=0.02, zeros=True, scattered=True)
    found = marked(years.new_responses)
    # Higher scores than these are within reach of a weak student who tried.
    assert found[years.quit & (years.new_responses.sum(axis=1) <= 2).to_numpy(bool)].all()
    assert found[~years.quit].mean() < 0.001


@pytest.mark.parametrize("fitted", ["2pl", "3pl"])
@pytest.mark.parametrize(
    "condition",
    [
        {"mean": -2},
        {"guessers": 0.2},
        {"model": "2pl", "mean": -1.5},
        {"model": "2pl", "this_year": heavy_tails, "difficulty": -1},
        {"model": "rasch", "this_year": skewed(-1.5)},
        {"items": 15, "anchors": 5, "difficulty": 1},
        {"students": 60},
    ],
)
def test_weak_students_who_tried_all_stay(condition, fitted):
    for seed in range(3):
        assert not marked(draw(seed, **condition).new_responses, fitted).any()


@pytest.mark.parametrize("model", ["2pl", "3pl"])
def test_a_test_that_runs_from_easy_to_hard_loses_nobody(model):
    frame = draw(model=model, mean=-0.8, students=50_000).new_responses
    assert not marked(frame[frame.mean().sort_values(ascending=False).index], model).any()


def test_scattered_missing_responses_hide_no_quitter_and_add_none():
    years = draw(quitters=0.02, zeros=True)
    missing = np.random.default_rng(2).random(years.new_responses.shape) < 0.05
    found = marked(years.new_responses.mask(missing, -1))
    assert found[years.quit].mean() > 0.9
    assert found[~years.quit].mean() < 0.001


def test_the_order_of_the_students_changes_nothing():
    frame = draw(quitters=0.02, zeros=True).new_responses
    order = np.random.default_rng(2).permutation(len(frame))
    assert (marked(frame.iloc[order]) == marked(frame)[order]).all()


def test_textbook_conventions_screen_nobody_and_a_stated_key_wins(tmp_path):
    years = TwoYears.draw(replace(Condition(), quitters=0.02), np.random.default_rng(1))
    settings = {
        "forms": {"new": {"responses": years.new_responses.reset_index(names="id")}},
        "blank": "omitted",
        "conventions": "textbook",
    }
    assert run(tmp_path / "plain", **settings)("scores")["in_sample"].all()
    stated = run(tmp_path / "stated", **settings, sample={"min_share_answered": 0.25})
    assert (stated("scores")["in_sample"] == ~years.quit).all()
