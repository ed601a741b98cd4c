"""The estimation engine against simulated truth and against its own definitions."""

import numpy as np
import pandas as pd
import pytest
from harness import answers, draw_items, gap, link_as_textbook

import equate_lib as eq
from equate_lib.calibration.e_step import e_step
from equate_lib.calibration.fitting import Options, fit
from equate_lib.calibration.priors import DEFAULT_PRIORS, Prior, Priors
from equate_lib.models.catalogue import MODELS
from equate_lib.models.items import ItemSet
from equate_lib.models.simulation import draw_responses
from equate_lib.models.tables import from_table, to_table
from equate_lib.responses import MISSING, Responses
from equate_lib.scales import Link, Population, Quadrature

MIXED = ["3pl"] * 3 + ["2pl"] * 3 + ["1pl"] * 3 + ["gpcm", "grm", "nrm"]
FINE = Quadrature.standard_normal(0.03, 9)


@pytest.mark.parametrize(
    "models",
    [*([name] * 15 for name in MODELS), MIXED * 2, [*MIXED[:6], "rasch", "pcm"] * 2],
    ids=lambda x: "+".join(sorted(set(x))),
)
def test_true_curves_are_recovered(models):
    rng = np.random.default_rng(3)
    truth = draw_items(models, rng)
    found = eq.calibrate(
        answers(truth, 20_000, rng, ids=False), dict(zip(truth.ids, models, strict=True))
    )
    theta = np.linspace(-1.5, 1.5, 7)
    assert found.converged
    assert not found.remedies
    assert from_table(found.parameters, "fit").probabilities(theta) == pytest.approx(
        truth.probabilities(theta), abs=0.04
    )


def test_1pl_items_share_one_slope_and_equal_a_rescaled_rasch_fit():
    rng = np.random.default_rng(4)
    frame = answers(draw_items(["1pl"] * 12, rng), 2000, rng, ids=False)
    one, rasch = eq.calibrate(frame, "1pl"), eq.calibrate(frame, "rasch")
    assert one.parameters["a"].to_numpy() == pytest.approx(rasch.sd, abs=1e-4)
    assert one.log_likelihood == pytest.approx(rasch.log_likelihood, abs=1e-3)


def log_posterior_gradient(found, vector):
    """By brute force on a fine grid, in the items' values and each group's mean and SD."""
    problem, size = found.problem, len(found.items.values)
    items, gradient = found.items.with_values(vector[:size]), np.zeros(len(vector))
    grid = Quadrature.standard_normal(0.1, 7)
    for group, sample in enumerate(problem.samples):
        mean, sd = vector[size + 2 * group : size + 2 * group + 2]
        e = e_step(sample, items, Population(mean, sd).place(grid))
        gradient[:size] += items.gradient(e.nodes, e.counts).sum(axis=1)
        gradient[size + 2 * group :][:2] = (
            np.stack([grid.nodes, grid.nodes**2 - 1]) @ e.students / sd
        )
    for block in items.layout.blocks:
        gradient[block.index] += problem.priors.derivatives(
            block, items.values[block.index], problem.free[block.index]
        )[0]
    return gradient


@pytest.mark.parametrize("design", ["separate", "priors", "fixed", "groups"])
def test_the_fit_is_a_peak_and_its_covariance_is_the_inverse_hessian(design):
    rng = np.random.default_rng(5)
    truth = draw_items(MIXED, rng)
    groups = [
        draw_responses(truth, rng.normal(mean, sd, 1500), rng)
        for mean, sd in [(0, 1), (0.6, 1.2)][: 1 + (design == "groups")]
    ]
    for responses in groups:
        responses.categories[rng.random(responses.categories.shape) < 0.05] = MISSING
    priors = DEFAULT_PRIORS | (
        {"a": Prior("lognormal", 0, 0.3), "b": Prior("normal", 0, 1)} if design == "priors" else {}
    )
    anchors = {"known": truth, "fixed": truth.ids[3:6]} if design == "fixed" else {}
    found = fit(truth.items, groups, Options(priors=Priors(priors, 1.7)), **anchors)

    vector = np.append(found.items.values, [(p.mean, p.sd) for p in found.populations])
    shared = np.append(truth.layout.slopes("shared"), np.zeros(2 * len(groups), bool))
    free = np.append(found.problem.free, found.problem.free_populations) & ~shared
    directions = np.vstack([np.eye(len(vector))[free], shared])
    hessian = (
        np.array(
            [
                log_posterior_gradient(found, vector - 1e-5 * x)
                - log_posterior_gradient(found, vector + 1e-5 * x)
                for x in directions
            ]
        )
        / 2e-5
    )
    covariance = directions.T @ np.linalg.inv(hessian @ directions.T) @ directions
    assert np.abs(covariance @ log_posterior_gradient(found, vector)).max() < 5e-4
    scale = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance))) + 1e-12
    assert np.abs((found.precision().errors("x").covariance() - covariance) / scale).max() < 0.01


def test_errors_of_partial_credit_steps_match_their_spread_over_samples():
    rng = np.random.default_rng(6)
    table = to_table(draw_items(["gpcm"] * 8, rng))
    table.loc[0, ["a", "b1", "b2", "b3"]] = 0.85, -0.55, -1.32, 0.83
    truth = from_table(table, "truth")
    fits = [
        eq.calibrate(
            answers(truth, 1500, rng, ids=False), "gpcm", standard_errors=True
        ).parameters.loc[0]
        for _ in range(150)
    ]
    fits = pd.DataFrame(fits)
    for step in ("b1", "b2", "b3"):
        assert fits[f"se_{step}"].mean() == pytest.approx(fits[step].std(), rel=0.15)


def test_joint_errors_match_the_spread_over_samples():
    rng = np.random.default_rng(7)
    truth = draw_items(["rasch"] * 30, rng)
    fits = [
        eq.calibrate(answers(truth, 500, rng, ids=False), "rasch", True, estimator="jml").parameters
        for _ in range(60)
    ]
    spread = np.std([x["b"] for x in fits], axis=0, ddof=1).mean()
    assert np.mean([x["se_b"] for x in fits]) == pytest.approx(spread, rel=0.08)


@pytest.mark.parametrize("case", ["150 sharp items", "a group two SDs away", "few steep items"])
def test_the_chosen_grid_agrees_with_a_very_fine_one(case):
    rng = np.random.default_rng(8)
    count, sharpness = {"150 sharp items": (150, 2.2), "few steep items": (8, 3)}.get(case, (30, 1))
    table = to_table(draw_items(["2pl"] * count, rng))
    truth = from_table(table.assign(a=table["a"] * sharpness), "truth")
    groups = [
        draw_responses(truth, rng.normal(mean, sd, 3000), rng)
        for mean, sd in [(0, 1), (2, 1.3)][: 1 + ("group" in case)]
    ]
    default, fine = (fit(truth.items, groups, Options(grid=grid)) for grid in (None, FINE))
    assert gap(to_table(default.items), to_table(fine.items)) < 1e-3
    assert default.populations[-1].mean == pytest.approx(fine.populations[-1].mean, abs=1e-3)
    assert default.populations[-1].sd == pytest.approx(fine.populations[-1].sd, abs=1e-3)


def test_the_number_of_threads_changes_no_bit():
    rng = np.random.default_rng(9)
    frame = answers(draw_items(["2pl"] * 20, rng), 9000, rng, ids=False)
    one, three = (eq.calibrate(frame, standard_errors=True, cores=cores) for cores in (1, 3))
    pd.testing.assert_frame_equal(one.parameters, three.parameters, check_exact=True)


@pytest.mark.parametrize("seed", range(5))
def test_the_likelihood_is_the_definition_whatever_is_missing(seed):
    rng = np.random.default_rng(seed)
    truth = draw_items(MIXED, rng)
    categories = draw_responses(truth, rng.normal(size=900), rng).categories
    categories[:300, rng.random(len(MIXED)) < 0.3] = MISSING
    categories[600:][rng.random((300, len(MIXED))) < 0.3] = MISSING
    found = fit(
        truth.items, [Responses(truth.ids, categories)], Options(priors=Priors(DEFAULT_PRIORS))
    )
    curves = found.items.probabilities(FINE.nodes)
    chosen = np.where(
        categories[..., None] == MISSING, 1, curves[np.arange(len(MIXED)), :, categories]
    )
    assert found.outcome.log_likelihood == pytest.approx(
        np.log(chosen.prod(axis=1) @ FINE.weights).sum(), abs=5e-3
    )


def test_a_group_that_never_saw_an_item_is_still_placed():
    rng = np.random.default_rng(10)
    truth = draw_items(["2pl"] * 24, rng)
    first = answers(truth, 5000, rng, ids=False)
    second = answers(truth, 5000, rng, 0.5, 0.8, ids=False)
    frame = pd.concat([first.iloc[:, :16], second.iloc[:, 8:]])
    found = eq.calibrate(frame, groups=["old"] * 5000 + ["new"] * 5000)
    assert (found.populations["new"].mean, found.populations["new"].sd) == pytest.approx(
        (0.5, 0.8), abs=0.06
    )


@pytest.mark.parametrize("free", [0, 1])
@pytest.mark.parametrize(("model", "estimator"), [("2pl", "mml"), ("1pl", "mml"), ("rasch", "jml")])
def test_fixed_anchors_with_one_free_item_or_none(model, estimator, free):
    rng = np.random.default_rng(11)
    truth = draw_items([model] * 30, rng)
    table = to_table(truth)
    found = eq.calibrate(
        answers(truth, 4000, rng, 0.5, ids=False),
        model,
        True,
        fixed=table[free:],
        estimator=estimator,
    )
    assert found.converged
    assert found.mean == pytest.approx(0.5, abs=0.08)
    assert gap(found.parameters, table[free:]) < 1e-12
    assert gap(found.parameters, table) < 0.15
    assert found.parameters["se_b"].notna().sum() == free


def test_a_link_between_tables_with_different_d_is_right():
    truth = draw_items(MIXED[:-1], np.random.default_rng(12))
    moved = truth.rescale(Link(1.3, -0.4).inverse())
    for method in ("mean_mean", "mean_sigma", "haebara", "stocking_lord"):
        link = eq.link(to_table(truth, 1.7), to_table(moved, 1), method)
        assert (link.slope, link.intercept) == pytest.approx((1.3, -0.4))


def test_bakers_f_is_the_mean_squared_gap_over_points_and_categories():
    rng = np.random.default_rng(13)
    base = draw_items(["grm", "nrm", "2pl"], rng)
    new = ItemSet(base.layout, base.values + rng.normal(0, 0.05, len(base.values)))
    link, theta = link_as_textbook(to_table(base), to_table(new), "haebara"), np.linspace(-4, 4, 81)
    gaps = from_table(link.transform(to_table(new)), "new").probabilities(
        theta
    ) - base.probabilities(theta)
    assert link.loss == pytest.approx(np.square(gaps).sum() / (81 * 10))


def test_category_weights_change_the_test_curve_that_is_matched():
    rng = np.random.default_rng(14)
    base = draw_items(["grm"] * 3, rng)
    new = ItemSet(base.layout, base.values + rng.normal(0, 0.1, len(base.values)))
    weights, theta = np.array([0, 1, 1, 5.0]), np.linspace(-4, 4, 81)
    link = link_as_textbook(
        to_table(base), to_table(new), category_weights=dict.fromkeys(base.ids, weights.tolist())
    )

    def loss(slope, intercept):
        gaps = new.rescale(Link(slope, intercept)).probabilities(theta) - base.probabilities(theta)
        return np.square((gaps @ weights).sum(axis=0)).mean()

    assert link.loss == pytest.approx(loss(link.slope, link.intercept))
    assert all(
        loss(link.slope + a, link.intercept + b) > link.loss
        for a, b in 1e-3 * np.vstack([np.eye(2), -np.eye(2)])
    )


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"a": [0, 1, 0.5]}, "row 3: 0.5"),
        ({"a": [0, 1, -9]}, "row 3: -9"),
        ({"a": [0, 1, "B"]}, "row 3: B"),
        ({"a": [0, 1, 9]}, "looks like a code"),
        ({"a": [0, 1, 1], "b": [1, 1, 0], "c": [1, 0, 0]}, "3 rows .* at least 25"),
        ({"a": [0, 1, 1] * 10, "b": [np.nan] * 30}, "responded to b"),
        ({"a": [0, 1, 1] * 10, "b": [1, 1, 0] * 10}, "at least three items"),
        ({}, "empty"),
    ],
)
def test_python_calls_name_what_is_wrong(frame, message):
    with pytest.raises(eq.EquateError, match=message):
        eq.calibrate(pd.DataFrame(frame))
