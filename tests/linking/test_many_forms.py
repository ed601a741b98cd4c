"""Linking many forms at once, against equateMultiple and against known links."""

from dataclasses import replace

import numpy as np
import pytest
from harness import calibrate_as_textbook
from stored_answers import read

from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.constants import find_link
from equate_lib.linking.criterion import Criterion
from equate_lib.linking.many_forms import AMONG_STUDENTS, METHODS, link_many_forms, pooled_items
from equate_lib.models.catalogue import MODELS
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet
from equate_lib.models.simulation import draw_item
from equate_lib.models.tables import from_table
from equate_lib.scales import Link
from equate_lib.uncertainty import Uncertainty

RING = [f"form{k}" for k in range(1, 6)]
LINKS = {"a": Link(), "b": Link(1.2, 0.4), "c": Link(0.8, -0.6), "d": Link(1.1, 1.0)}
SHIFTS = {name: Link(1, link.intercept) for name, link in LINKS.items()}
MIXED = ["2pl", "3pl", "gpcm", "grm"]


def overlapping_forms(models, links=LINKS, noise=0.0):
    """Each form has 12 items, and shares 8 with the next."""
    rng, kinds = np.random.default_rng(1), [MODELS[name] for name in models] * 24
    bank = [draw_item(f"I{k}", kinds[k], 2 if kinds[k].dichotomous else 4, rng) for k in range(24)]
    forms = {}
    for number, (name, link) in enumerate(links.items()):
        items = ItemSet.of(bank[4 * number : 4 * number + 12]).rescale(link.inverse())
        estimated = np.diag(0.02 * ~items.layout.slopes("unit"))
        values = items.values + noise * estimated @ rng.normal(size=len(estimated))
        forms[name] = Estimates(items.with_values(values), Uncertainty.of(name, estimated))
    return forms


def constants(links):
    return np.array([getattr(link, "link", link).constants for link in links.values()])


@pytest.fixture(scope="module")
def calibrated_ring(reference):
    forms = {}
    for name in RING:
        responses = read(reference / "chain", name).drop(columns="id")
        own = calibrate_as_textbook(responses, standard_errors=True).estimates
        forms[name] = Estimates(own.items, Uncertainty.of(name, own.errors.matrix))
    return forms


@pytest.mark.parametrize("method", METHODS)
def test_constants_and_pooled_items_match_equatemultiple(reference, method):
    items = {x: from_table(read(reference / "chain", f"{x}_parameters"), x) for x in RING}
    links = link_many_forms(method, {x: Estimates.exact(items[x]) for x in RING}, "form1")
    theirs = read(reference / "many_forms", "chain_linking").query("method == @method")
    assert constants(links)[1:] == pytest.approx(theirs[["A", "B"]].to_numpy(), abs=1e-5)
    assert np.isnan(links["form2"].errors.standard_errors()).all()

    pooled = pooled_items(method, items, {name: links[name].link for name in RING})
    theirs = read(reference / "many_forms", "chain_pooled_parameters").query("method == @method")
    for row in theirs.itertuples():
        slope, intercept = pooled[row.item][1]
        assert (slope, -intercept / slope) == pytest.approx((row.a, row.b), abs=2e-5)


@pytest.mark.parametrize("method", METHODS)
def test_errors_match_equatemultiple(reference, calibrated_ring, method):
    links = link_many_forms(method, calibrated_ring, "form1")
    theirs = read(reference / "many_forms", "chain_linking").query("method == @method")
    ours = np.array([links[name].errors.standard_errors() for name in theirs["form"]])
    assert ours == pytest.approx(theirs[["se_A", "se_B"]].to_numpy(), rel=0.01)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("base", ["a", "c"])
def test_known_links_of_mixed_models_are_recovered_onto_any_base(method, base):
    forms = overlapping_forms(MIXED)
    links = link_many_forms(method, forms, base)
    truth = {name: link.then(LINKS[base].inverse()) for name, link in LINKS.items()}
    assert constants(links) == pytest.approx(constants(truth), abs=1e-6)
    pooled = pooled_items(method, {name: own.items for name, own in forms.items()}, truth)
    assert pooled.select(forms[base].items.ids).values == pytest.approx(forms[base].items.values)


@pytest.mark.parametrize("method", METHODS)
def test_errors_follow_the_links_response_to_the_parameters(method):
    forms = overlapping_forms(MIXED, noise=1)
    items = forms["b"].items
    nudge = np.random.default_rng(2).normal(0, 1e-3, len(items.values))
    forms = {name: Estimates.exact(own.items) for name, own in forms.items()}
    forms["b"] = Estimates(items, Uncertainty.of("b", nudge[:, None]))
    before = link_many_forms(method, forms, "a")
    forms["b"] = Estimates.exact(items.with_values(items.values + nudge))
    change = (constants(link_many_forms(method, forms, "a")) - constants(before))[1:]
    predicted = np.array([before[name].errors.matrix[:, 0] for name in "bcd"])
    assert predicted == pytest.approx(change, abs=0.03 * np.abs(change).max())


@pytest.mark.parametrize("method", METHODS)
def test_rasch_forms_keep_a_slope_of_exactly_one(method):
    links = link_many_forms(method, overlapping_forms(["rasch", "pcm"], SHIFTS, noise=1), "a")
    assert constants(links)[:, 0].tolist() == [1] * 4
    assert constants(links) == pytest.approx(constants(SHIFTS), abs=0.03)
    se_slope, se_intercept = links["d"].errors.standard_errors()
    assert se_slope == 0 < se_intercept


def test_rasch_tables_in_other_units_have_their_known_slopes():
    links = link_many_forms("haebara", overlapping_forms(["rasch"]), "a")
    assert constants(links) == pytest.approx(constants(LINKS), abs=1e-6)


def test_rasch_items_among_others_hold_the_slope_only_on_request():
    forms = overlapping_forms(["rasch", "gpcm"], SHIFTS, noise=1)
    held = link_many_forms("haberman", forms, "a", replace(AMONG_STUDENTS, hold_slope="any_unit"))
    assert held["d"].link.slope == 1 != link_many_forms("haberman", forms, "a")["d"].link.slope


def test_mean_mean_of_two_forms_is_the_usual_link():
    forms = overlapping_forms(MIXED, {name: LINKS[name] for name in "ab"}, noise=3)
    anchors = Anchors.match(forms["a"].items, forms["b"].items, forms["b"].items.ids[:8])
    usual = find_link("mean_mean", anchors, Criterion())
    assert link_many_forms("mean_mean", forms, "a")["b"].link.constants == pytest.approx(
        usual.constants
    )


def test_nominal_items_link_by_haebara_alone_and_only_in_one_direction():
    forms = overlapping_forms(["nrm"])
    assert constants(link_many_forms("haebara", forms, "a")) == pytest.approx(
        constants(LINKS), abs=1e-6
    )
    for method in ("haberman", "mean_mean", "stocking_lord"):
        with pytest.raises(NotApplicable, match="nominal"):
            link_many_forms(method, forms, "a")
    forms["d"] = Estimates.exact(forms["d"].items.rescale(Link(-1, 0)))
    with pytest.raises(NotApplicable, match="opposite"):
        link_many_forms("haebara", forms, "a")


def test_a_disconnected_design_is_refused_with_the_forms_that_are_cut_off():
    forms = overlapping_forms(["2pl"])
    for name in "cd":
        items = forms[name].items
        forms[name] = Estimates.exact(items.renamed({id: f"other {id}" for id in items.ids}))
    with pytest.raises(NotApplicable, match="from c, d to a"):
        link_many_forms("haberman", forms, "a")
    with pytest.raises(NotApplicable, match="from d to a"):
        link_many_forms("haebara", {name: forms[name] for name in "abd"}, "a")


def test_an_item_that_changes_its_model_is_named():
    forms = overlapping_forms(["2pl"]) | {"d": overlapping_forms(["3pl"])["d"]}
    with pytest.raises(NotApplicable, match="I12"):
        link_many_forms("haebara", forms, "a")
