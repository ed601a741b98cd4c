"""Classical conversions and presmoothing against other programs' stored answers."""

import numpy as np
import pytest
from stored_answers import SIMULATED, read, responses

from equate_lib.classical.neat import neat_conversions
from equate_lib.classical.smoothing import presmooth

ANCHORS = [f"I{number:02}" for number in range(9, 17)]


def frequencies(form):
    """Students by total and anchor score."""
    frame, table = responses(SIMULATED, form), np.zeros((17, 9))
    np.add.at(table, (frame.sum(axis=1), frame[ANCHORS].sum(axis=1)), 1)
    return table


@pytest.mark.parametrize("weight", [0.5, 1])
def test_all_six_conversions_match_pyequate(weight):
    tables = frequencies("chain_form2"), frequencies("chain_form1")
    ours = neat_conversions(*tables, internal=True, new_weight=weight, degree=None)
    theirs = read(SIMULATED, "classical").set_index(["new_weight", "raw"]).loc[weight]
    assert list(ours) == list(theirs)
    for method, equated in ours.items():
        assert equated == pytest.approx(theirs[method].to_numpy(), abs=1e-6), method


def test_presmoothing_matches_rs_poisson_regression():
    theirs = read(SIMULATED, "smoothing").pivot(index="total", columns="anchor")["smoothed"]
    assert presmooth(frequencies("chain_form2"), 4) == pytest.approx(theirs.to_numpy(), abs=1e-5)
