"""Multistage forms: paths from the map, all modules in one calibration, and exact precision."""

import numpy as np
import pandas as pd
import pytest
import yaml
from harness import simulated
from stages import Equating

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
