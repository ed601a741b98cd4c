"""Adaptive and multistage tests against the stored answers of irtQ and mirt."""

import numpy as np
import pandas as pd
import pytest
from harness import gap, scored_in_process

from equate_lib.calibration.e_step import e_step
from equate_lib.calibration.left_out import Posteriors
from equate_lib.calibration.sample import Sample
from equate_lib.diagnostics.curve_fit import rmsd
from equate_lib.scales import Population
from equate_lib.screening.pool_shifts import single_shifts

ON_TRIAL = pd.DataFrame(
    {
        "item": [f"F{number}" for number in range(1, 7)],
        "role": "field_test",
        "model": ["3pl"] * 4 + ["gpcm"] * 2,
    }
)
GENERATING_GROUP = Population(0.3, 1.1).weigh(np.linspace(-6, 6, 61))


@pytest.fixture(scope="module")
def data(reference):
    return reference / "adaptive"


def pool(data, **settings):
    online = {"responses": data / "responses.csv", "delivery": "adaptive"}
    forms = {"bank": {"parameters": data / "bank.csv"}, "online": online}
    return {"forms": forms, "items": ON_TRIAL, "conventions": "textbook"} | settings


@pytest.fixture(scope="module")
def scored(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    return scored_in_process(folder, **pool(data, scoring={"theta_limits": [-6, 6]}))


def operational(equating, models=("3pl", "gpcm")):
    entries = equating.test.forms["online"].entries.values()
    entries = [x for x in entries if x.counts and x.item.model.name in models]
    items = equating.links.forms["online"].estimates.items.select([x.item.id for x in entries])
    return Sample.of(equating.test.sample("online", entries), items.layout), items


def test_adaptive_ml_scores_match_irtq(data, scored):
    ours, theirs = scored[2]["online"], pd.read_csv(data / "abilities.csv")
    assert np.abs(ours["theta"] - theirs["ml"]).max() < 1e-4
    assert np.abs(ours["csem"] - theirs["se_ml"].clip(upper=2.5)).max() < 1e-4
    # With 8 and 4 points, yet no peak.
    assert list(ours["theta"][[409, 1456]]) == [-6, -6]
    assert list(ours["csem"][[409, 1456]]) == [2.5, 2.5]


def test_adaptive_eap_scores_match_mirt(data, tmp_path):
    ours = scored_in_process(tmp_path, **pool(data, scoring={"ability": "eap"}))[2]["online"]
    theirs = pd.read_csv(data / "abilities.csv")
    assert np.abs(ours[["theta", "csem"]] - theirs[["eap", "se_eap"]].to_numpy()).max().max() < 1e-4


def test_field_test_items_beside_a_fixed_pool_match_irtq(data, scored):
    tables = scored[0].tables
    theirs = pd.read_csv(data / "field_test_parameters.csv").query("run == 'marginal_beta_prior'")
    ours = tables["parameters"].query("form == 'online'")
    assert gap(ours, theirs) < 0.002
    fit = tables["calibration"].set_index("method").loc["field_test"]
    assert fit["log_likelihood"] == pytest.approx(-29604.857, abs=0.01)


def test_the_squared_rmsd_is_irtqs_pseudo_count_d2(data, scored):
    sample, items = operational(scored[0], ["3pl"])
    ours = pd.Series(rmsd(items, e_step(sample, items, GENERATING_GROUP)) ** 2, items.ids)
    theirs = pd.read_csv(data / "drift.csv", index_col="item")["pseudo_count_d2"].dropna()
    assert (ours - theirs).abs().max(skipna=False) < 1e-7


def test_each_items_shift_and_its_error_match_the_reference(data, scored):
    sample, items = operational(scored[0])
    none = np.zeros(len(items))
    found = single_shifts(
        sample, items, none, none, Posteriors.of(sample, items, GENERATING_GROUP), 1.1
    )
    theirs = pd.read_csv(data / "drift.csv", index_col="item").loc[list(items.ids)]
    assert np.abs(found.shift - theirs["shift"]).max() < 1e-4
    assert np.abs(np.sqrt(found.variance) - theirs["se_shift"]).max() < 1e-4


def test_only_drifted_items_of_the_reference_pool_are_flagged(data, scored):
    anchors = scored[0].tables["anchors"].merge(pd.read_csv(data / "drift.csv"), on="item")
    assert (anchors["n_x"].dropna() == anchors["n_y"][anchors["n_x"].notna()]).all()
    assert not anchors["flagged"][anchors["true_shift"] == 0].any()
    assert anchors["flagged"][anchors["true_shift"].abs() >= 0.5].all()
    assert not scored[0].tables["item_statistics"]["suspect_key"].eq(True).any()


@pytest.fixture(scope="module")
def panel(data, tmp_path_factory):
    items = pd.read_csv(data / "multistage_parameters.csv")
    first, second = [-0.3954891, 0.4422893], [-0.6611704, 0.5130905]
    routing = {
        "1": {"to": [*"234"], "theta_cuts": first},
        "2": {"to": [*"56"], "theta_cuts": second[:1]},
        "3": {"to": [*"567"], "theta_cuts": second},
        "4": {"to": [*"67"], "theta_cuts": second[1:]},
    }
    return scored_in_process(
        tmp_path_factory.mktemp("panel"),
        forms={
            "bank": {"parameters": items.drop(columns="module").drop_duplicates()},
            "panel": {"delivery": "multistage", "routing": routing},
        },
        items=items[["item", "module"]].assign(form="panel", stage=(items["module"] + 4) // 3),
        scoring={"theta_limits": [-5, 5], "below_chance": "interpolated"},
    )[1]


def test_each_paths_table_matches_irtq(data, panel):
    whole = panel["score_table"].query("form == 'panel'").rename(columns={"version": "path"})
    ours = pd.concat([panel["routing"].dropna(subset="raw"), whole]).set_index(["path", "raw"])
    theirs = pd.read_csv(data / "multistage_tables.csv").set_index(["path", "raw"])
    assert len(ours) == len(theirs)
    assert (ours["theta"] - theirs["theta"]).abs().max(skipna=False) < 1e-5


def test_precision_over_the_routes_matches_irtq(data, panel):
    theirs = pd.read_csv(data / "multistage_precision.csv")
    assert gap(panel["route_precision"], theirs, key="theta") < 1e-5
