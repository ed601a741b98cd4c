"""One contract for every item model."""

import numpy as np
import pytest
from harness import draw_items

from equate_lib.models.base import jacobian
from equate_lib.models.catalogue import MODELS
from equate_lib.models.simulation import draw_responses
from equate_lib.models.tables import from_table, to_table
from equate_lib.scales import Link

THETA = np.linspace(-3, 3, 7)


@pytest.fixture(
    params=[
        (name, k) for name, m in MODELS.items() for k in ((2,) if m.dichotomous else (2, 3, 6))
    ],
    ids=str,
)
def items(request):
    name, categories = request.param
    return draw_items([name] * 4, np.random.default_rng(categories), categories=categories)


def block_of(items):
    (block,) = items.layout.blocks
    return block.model, items.values[block.index]


def test_probabilities_sum_to_one_even_far_out(items):
    theta = np.array([-300, -30, 0, 30, 300.0])
    assert items.probabilities(theta).sum(axis=2) == pytest.approx(1)
    assert np.isfinite(items.log_probabilities(theta)).all()
    assert np.isfinite(items.information(theta)).all()


def test_derivatives_match_finite_differences(items):
    model, params = block_of(items)
    by_theta = model.log_probabilities(params, THETA + 1e-6) - model.log_probabilities(
        params, THETA - 1e-6
    )
    assert model.dlog_dtheta(params, THETA) == pytest.approx(by_theta / 2e-6, abs=1e-6)
    for column, step in enumerate(1e-6 * np.eye(params.shape[1])):
        change = model.log_probabilities(params + step, THETA) - model.log_probabilities(
            params - step, THETA
        )
        assert model.dlog_dparams(params, THETA)[..., column] == pytest.approx(
            change / 2e-6, abs=1e-6
        )


def test_rescaling_keeps_the_curves(items):
    link = Link(1.4, -0.7)
    assert items.rescale(link).probabilities(link(THETA)) == pytest.approx(
        items.probabilities(THETA)
    )


@pytest.mark.parametrize("D", [1, 1.7])
def test_the_table_form_loses_nothing(items, D):
    assert from_table(to_table(items, D), "table").values == pytest.approx(items.values)


def test_the_table_form_can_be_differentiated(items):
    model, params = block_of(items)
    step = 1e-6 * np.eye(params.shape[1])[0]
    numerical = (model.to_table(params + step, 1) - model.to_table(params - step, 1)) / 2e-6
    assert jacobian(lambda p: model.to_table(p, 1), params)[..., 0] == pytest.approx(
        numerical, abs=1e-5
    )


def test_simulated_responses_follow_the_curves(items):
    drawn = draw_responses(items, np.full(20_000, 0.5), np.random.default_rng(1)).categories
    shares = [np.bincount(column, minlength=items.layout.width) / len(drawn) for column in drawn.T]
    assert shares == pytest.approx(items.probabilities(np.array([0.5]))[:, 0], abs=0.015)
