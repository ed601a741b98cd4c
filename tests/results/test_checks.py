import pandas as pd
import pytest

from equate_lib.config import schema
from equate_lib.results.checks import NEEDS_DECISION, READY, OpenDecision, open_decisions, status
from equate_lib.results.schema import conformed

NEGATIVE = {"form": "new", "item": "M1", "kind": "negative_slope"}
SUSPECT = {"form": "new", "item": "M1", "suspect_key": True, "key": "B", "likely_key": "C"}


def config(**settings):
    forms = {"base": {"responses": "base.csv"}, "new": {"responses": "new.csv"}}
    return schema.TestConfig.model_validate({"base": "base", "forms": forms, **settings})


def tables(**rows):
    names = ("linking", "anchors", "remedies", "item_statistics")
    return {name: conformed(name, pd.DataFrame(rows.get(name, []))) for name in names}


def test_a_remedy_that_leaves_a_usable_estimate_holds_nothing_up():
    assert status(config(), tables(remedies=[NEGATIVE | {"kind": "unused_category"}])) == READY


def test_two_anchors_need_a_decision_until_the_minimum_is_lowered():
    found = tables(linking=[{"form": "new", "official": True, "n_anchors": 2}])
    assert open_decisions(config(), found) == [OpenDecision("too_few_anchors", "new", n_anchors=2)]
    assert status(config(anchors={"min_kept": 2}), found) == READY


def test_a_forms_undecided_anchors_are_one_decision():
    anchors = [{"form": "new", "item": item, "needs_decision": item != "b"} for item in "abc"]
    assert open_decisions(config(), tables(anchors=anchors)) == [
        OpenDecision("flagged_anchors", "new", ("a", "c"))
    ]


def test_a_suspect_key_takes_the_place_of_the_slope_that_it_explains():
    assert open_decisions(config(), tables(remedies=[NEGATIVE], item_statistics=[SUSPECT])) == [
        OpenDecision("suspect_key", "new", ("M1",), key="B", likely_key="C")
    ]


def test_a_field_test_item_holds_nothing_up():
    found = tables(remedies=[NEGATIVE], item_statistics=[SUSPECT | {"role": "field_test"}])
    assert status(config(), found) == READY


@pytest.mark.parametrize(
    ("form", "expected"), [(None, READY), ("new", READY), ("base", NEEDS_DECISION)]
)
def test_accepting_an_item_settles_it_on_the_form_named(form, expected):
    accept = {"item": "m1", "action": "accept", "reason": "Reviewed", "form": form}
    assert status(config(interventions=[accept]), tables(remedies=[NEGATIVE])) == expected
