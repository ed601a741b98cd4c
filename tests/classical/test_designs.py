"""What holds for every classical method, in every design, on samples of any size."""

import numpy as np
import pytest

from equate_lib.classical.conversion import METHODS_OF_DESIGN, equate_scores
from equate_lib.classical.designs import CommonItems, MethodSettings, RandomGroups, SingleGroup
from equate_lib.classical.frequencies import Frequencies
from equate_lib.classical.identity import compare_with_identity
from equate_lib.classical.invariance import invariance
from equate_lib.classical.smoothing import best_smoothing
from equate_lib.errors import EstimationError, InputError

TOTALS, ANCHOR = np.arange(21.0), np.arange(7.0)
CASES = [(design, method) for design, methods in METHODS_OF_DESIGN.items() for method in methods]


def convert(design, method, **settings):
    settings = MethodSettings(**{"resamples": 10} | settings)
    return equate_scores(design, method, settings, np.random.default_rng(1))


def draw(name, n, seed=0, harder=0.3, lowest=0.0, unit=1.0):
    rng, scales = np.random.default_rng(seed), (lowest + unit * TOTALS, unit * ANCHOR)

    def scores(theta, difficulty):
        anchor = rng.binomial(6, 1 / (1 + np.exp(-theta)))
        total = anchor + rng.binomial(14, 1 / (1 + np.exp(difficulty - theta)))
        return lowest + unit * total, unit * anchor

    theta = rng.normal(size=n)
    new = scores(theta, harder)
    if name == "single_group":
        return SingleGroup(Frequencies.tally([scales[0]] * 2, [new[0], scores(theta, 0)[0]]))
    base = scores(rng.normal(size=n), 0)
    if name == "random_groups":
        return RandomGroups(*(Frequencies.tally(scales[:1], own[:1]) for own in (new, base)))
    return CommonItems(*(Frequencies.tally(scales, own) for own in (new, base)), internal=True)


@pytest.mark.parametrize(("name", "method"), CASES)
def test_twenty_students_give_a_conversion_that_never_falls(name, method):
    for seed, degree in enumerate(["auto", 0]):
        conversion = convert(draw(name, 20, seed), method, degree=degree, resamples=3)
        assert np.isfinite([conversion.equated, conversion.standard_errors]).all()
        assert (np.diff(conversion.equated) >= 0).all()
        assert conversion.equated[10] == pytest.approx(11, abs=4)


@pytest.mark.parametrize(("name", "method"), CASES)
def test_a_scale_from_minus_five_in_half_points_gives_the_same_conversion(name, method):
    whole = convert(draw(name, 200), method, degree=2)
    halves = convert(draw(name, 200, lowest=-5, unit=0.5), method, degree=2)
    assert halves.equated == pytest.approx(-5 + whole.equated / 2, abs=1e-5)
    assert halves.standard_errors == pytest.approx(whole.standard_errors / 2, abs=1e-3)


@pytest.mark.parametrize("method", METHODS_OF_DESIGN["random_groups"])
def test_like_groups_on_an_uneven_scale_give_the_identity(method):
    scores = np.array([0, 2, 3, 4, 5, 6, 7, 9.0])
    group = Frequencies.of([2, 9, 20, 31, 28, 22, 11, 3], scores)
    assert convert(RandomGroups(group, group), method).equated == pytest.approx(scores, abs=1e-6)


@pytest.mark.parametrize("name", METHODS_OF_DESIGN)
def test_analytic_errors_of_a_mean_agree_with_the_spread_over_samples(name):
    conversions = [convert(draw(name, 100, seed), "mean") for seed in range(150)]
    spread = np.std([conversion.equated[10] for conversion in conversions], ddof=1)
    stated = np.mean([conversion.standard_errors[10] for conversion in conversions])
    assert stated == pytest.approx(spread, rel=0.15)


def test_both_kinds_of_error_respect_weights_that_go_with_the_score():
    rng = np.random.default_rng(3)
    scores = rng.binomial(20, rng.beta(4, 4, 500))
    weights = np.exp(rng.normal((scores - 10) / 5, 0.5))
    group = Frequencies.tally([TOTALS], [scores], 7 * weights)
    mean = np.average(scores, weights=weights)
    linearised = np.linalg.norm(weights * (scores - mean)) / weights.sum()
    conversion = convert(RandomGroups(group, group), "mean")
    assert conversion.standard_errors == pytest.approx(np.sqrt(2) * linearised, rel=1e-4)
    means = [np.average(TOTALS, weights=group.resample(rng)) for _ in range(1000)]
    assert np.std(means) == pytest.approx(linearised, rel=0.1)
    assert group.effective_n == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


def test_equal_weights_of_any_size_change_nothing():
    scores = [np.random.default_rng(4).binomial(20, 0.5, 80)]
    plain, heavy = (Frequencies.tally([TOTALS], scores, w) for w in (None, np.full(80, 12.3)))
    one, other = (convert(RandomGroups(group, plain), "equipercentile") for group in (plain, heavy))
    assert other.equated == pytest.approx(one.equated)
    assert other.standard_errors == pytest.approx(one.standard_errors, abs=1e-4)


def test_a_spike_among_a_million_students_is_not_smoothed_away():
    shares = np.exp(-(((TOTALS - 12) / 4) ** 2) / 2) + 0.3 * (TOTALS == 5)
    rng = np.random.default_rng(5)
    few, many = (rng.multinomial(n, shares / shares.sum()) * 1.0 for n in (25, 10**6))
    assert best_smoothing(few, [TOTALS]).degree in (2, 3, 4)
    assert best_smoothing(many, [TOTALS]).degree == 0
    design = RandomGroups(Frequencies.of(few), Frequencies.of(many))
    first, second = (convert(design, "equipercentile") for _ in range(2))
    assert first.resampled == ("base",)
    assert first.standard_errors.tolist() == second.standard_errors.tolist()


def two_scores_about(mean):
    return Frequencies.tally([TOTALS], [np.repeat([mean - 1, mean + 1], 5)])


def test_a_deep_arc_stays_within_its_ends_and_a_deeper_one_is_refused():
    equated = convert(RandomGroups(*map(two_scores_about, (10, 18))), "circle_arc").equated
    assert equated[[0, 10, 20]] == pytest.approx([0, 18, 20])
    assert equated.max() == 20
    with pytest.raises(EstimationError, match="differ too much"):
        convert(RandomGroups(*map(two_scores_about, (2, 12))), "circle_arc")


@pytest.mark.parametrize("method", ["mean", "linear", "kernel"])
@pytest.mark.parametrize("scores", [[], [7], [7] * 9])
def test_a_group_with_no_spread_is_refused(method, scores):
    group = Frequencies.tally([TOTALS], [np.array(scores)])
    with pytest.raises(EstimationError, match="two different scores"):
        convert(RandomGroups(group, two_scores_about(10)), method)


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="random_groups cannot be equated by 'tucker'"):
        convert(draw("random_groups", 20), "tucker")
    with pytest.raises(InputError, match=r"3\.5, 21"):
        Frequencies.tally([TOTALS], [np.array([3, 3.5, 21])])
    with pytest.raises(InputError, match="negative"):
        Frequencies.tally([TOTALS], [np.array([3, 4])], np.array([1, -1]))


def test_a_small_sample_is_worth_equating_only_where_the_forms_differ():
    def share_better(harder):
        designs = [draw("random_groups", 30, seed, harder) for seed in range(60)]
        verdicts = [compare_with_identity(x, convert(x, "mean")) for x in designs]
        return np.mean([verdict.equating_is_better for verdict in verdicts])

    assert share_better(harder=0) < 0.3
    assert share_better(harder=1.5) > 0.9


def test_groups_that_differ_by_chance_alone_have_the_remsd_expected_of_chance():
    rng, errors = np.random.default_rng(6), {"a": np.full(4000, 0.1), "b": np.full(4000, 0.4)}
    groups = {name: rng.normal(0, error) for name, error in errors.items()}
    overall = 0.9 * groups["a"] + 0.1 * groups["b"]
    found = invariance(overall, groups, {"a": 900, "b": 100}, np.ones(4000), errors)
    assert found.remsd_by_chance == pytest.approx(found.remsd, rel=0.04)
