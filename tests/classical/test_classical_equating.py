import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binom

from equate_lib.classical import smoothing
from equate_lib.classical.equipercentile import equipercentile
from equate_lib.classical.neat import neat_conversions
from equate_lib.classical.smoothing import presmooth

LINEAR = ["tucker", "levine", "levine_true", "chained_linear"]
EQUIPERCENTILE = ["frequency_estimation", "chained_equipercentile"]
METHODS = [*LINEAR, *EQUIPERCENTILE]
# The stored frequency estimation tables weight the groups' counts, not their proportions, so
# their "half" is the new group's share of students. A true half differs by up to 2e-4.
HALF_BY_COUNTS = 1655 / (1655 + 1638)


def population(unique, common, mean=0.0, easiness=0.0, internal=True, students=1e6):
    """Expected counts by (total, anchor) when all items of a part are equally hard."""
    theta = np.linspace(-5, 5, 61)
    weights = np.exp(-((theta - mean) ** 2) / 2)
    rest = binom.pmf(np.arange(unique + 1)[:, None], unique, expit(theta + easiness))
    anchor = binom.pmf(np.arange(common + 1)[:, None], common, expit(theta))
    table = students * (rest * weights / weights.sum()) @ anchor.T
    if not internal:
        return table
    return np.column_stack([np.pad(table[:, v], (v, common - v)) for v in range(common + 1)])


def convert(new, base, internal=True, new_weight=0.5, degree=4):
    return neat_conversions(new, base, internal=internal, new_weight=new_weight, degree=degree)


@pytest.fixture(scope="module")
def book(reference):
    cells = pd.read_csv(reference / "kolen_brennan/bivariate_frequencies.csv")
    tables = cells.pivot(index="total", columns="anchor")
    return {name: tables[name].to_numpy() for name in cells.columns[2:]}


@pytest.mark.parametrize(
    ("name", "method", "weight", "degree"),
    [
        ("tucker_w1", "tucker", 1, None),
        ("tucker_w05", "tucker", 0.5, None),
        ("levine_w1", "levine", 1, None),
        ("levine_w05", "levine", 0.5, None),
        ("levine_true", "levine_true", 1, None),
        ("chained_linear", "chained_linear", 1, None),
        ("frequency_estimation_w1", "frequency_estimation", 1, None),
        ("frequency_estimation_w05", "frequency_estimation", HALF_BY_COUNTS, None),
        ("frequency_estimation_w1_loglinear", "frequency_estimation", 1, 4),
        ("frequency_estimation_w05_loglinear", "frequency_estimation", HALF_BY_COUNTS, 4),
        ("chained_equipercentile", "chained_equipercentile", 1, None),
        ("chained_equipercentile_loglinear", "chained_equipercentile", 1, 4),
    ],
)
def test_conversions_match_the_equate_package(reference, book, name, method, weight, degree):
    expected = pd.read_csv(reference / f"kolen_brennan/conversion_{name}.csv")["equated"]
    tables, options = (book["x_count"], book["y_count"]), {"new_weight": weight, "degree": degree}
    everywhere = neat_conversions(*tables, internal=True, extrapolate=True, **options)
    assert_allclose(everywhere[method], expected, rtol=0, atol=1e-5)
    if method not in LINEAR:
        # Nobody scored 0 or 1 on form X. The package gives those scores a number all the same.
        expected = expected.mask(book["x_count"].sum(axis=1) == 0)
    assert_allclose(convert(*tables, **options)[method], expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("form", ["x", "y"])
def test_smoothed_frequencies_match_the_equate_package(book, form):
    assert_allclose(presmooth(book[f"{form}_count"], 4), book[f"{form}_smoothed"], atol=1e-5)


def test_percentile_ranks_give_the_worked_answer():
    # The new ranks are 10, 35, 60, 80 and 95.
    found = equipercentile(np.array([2, 3, 2, 2, 1]), np.array([1, 2, 2, 3, 2]))
    assert_allclose(found, [0.5, 1.75, 2.5 + 1 / 3, 3.5, 4.25])


@pytest.mark.parametrize("p", [0.02, 0.5, 0.98])
def test_a_distribution_equates_to_itself_far_into_both_tails(p):
    shares = binom.pmf(np.arange(151), 150, p)
    assert shares.min() < 1e-40
    assert_allclose(equipercentile(shares, 7 * shares), np.arange(151), atol=1e-9)


def test_a_rank_that_falls_on_empty_scores_takes_their_middle():
    assert_allclose(equipercentile(np.ones(3), np.array([0.3, 0, 0, 0.3])), [-1 / 6, 1.5, 19 / 6])


def test_equivalents_are_monotone_and_in_range_with_empty_and_tiny_cells():
    rng = np.random.default_rng(1)
    for _ in range(500):
        new, base = (rng.choice([0, 5e-324, 1e-30, 0.1, 1], rng.integers(1, 12)) for _ in range(2))
        new[rng.integers(len(new))] = base[rng.integers(len(base))] = 1
        found = equipercentile(new, base)
        assert (np.diff([-0.5, *found, len(base) - 0.5]) >= 0).all()


@pytest.mark.parametrize("internal", [True, False])
def test_levine_recovers_the_identity_between_unequal_groups(internal):
    new, base = (population(30, 15, mean, internal=internal) for mean in (0.5, 0))
    found = convert(new, base, internal)
    assert list(found) == METHODS
    gaps = {method: np.abs(found[method] - np.arange(len(new)))[10:-5].max() for method in found}
    assert gaps["levine_true"] < 1e-9
    # Error variance differs a little between the groups, which the observed-score form ignores.
    assert gaps["levine"] < 0.1
    assert max(gaps.values()) < 1


def test_levine_true_scores_double_with_the_length_of_the_form():
    new, base = population(20, 10, 0.4, internal=False), population(40, 10, internal=False)
    assert_allclose(convert(new, base, False)["levine_true"], 2 * np.arange(21), atol=1e-3)


@pytest.mark.parametrize("unique", [0, 1, 2, 120])
@pytest.mark.parametrize("degree", [2, 6])
def test_smoothing_keeps_the_moments_of_a_long_test(unique, degree):
    shares = population(unique, 80, easiness=1, students=1)
    table = np.random.default_rng(2).poisson(1e6 * shares)
    fitted = presmooth(table, degree)
    total, anchor = np.indices(table.shape) / 100
    for moment in (total, total**degree, anchor**degree, total * anchor):
        assert (fitted * moment).sum() == pytest.approx((table * moment).sum(), rel=1e-6)


def test_an_anchor_that_is_the_whole_test_gives_the_identity():
    found = convert(population(0, 40, 0.5), population(0, 40))
    for method in METHODS:
        assert_allclose(found[method], np.arange(41), atol=1e-6)


def test_the_size_of_a_group_does_not_change_its_synthetic_weight():
    new, base = population(20, 10, 0.5), population(20, 10, easiness=0.3)
    small, large = (convert(size * new, base)["frequency_estimation"] for size in (1, 10))
    assert_allclose(small, large, atol=1e-6)


def test_anchor_scores_that_one_group_lacks_do_no_harm():
    rng = np.random.default_rng(3)
    new, base = (rng.poisson(population(40, 30, mean, students=60)) for mean in (1, 0))
    found = convert(new, base, degree=None)
    equated = pd.Series(found["frequency_estimation"]).dropna()
    assert len(equated) > 30
    assert equated.is_monotonic_increasing
    assert equated.min() > 0


@pytest.mark.parametrize("degree", [None, 4])
@pytest.mark.parametrize("method", EQUIPERCENTILE)
def test_scores_beyond_the_new_groups_have_no_equivalent_at_either_end(method, degree):
    new = population(20, 10)
    new[:6] = new[27:] = 0
    found = convert(new, population(20, 10), degree=degree)
    assert list(np.flatnonzero(~np.isnan(found[method]))) == list(range(6, 27))
    assert np.isfinite(found["tucker"]).all()


@pytest.mark.parametrize("method", EQUIPERCENTILE)
def test_no_equivalent_is_read_from_the_smoothed_tail_of_the_base_group(method):
    base = population(20, 10)
    base[:10] = base[24:] = 0
    equated = convert(population(20, 10), base)[method]
    assert np.isnan(equated[[0, -1]]).all()
    assert 9 < np.nanmin(equated) < np.nanmax(equated) < 24


def test_a_chain_through_anchor_scores_that_the_base_group_lacks_is_left_empty():
    new, base = (population(20, 10, internal=False) for _ in range(2))
    base[:, :3] = 0
    ranks = (new.sum(axis=1).cumsum() - new.sum(axis=1) / 2) / new.sum()
    below_anchor_of_three = ranks < new[:, :3].sum() / new.sum()
    equated = convert(new, base, internal=False, degree=None)["chained_equipercentile"]
    assert below_anchor_of_three.any()
    assert list(np.isnan(equated)) == list(below_anchor_of_three)


@pytest.mark.parametrize("students", [0, 1, 500])
def test_scores_without_variance_support_no_method(students):
    constant = np.zeros((21, 11))
    constant[12, 6] = students
    assert convert(constant, population(10, 10)) == {}


def test_levine_is_left_out_when_the_anchor_is_unrelated_to_the_total():
    found = convert(np.ones((11, 6)), np.ones((11, 6)), internal=False)
    assert set(METHODS) - set(found) == {"levine", "levine_true"}


def test_smoothing_that_does_not_converge_leaves_the_linear_methods(monkeypatch):
    monkeypatch.setattr(smoothing, "MOST_STEPS", 1)
    assert list(convert(population(10, 10), population(10, 10))) == LINEAR
