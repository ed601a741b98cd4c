"""DIF and drift statistics against R's stored answers."""

import numpy as np
import pytest
from harness import calibrate_as_textbook, gap
from stored_answers import SIMULATED, read, responses

from equate_lib.linking.anchors import Anchors
from equate_lib.responses import Responses
from equate_lib.scales import Population
from equate_lib.screening import drift
from equate_lib.screening.delta_plot import delta_plot
from equate_lib.screening.dif import DifRules, dif_table


@pytest.mark.parametrize(("kind", "maximum"), [("binary", 1), ("polytomous", 2)])
def test_dif_statistics_match_r_and_coin(kind, maximum):
    frame = responses(SIMULATED, f"dif_{kind}_responses")
    group = (frame.pop("group") == "focal").to_numpy(int)
    scores = Responses(tuple(frame), np.asfortranarray(frame, np.int8))
    maxima, matching = np.full(frame.shape[1], maximum), np.full(frame.shape[1], True)
    ours = dif_table(scores, maxima, matching, group, 0, [1], DifRules(purify=False))
    theirs = read(SIMULATED, f"dif_{kind}")
    assert gap(ours, theirs, list(theirs.columns.drop("item"))) < 1e-5


def test_delta_plot_distances_match_rs_principal_components():
    means = responses(SIMULATED, "dif_binary_responses").groupby("group").mean()
    plot = delta_plot(means.loc["reference"].to_numpy(), means.loc["focal"].to_numpy())
    theirs = read(SIMULATED, "dif_delta_plot")["distance"].to_numpy()
    assert np.abs(plot.distance) == pytest.approx(theirs, abs=1e-6)


def test_drift_statistics_match_those_from_mirts_curves_and_covariances():
    theirs = read(SIMULATED, "chain_drift")
    fits = (
        calibrate_as_textbook(responses(SIMULATED, f"chain_form{k}"), standard_errors=True)
        for k in (1, 2)
    )
    base, new = (fit.estimates.select(list(theirs["item"])) for fit in fits)
    signed_area, z_signed, unsigned_area, _ = drift.raju_areas(base, new)
    ours = {
        "lord_chi2": drift.lord_chi_square(base, new)[0],
        "signed_area": signed_area,
        "z_signed": z_signed,
        "unsigned_area": unsigned_area,
        "rmsd": drift.weighted_rmsd(Anchors(base.items, new.items), Population()),
    }
    for name, values in ours.items():
        assert values == pytest.approx(theirs[name].to_numpy(), rel=1e-3, abs=1e-4), name
