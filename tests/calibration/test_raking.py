"""Weights raked to known shares, and the test of a sample's make-up."""

import numpy as np
import pytest
from scipy.stats import chisquare

from equate_lib.calibration.make_up import Margin, compare_make_up
from equate_lib.calibration.raking import rake
from equate_lib.errors import InputError

CELLS = [300, 100, 50, 50]
SEX = Margin.of("sex", np.repeat(["F", "F", "M", "M"], CELLS), {"F": 0.5, "M": 0.5})
AREA = Margin.of("area", np.repeat(["city", "town"] * 2, CELLS), {"city": 40, "town": 60})


def test_raking_meets_every_share_and_keeps_the_odds_ratio_of_the_starting_weights():
    start = np.random.default_rng(1).lognormal(size=500)
    start[0] = 0
    raked = rake([SEX, AREA], start)
    assert raked.converged
    for margin in (SEX, AREA):
        assert margin.sums(raked.weights) / 499 == pytest.approx(margin.shares, abs=1e-6)

    def odds_ratio(weights):
        a, b, c, d = np.bincount(2 * SEX.codes + AREA.codes, weights)
        return a * d / (b * c)

    assert odds_ratio(raked.weights) == pytest.approx(odds_ratio(start))
    assert raked.weights[0] == 0


def test_one_variable_gives_the_effective_n_of_poststratification():
    assert rake([SEX]).effective_n == pytest.approx(1 / (0.25 / 400 + 0.25 / 100))


def test_limits_hold_and_say_when_they_put_the_shares_out_of_reach():
    assert rake([SEX, AREA]).weights.max() > 3.5
    loose, tight = (rake([SEX, AREA], limits=(0.2, most)) for most in (3.5, 2))
    assert (loose.converged, loose.trimmed, loose.weights.max()) == (True, 50, pytest.approx(3.5))
    assert (tight.converged, tight.weights.max()) == (False, pytest.approx(2))
    assert tight.gaps["sex"] == pytest.approx(0.1, abs=1e-4)


def test_shares_that_contradict_each_other_do_not_converge():
    same_students = Margin.of("copy", SEX.codes, {"0": 0.7, "1": 0.3})
    raked = rake([SEX, same_students])
    assert not raked.converged
    assert raked.gaps["sex"] == pytest.approx(0.2)


def test_labels_match_as_people_type_them_and_blanks_are_not_moved():
    margin = Margin.of("group", [" f", "F", "F", 1.0, "", None, np.nan], {"F": 0.5, "1": 0.5})
    assert rake([margin]).weights == pytest.approx([2 / 3] * 3 + [2, 1, 1, 1])


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ({"F": 0.5, "M": 0.3}, "add up"),
        ({"F": 1.0}, "sex M, for which no share"),
        ({"F": 0.5, "f": 0.5}, "repeated"),
        ({"F": 0.5, "M": 0.4, "X": 0.1}, "No student in the sample has sex X"),
    ],
)
def test_unusable_shares_are_named(shares, message):
    with pytest.raises(InputError, match=message):
        rake([Margin.of("sex", ["F", "M"], shares)])


def test_without_weights_the_test_of_make_up_is_pearsons():
    margin = Margin.of("x", np.repeat(["a", "b"], [30, 20]), {"a": 0.5, "b": 0.45, "c": 0.05})
    ours, theirs = compare_make_up(margin), chisquare([30, 20, 0], [25, 22.5, 2.5])
    assert (ours.chi_square, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue))
    assert ours.largest_gap == pytest.approx(0.1)


def test_a_rightly_weighted_sample_is_doubted_one_time_in_twenty():
    rng, shares, drawn = np.random.default_rng(2), np.array([0.6, 0.3, 0.1]), [0.3, 0.3, 0.4]
    doubted = []
    for _ in range(600):
        codes = rng.choice(3, 400, p=drawn)
        weights = (shares / drawn)[codes] * rng.lognormal(0, 0.4, 400)
        doubted.append(compare_make_up(Margin("x", tuple("abc"), shares, codes), weights).p < 0.05)
    assert 0.025 < np.mean(doubted) < 0.08
