"""Conversions in each design against equate, kequate and SEAsic, on data kept in ../shared."""

import numpy as np
import pytest
from stored_answers import read

from equate_lib.classical.conversion import equate_scores
from equate_lib.classical.designs import CommonItems, MethodSettings, RandomGroups, SingleGroup
from equate_lib.classical.frequencies import Frequencies
from equate_lib.classical.invariance import invariance
from equate_lib.classical.smoothing import smooth

WIDE = 1e4


def convert(design, method, **settings):
    return equate_scores(design, method, MethodSettings(**settings), np.random.default_rng(1))


def assert_matches(conversion, theirs, column, within=2e-4):
    assert conversion.equated == pytest.approx(theirs[column].to_numpy(), abs=within)
    if f"se_{column}" in theirs:
        errors = theirs[f"se_{column}"].to_numpy()
        assert conversion.standard_errors == pytest.approx(errors, rel=0.01)


def assert_bandwidths(conversion, folder, case):
    names = {"hx": "new", "hy": "base", "haP": "new_anchor", "haQ": "base_anchor"}
    rows = read(folder, "bandwidths").query("case == @case").itertuples()
    theirs = {names.get(row.bandwidth) or names[row.bandwidth[:2]]: row.value for row in rows}
    assert conversion.bandwidths == pytest.approx(theirs, abs=1e-4)


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "random_groups"


@pytest.fixture(scope="module")
def act(folder):
    counts = read(folder, "act_frequencies")
    return RandomGroups(Frequencies.of(counts["x_count"]), Frequencies.of(counts["y_count"]))


@pytest.fixture(scope="module")
def single_group(folder):
    cells, table = read(folder, "single_group_frequencies"), np.zeros((21, 21))
    table[cells["x"], cells["y"]] = cells["count"]
    return SingleGroup(Frequencies.of(table))


def common_items(reference, new_students=None):
    groups = []
    for form, students in (("form_x", new_students), ("form_y", None)):
        answers = read(reference / "kolen_brennan", form).drop(columns="id")[:students]
        scores = answers.sum(axis=1), answers.filter(like="C").sum(axis=1)
        groups.append(Frequencies.tally([np.arange(37), np.arange(13)], scores))
    return CommonItems(*groups, internal=True)


@pytest.mark.parametrize(
    ("column", "method", "settings"),
    [
        ("mean", "mean", {}),
        ("linear", "linear", {}),
        ("loglinear", "equipercentile", {}),
        ("circle_arc", "circle_arc", {}),
        ("circle_arc_symmetric", "circle_arc", {"symmetric_arc": True}),
        ("circle_arc_from_chance", "circle_arc", {"arc_start": (8, 8)}),
        ("kernel", "kernel", {}),
        ("kernel_linear", "kernel", {"bandwidth": WIDE}),
    ],
)
def test_random_groups_match_equate_and_kequate(folder, act, column, method, settings):
    assert_matches(convert(act, method, **settings), read(folder, "act_conversions"), column)


def test_the_act_data_choose_degree_six_and_kequates_bandwidths(folder, act):
    conversion = convert(act, "kernel")
    assert conversion.degrees == {"new": 6, "base": 6}
    assert_bandwidths(conversion, folder, "act")


def test_the_deviance_of_each_degree_matches_rs(folder, act):
    counts, seen = act.new.counts, act.new.counts > 0
    for row in read(folder, "act_loglinear_fit").itertuples():
        fitted = smooth(counts, act.new.scales, row.degree).counts
        deviance = 2 * counts[seen] @ np.log(counts[seen] / fitted[seen])
        assert deviance == pytest.approx(row.x_deviance, abs=1e-3)


def test_unsmoothed_ranks_and_their_bootstrap_match_equate(folder, act):
    ours, theirs = convert(act, "equipercentile", degree=0), read(folder, "act_conversions")
    assert ours.equated == pytest.approx(theirs["equipercentile"].to_numpy(), abs=2e-4)
    errors = theirs["se_equipercentile_bootstrap"].to_numpy()
    assert ours.standard_errors[8:40] == pytest.approx(errors[8:40], rel=0.15)
    assert ours.resampled == ("new", "base")


def test_the_error_of_a_difference_between_kernels_matches_kequate(folder, act):
    curved, straight = convert(act, "kernel"), convert(act, "kernel", bandwidth=WIDE)
    difference = curved.errors + -np.eye(41) @ straight.errors
    theirs = read(folder, "act_conversions")["se_difference"].to_numpy()
    assert difference.standard_errors() == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize(
    ("column", "method", "settings"),
    [
        ("mean", "mean", {}),
        ("linear", "linear", {}),
        ("equipercentile", "equipercentile", {"degree": 0, "resamples": 2}),
        ("loglinear", "equipercentile", {"degree": 3}),
        ("kernel", "kernel", {"degree": 3}),
        ("kernel_linear", "kernel", {"degree": 3, "bandwidth": WIDE}),
    ],
)
def test_a_single_group_matches_equate_and_kequate(folder, single_group, column, method, settings):
    conversion = convert(single_group, method, **settings)
    assert_matches(conversion, read(folder, "single_group_conversions"), column)
    if column == "kernel":
        assert_bandwidths(conversion, folder, "single_group")


@pytest.mark.parametrize(
    ("column", "settings"),
    [
        ("chained", {}),
        ("poststratified_w1", {"kernel_anchor": "poststratified", "new_weight": 1}),
        ("poststratified_w05", {"kernel_anchor": "poststratified"}),
    ],
)
def test_kernels_through_an_anchor_match_kequate(reference, folder, column, settings):
    conversion = convert(common_items(reference), "kernel", degree=4, **settings)
    # kequate's bandwidths are up to 2e-5 from ours, which moves chained raw 0 by 1.5e-4.
    assert_matches(conversion, read(folder, "neat_kernel"), column, within=2.5e-4)
    assert_bandwidths(conversion, folder, f"neat_{column}")


@pytest.mark.parametrize("students", [1655, 50])
def test_small_sample_methods_match_equate(reference, folder, students):
    design = common_items(reference, students)
    theirs = read(folder, "neat_small_sample").query("n_x == @students")
    for column, method, settings in [
        ("nominal_weights_mean", "nominal_weights", {}),
        ("tucker_mean", "mean", {"anchor_slope": "tucker"}),
        ("chained_mean", "mean", {"anchor_slope": 1}),
        ("circle_arc_chained_linear", "circle_arc", {}),
        ("circle_arc_chained_mean", "circle_arc", {"anchor_slope": 1}),
        ("circle_arc_nominal_weights", "circle_arc", {"anchor_slope": "nominal_weights"}),
    ]:
        assert_matches(convert(design, method, **settings), theirs, column)


def test_the_common_item_kinds_match_equate(reference):
    design = common_items(reference)
    for method, name in {
        "tucker": "tucker_w05",
        "levine": "levine_w05",
        "levine_true": "levine_true",
        "chained_linear": "chained_linear",
        "frequency_estimation": "frequency_estimation_w05_loglinear",
        "chained_equipercentile": "chained_equipercentile_loglinear",
    }.items():
        theirs = read(reference / "kolen_brennan", f"conversion_{name}")
        conversion = convert(design, method, degree=4)
        assert_matches(conversion, theirs, "equated")
        # Nobody scored under 2 on form X.
        assert conversion.within_data[[0, 1, 18]].tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("suffix", "sizes"), [("", [10, 20, 40, 20, 10]), ("_equal_weights", [1] * 5)]
)
def test_invariance_indices_match_seasic(reference, suffix, sizes):
    table = read(reference / "invariance", "conversions")
    theirs = read(reference / "invariance", "summary").set_index("statistic")["value"]
    groups = {f"g{k}": table[f"g{k}"].to_numpy() for k in range(1, 6)}
    overall, shares = table["overall"].to_numpy(), table["share"].to_numpy()
    ours = invariance(overall, groups, dict(zip(groups, sizes, strict=True)), shares)
    assert ours.rmsd == pytest.approx(table[f"rmsd{suffix}"].to_numpy(), abs=1e-6)
    assert ours.remsd == pytest.approx(theirs[f"remsd{suffix}"], abs=1e-6)
    assert ours.resd == pytest.approx({g: theirs[f"resd_{g}"] for g in groups}, abs=1e-6)
    assert np.isnan(ours.remsd_by_chance)
