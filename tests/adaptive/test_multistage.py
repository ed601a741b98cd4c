"""Multistage forms: paths from the map, all modules in one calibration, and exact precision."""

import numpy as np
import pandas as pd
import pytest
import yaml
from harness import simulated
from scipy.optimize import linprog
from stages import Equating

from equate_lib.diagnostics.pool_use import _hidden_paths
from equate_lib.errors import InputError
from equate_lib.scoring.official import score_forms


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    options = "--delivery multistage --items 18 --anchors 21 --students 8000 --mean 0.3 --groups 0"
    config = simulated(tmp_path_factory.mktemp("panel"), *options.split())
    test = yaml.safe_load(config.read_text())["tests"]["test1"]
    for form in test["forms"].values():
        for route in form["routing"].values():
            route["to"] = list(map(str, route["to"]))
    cuts = {"theta_cuts": {"Proficient": 0.2}, "linking": {"methods": ["stocking_lord"]}}
    return test | cuts, config.parent


def scored(settings, folder):
    x = Equating.of(settings, folder)
    return x, *score_forms(x.test, x.screening, x.links, ())


def with_new_form(settings, **keys):
    forms = settings["forms"]
    return settings | {"forms": forms | {"y2027": forms["y2027"] | keys}}


def test_a_multistage_year_recovers_the_truth_and_states_its_precision(panel):
    equating, tables, records = scored(*panel)
    link = equating.tables["linking"].iloc[0]
    assert (link["A"], link["B"]) == pytest.approx((1, 0.3), abs=0.06)
    assert not equating.open_checks
    students = records["y2027"]
    table = tables["score_table"].query("form == 'y2027'").set_index(["version", "raw"])
    paths = np.array(equating.test.forms["y2027"].versions)[equating.test.students["y2027"].version]
    assert np.allclose(
        table["theta"][list(zip(paths, students["raw"], strict=True))], students["theta"]
    )
    shares = equating.tables["paths"].query("form == 'y2027'").set_index("version")["n"].dropna()
    assert shares.to_dict().items() <= pd.Series(paths).value_counts().to_dict().items()

    theta = pd.read_csv(panel[1] / "test1/truth/y2027_abilities.csv")["theta"]
    cut = tables["cuts"].query("form == 'y2027'").iloc[0]
    assert cut["accuracy"] == pytest.approx(
        ((students["theta"] >= 0.2) == (theta >= 0.2)).mean(), abs=0.01
    )
    errors = (students["theta"] - theta)[(theta - 0.2).abs() < 0.25]
    assert cut["csem"] == pytest.approx(errors.std(), rel=0.06)

    # Without the routing, the students' own paths show it.
    observed = scored(with_new_form(panel[0], routing={}), panel[1])[1]["cuts"].query(
        "form == 'y2027'"
    )
    assert observed["csem"].iloc[0] == pytest.approx(cut["csem"], rel=0.01)


@pytest.mark.parametrize(
    ("routing", "message"),
    [
        ({"1": {"to": ["2", "5"], "raw_cuts": [3]}}, "leads from 1 to 5"),
        ({"1": {"to": ["2", "3", "4"], "raw_cuts": [3, 5]}}, "what follows 1>2"),
        (
            {"1": {"to": ["2", "3", "4"], "raw_cuts": [3, 5]}}
            | {x: {"to": [y]} for x, y in ("25", "36", "47")},
            "no path of form y2027 has all the items",
        ),
    ],
)
def test_routing_that_the_map_or_the_responses_contradict_is_refused(panel, routing, message):
    with pytest.raises(InputError, match=message):
        Equating.of(with_new_form(panel[0], routing=routing), panel[1])


def edited(panel, folder, change, **keys):
    """This year's first 2,000 students alone, after a change to their file."""
    settings, source = panel
    rows = pd.read_csv(source / "test1/y2027.csv", nrows=2000, dtype="Int64")
    test_map = pd.read_csv(source / "test1/map.csv").query("form == 'y2027'")
    rows, test_map = change(rows, test_map.assign(role="operational"))
    rows.to_csv(folder / "y2027.csv", index=False)
    test_map.to_csv(folder / "map.csv", index=False)
    form = settings["forms"]["y2027"] | {"responses": "y2027.csv"} | keys
    return scored(
        settings | {"base": "y2027", "forms": {"y2027": form}, "items": "map.csv"}, folder
    )


def test_students_who_stop_before_the_last_stage_bend_no_item(panel, tmp_path):
    def stop(rows, test_map):
        rows.loc[rows.index < 150, test_map["item"][test_map["stage"] == 3]] = pd.NA
        return rows, test_map

    whole, stopped = (edited(panel, tmp_path, x) for x in (lambda *files: files, stop))
    gaps = (stopped[2]["y2027"]["theta"] - whole[2]["y2027"]["theta"]).abs()
    assert gaps[150:].quantile(0.95) < 0.05
    assert stopped[2]["y2027"]["theta"].notna().all()
    assert not stopped[0].open_checks
    assert stopped[0].tables["paths"]["n"].sum() <= 1850


def test_a_field_test_item_is_calibrated_on_those_who_were_given_it(panel, tmp_path):
    def add(rows, test_map):
        on_trial = pd.DataFrame({"item": ["F1"], "form": "y2027", "role": "field_test"})
        scores = np.random.default_rng(0).integers(2, size=len(rows))
        rows["F1"] = pd.Series(scores, dtype="Int64").where(rows.index % 2 == 0)
        return rows, pd.concat([test_map, on_trial])

    item = edited(panel, tmp_path, add)[0].tables["item_statistics"].set_index("item").loc["F1"]
    assert (item["n"], item["omitted"]) == (1000, 0)


def test_routing_that_the_students_did_not_follow_is_a_decision(panel, tmp_path):
    routing = panel[0]["forms"]["y2027"]["routing"]
    reversed_router = routing | {"1": routing["1"] | {"to": ["4", "3", "2"]}}
    equating = edited(panel, tmp_path, lambda *files: files, routing=reversed_router)[0]
    assert equating.open_checks == ["routing"]


def test_no_small_path_follows_from_the_modules_totals():
    paths = [["1", second, third] for second in "234" for third in "567"]
    counts = np.array([300, 100, 0, 1, 178, 162, 0, 90, 400])
    totals = np.array([[module in path for path in paths] for module in "1234567"], float)
    hidden = _hidden_paths(paths, counts, 10)
    known = np.vstack([totals, np.eye(9)[~hidden]])
    least, most = (
        linprog(sign * np.eye(9)[3], A_eq=known, b_eq=known @ counts).x[3] for sign in (1, -1)
    )
    assert most - least >= 10
    assert not hidden.all()


def test_misrouted_students_who_are_too_few_to_count_are_still_a_decision(panel, tmp_path):
    routing = panel[0]["forms"]["y2027"]["routing"]
    low, high = routing["1"]["raw_cuts"]

    def keep_five_at_the_cut(rows, test_map):
        at_cut = rows[test_map["item"][test_map["stage"] == 1]].sum(axis=1) == high
        return pd.concat([rows[~at_cut][:400], rows[at_cut][:5]]), test_map

    higher = routing | {"1": routing["1"] | {"raw_cuts": [low, high + 1]}}
    equating = edited(panel, tmp_path, keep_five_at_the_cut, routing=higher)[0]
    (finding,) = (x for x in equating.findings if x.check == "routing")
    assert finding.outcome == "doubted"
    assert np.isnan(finding.found)
