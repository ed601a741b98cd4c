"""Replicates found together are those of linking again without each unit."""

import numpy as np
import pytest
from harness import draw_items

from equate_lib.linking.anchors import Anchors
from equate_lib.linking.constants import METHODS, find_link
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.jackknife import links_without
from equate_lib.scales import Link, Quadrature

BOTH_WAYS = Criterion(on_new=Quadrature.gauss_hermite(15), dichotomous_curves=1)


def noisy_anchors(models, noise):
    rng = np.random.default_rng(5)
    base = draw_items(models, rng)
    new = base.rescale(Link(1.2, 0.3)).shifted(rng.normal(0, noise, len(base)))
    return Anchors(base, new)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("models", "criterion"),
    [
        (["3pl", "gpcm", "grm"] * 4, BOTH_WAYS),
        (["rasch", "pcm"] * 4, Criterion()),
        # Leaving the last one out makes A known in the first of these, and frees it in the second.
        (["rasch"] * 7 + ["2pl"], Criterion()),
        (["2pl"] * 7 + ["rasch"], Criterion(hold_slope="any_unit")),
    ],
)
def test_replicates_are_those_of_relinking(method, models, criterion):
    anchors = noisy_anchors(models, 0.04)
    units = [anchors.ids[:3], *([id] for id in anchors.ids[3:])]
    link = find_link(method, anchors, criterion)
    relinked = [find_link(method, anchors.without(x), criterion, link).constants for x in units]
    found = links_without(method, anchors, units, criterion, link)
    assert found == pytest.approx(np.array(relinked), abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_many_anchors_need_no_link_of_their_own(method):
    anchors = noisy_anchors(["2pl"] * 200, 0.05)
    constants = METHODS[method](anchors, Criterion())
    assert np.isfinite(constants.of_subsets(~np.eye(200, dtype=bool))).all()


def test_a_replicate_without_enough_anchors_is_blank():
    anchors = noisy_anchors(["2pl"] * 2, 0.05)
    link = find_link("mean_sigma", anchors, Criterion())
    units = [anchors.ids[:1], anchors.ids]
    assert np.isnan(links_without("mean_sigma", anchors, units, Criterion(), link)).all()
