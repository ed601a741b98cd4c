import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from equate_lib.responses import MISSING, Responses
from equate_lib.screening import dif
from equate_lib.screening.delta_plot import delta_plot
from equate_lib.screening.dif import COLUMNS, DifRules, dif_table

ONE_PASS = DifRules(purify=False, min_focal=0, min_reference=0)
LOGISTIC = {
    "logistic_chi2": "chi2_both",
    "logistic_p": "p_both",
    "logistic_r2_change": "delta_r2_both",
    "logistic_uniform_chi2": "chi2_uniform",
    "logistic_nonuniform_chi2": "chi2_nonuniform",
}


def analyse(scores, group, maxima=1, matching=True, focals=(1,), rules=None):
    items = tuple(f"i{number}" for number in range(scores.shape[1]))
    responses = Responses(items, np.asfortranarray(scores, dtype=np.int8))
    maxima, matching = (np.broadcast_to(x, len(items)) for x in (maxima, matching))
    return dif_table(responses, maxima, matching, group, 0, focals, rules or DifRules())


def simulate(seed, sizes=(3000, 1500), maxima=1, harder=(), impact=0.0, items=30):
    """Scores and groups. Group 1 is lower by `impact`, and finds the first items `harder`."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    shift = impact + np.pad(harder, (0, items - len(harder)))
    logits = rng.normal(size=(len(group), 1)) - rng.uniform(-1, 1, items)
    return rng.binomial(maxima, expit(logits - np.outer(group == 1, shift))), group


def verbal(reference, name, maximum):
    data = pd.read_csv(reference / f"dif/{name}.csv", index_col="id")
    group = (data.pop("group") == "focal").to_numpy(int)
    return analyse(data.to_numpy(), group, maximum, rules=ONE_PASS)


def assert_matches(found, expected, names):
    for ours, theirs in names.items():
        assert_allclose(found[ours], expected[theirs], rtol=0, atol=1e-5, err_msg=ours)


def test_mantel_haenszel_matches_difr(reference):
    found = verbal(reference, "verbal", 1)
    expected = pd.read_csv(reference / "dif/verbal_mantel_haenszel.csv")
    names = {"mh_odds_ratio": "alpha", "mh_delta": "delta", "se_delta": "se_delta"}
    assert_matches(found, expected, names | {"smd": "std_p_dif", "mh_chi2": "chi2", "p": "p"})
    assert list(found["ets_class"]) == list(expected["ets_class"])


def test_logistic_regression_matches_difr(reference):
    expected = pd.read_csv(reference / "dif/verbal_logistic.csv")
    assert_matches(verbal(reference, "verbal", 1), expected, LOGISTIC)


def test_polytomous_statistics_match_coin_and_difr(reference):
    expected = pd.read_csv(reference / "dif/verbal_polytomous_mantel.csv")
    names = {"mh_chi2": "mantel_chi2", "p": "p", "smd": "smd", "effect_size": "effect_size"}
    assert_matches(verbal(reference, "verbal_polytomous", 2), expected, names)


def test_polytomous_regression_over_booklets_matches_a_fit_to_the_students():
    scores, group = simulate(1, (300, 300), maxima=2, harder=[0.5], items=8)
    booklet = np.arange(600) % 2
    scores[booklet == 1, 5:] = MISSING
    total = scores.clip(0).sum(axis=1) / 10
    design = np.column_stack([total * booklet, total * (1 - booklet), group, group * total])

    def deviance(x):
        intercepts = np.pad(x[:4].reshape(2, 2), ((0, 0), (1, 0)))[booklet]
        logits = intercepts + np.outer(design[:, : len(x) - 4] @ x[4:], range(3))
        return -2 * log_softmax(logits, axis=1)[np.arange(600), scores[:, 0]].sum()

    matched, full = (minimize(deviance, np.zeros(size)).fun for size in (6, 8))
    assert analyse(scores, group, 2, rules=ONE_PASS)["logistic_chi2"][0] == pytest.approx(
        matched - full, abs=1e-4
    )


def test_equal_groups_give_under_one_percent_of_flags():
    maxima = np.repeat([1, 3], [25, 5])
    found = pd.concat(
        analyse(*simulate(seed, (4000, *[800] * 5), maxima), maxima, focals=range(1, 6))
        for seed in range(8)
    )
    assert (found["ets_class"] != "A").mean() < 0.01
    assert 0.03 < (found["p"] < 0.05).mean() < 0.07
    assert 0.03 < (found["logistic_p"] < 0.05).mean() < 0.07


@pytest.mark.parametrize("maximum", [1, 3])
def test_planted_dif_is_found_with_its_sign(maximum):
    found = analyse(*simulate(2, maxima=maximum, harder=[1, -1], impact=0.7), maximum)
    assert list(found["ets_class"]) == ["C", "C"] + ["A"] * 28
    assert list(found["favours"]) == ["reference", "focal"] + [""] * 28
    assert found["smd"][0] < 0 < found["smd"][1]


def test_purification_clears_the_bias_that_dif_items_give_the_rest():
    scores, group = simulate(3, (3000, 1500, 1500), harder=[1.5] * 5)
    first = analyse(scores, group, focals=[1, 2], rules=ONE_PASS)
    second = analyse(scores, group, focals=[1, 2])
    assert first["mh_delta"][5:30].mean() > 0.4
    assert abs(second["mh_delta"][5:30].mean()) < 0.1
    assert list(second["purified"]) == [True] * 30 + [False] * 30
    pd.testing.assert_frame_equal(first[30:], second[30:])


def test_an_item_outside_the_matching_score_is_added_to_it_when_studied():
    scores, group = simulate(4, maxima=2)
    seen = np.arange(len(group)) % 5 == 0
    alone = analyse(scores[seen], group[seen], 2)
    scores[~seen, 0] = MISSING
    field_test = analyse(scores, group, 2, matching=np.arange(30) > 0)
    pd.testing.assert_frame_equal(field_test[:1], alone[:1], atol=1e-5)


def test_a_shorter_booklet_given_mostly_to_one_group_is_not_dif():
    scores, group = simulate(5, (6000, 6000), impact=0.5)
    short = np.random.default_rng(0).random(len(group)) < np.where(group, 0.8, 0.2)
    scores[short, 20:] = MISSING
    found = analyse(scores, group)
    assert set(found["ets_class"]) == {"A"}
    assert found["logistic_chi2"].mean() < 3


def test_more_scattered_gaps_in_one_group_are_not_dif():
    scores, group = simulate(6, (6000, 6000), harder=[1.2], impact=0.5)
    gaps = np.random.default_rng(0).random(scores.shape) < np.where(group, 0.12, 0.04)[:, None]
    found = analyse(np.where(gaps, MISSING, scores), group)
    assert list(found["ets_class"]) == ["C"] + ["A"] * 29
    assert abs(found["mh_delta"][1:].mean()) < 0.05


def test_groups_with_no_booklet_in_common_are_not_judged():
    scores, group = simulate(7)
    scores[group == 1, 20:] = MISSING
    assert set(analyse(scores, group)["ets_class"]) == {"too few"}


def test_small_absent_and_unknown_groups_are_not_judged():
    scores, group = simulate(8, (500, 99, 100, 50), harder=[3])
    found = analyse(scores, np.where(group == 3, -1, group), focals=[1, 2, 3])
    assert list(found["n_focal"][::30]) == [99, 100, 0]
    assert list(found["ets_class"] == "too few") == [True] * 30 + [False] * 30 + [True] * 30
    assert set(found["n_reference"]) == {500}


def test_degenerate_items_get_a_class_and_no_infinity():
    scores, group = simulate(9)
    scores[:, 0], scores[:, 1], scores[:, 2] = 1, group, MISSING
    scores[group == 1, 3] = 0
    found = analyse(scores, group, matching=np.arange(30) > 3)
    assert list(found["ets_class"][:4]) == ["A", "C", "too few", "C"]
    assert list(found["favours"][:4]) == ["", "focal", "", "reference"]
    assert found["mh_delta"][:4].isna().all()
    assert list(found["logistic_chi2"][:4] > 100) == [False, True, False, True]
    assert not np.isinf(found.select_dtypes(float)).any(axis=None)


def test_no_students_or_no_focal_groups_still_give_the_columns():
    scores, group = simulate(10, (5, 5))
    assert tuple(analyse(scores, group, focals=[])) == COLUMNS
    assert tuple(analyse(scores[:0], group[:0])) == COLUMNS


def test_results_do_not_depend_on_how_items_are_batched(monkeypatch):
    scores, group = simulate(11, (300, 300), items=6)
    together = analyse(scores, group)
    monkeypatch.setattr(dif, "BATCH_CELLS", 1)
    pd.testing.assert_frame_equal(analyse(scores, group), together)


def test_delta_plot_matches_deltaplotr(reference):
    data = pd.read_csv(reference / "dif/verbal.csv", index_col="id").groupby("group").mean()
    plot = vars(delta_plot(data.loc["reference"].to_numpy(), data.loc["focal"].to_numpy()))
    names = {"base_delta": "delta_reference", "new_delta": "delta_focal", "distance": "distance"}
    assert_matches(plot, pd.read_csv(reference / "dif/verbal_delta_plot.csv"), names)
    axis = pd.read_csv(reference / "dif/verbal_delta_plot_axis.csv").iloc[0]
    assert_matches(plot, axis, {"intercept": "intercept", "slope": "slope"})


def test_delta_plot_clips_extreme_proportions_and_passes_over_unknown_ones():
    plot = delta_plot(np.array([0, 0.5, 1, np.nan]), np.array([0.001, 0.5, 0.999, 0.2]))
    assert_allclose(plot.distance, [0, 0, 0, np.nan], atol=1e-12)


@pytest.mark.parametrize("p_base", [[], [0.3, 0.6], [0.7, 0.7, 0.7]])
def test_delta_plot_has_no_axis_without_three_items_that_differ(p_base):
    plot = delta_plot(np.array(p_base), np.linspace(0.2, 0.8, len(p_base)))
    assert np.isnan([plot.slope, plot.intercept, *plot.distance]).all()
