"""The Python calls give what the workflow gives, and refuse what it refuses."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conditions import Condition, TwoYears, parameter_table, skewed
from harness import gap, pair, run

import equate_lib as eq


@pytest.fixture(scope="module")
def years():
    return TwoYears.draw(Condition("2pl", items=24, anchors=8, mean=0), np.random.default_rng(1))


def miskeyed(frame, years):
    anchor = next(id for id in years.new_responses if id in years.base_responses)
    return frame.assign(**{anchor: 1 - frame[anchor]}), anchor


def test_the_calls_and_the_workflow_agree_on_awkward_data(tmp_path):
    condition = Condition(this_year=skewed(1), quitters=0.01, zeros=True)
    years = TwoYears.draw(condition, np.random.default_rng(2))
    old, new = years.base_responses, years.new_responses
    forms = pair(old.reset_index(names="id"), new.reset_index(names="id"))
    result = run(tmp_path, forms=forms, model="3pl", anchors={"on_drift": "keep"})
    links = result("linking").set_index("method")

    base, fit = (eq.calibrate(x, "3pl", True) for x in (old, new))
    with pytest.warns(UserWarning, match="normal and the other as smooth"):
        eq.link(base, fit)
    base = eq.calibrate(old, "3pl", True, population="smooth")
    assert (fit.in_sample == result("scores", form="new")["in_sample"]).all()
    assert sum(fit.exclusions.values()) == result("exclusions", form="new")["excluded"].sum() > 40
    link = eq.link(base, fit)
    assert [link.slope, link.intercept, link.se_slope, link.se_intercept] == pytest.approx(
        list(links.loc["stocking_lord", ["A", "B", "se_A", "se_B"]]), abs=1e-6
    )
    on_base = link.transform(fit.parameters)
    eap = eq.abilities(new, on_base, population=link.population)["theta"]
    assert list(eap) == pytest.approx(result("scores", form="new")["eap"], abs=1e-5)
    table = eq.convert(
        base.parameters, on_base, population=link.population, base_population=base.population
    )
    ours = result("conversion", method="stocking_lord", kind="observed_score")
    assert list(table["observed_score"]) == pytest.approx(ours["equated"], abs=1e-5)

    fixed = eq.calibrate(new, "3pl", fixed=base)
    assert gap(fixed.parameters, result("parameters", method="fixed_anchor"), list("abc")) < 1e-6
    # One frame cannot give both forms' order of items, by which quitters are found.
    new = new[fit.in_sample]
    groups = ["old"] * len(old) + ["new"] * len(new)
    joint = eq.calibrate(pd.concat([old, new]), "3pl", groups=groups).populations["new"]
    assert [joint.mean, joint.sd] == pytest.approx(
        list(links.loc["concurrent", ["mean", "sd"]]), abs=1e-4
    )


@pytest.mark.parametrize("side", ["base", "new"])
def test_a_miskeyed_anchor_is_not_held_fixed(years, side):
    old, new = years.base_responses, years.new_responses
    if side == "base":
        old, anchor = miskeyed(old, years)
    else:
        new, anchor = miskeyed(new, years)
    fit = eq.calibrate(new, fixed=eq.calibrate(old).parameters)
    assert fit.skipped == {anchor: "Its slope is negative"}
    assert (fit.mean, fit.sd) == pytest.approx((0, 1), abs=0.06)


@pytest.mark.parametrize("model", ["rasch", "1pl"])
def test_a_miskeyed_anchor_is_seen_where_its_slope_cannot_show_it(years, model):
    base = eq.calibrate(years.base_responses, model)
    new, anchor = miskeyed(years.new_responses, years)
    fit = eq.calibrate(new, model, fixed=base)
    assert list(fit.skipped) == list(eq.link(base, eq.calibrate(new, model)).skipped) == [anchor]
    assert fit.mean == pytest.approx(0, abs=0.08)


def test_tables_on_a_far_origin_are_scored_as_on_zero(years):
    base, new = (parameter_table(form, 0) for form in (years.base, years.new))
    far = [parameter_table(form, 6) for form in (years.base, years.new)]
    assert list(eq.convert(*far)["observed_score"]) == pytest.approx(
        eq.convert(base, new)["observed_score"], abs=0.1
    )
    assert eq.abilities(years.new_responses, far[1])["theta"].mean() == pytest.approx(6, abs=0.1)


def test_a_miskeyed_item_does_not_tie_groups(years):
    new, anchor = miskeyed(years.new_responses, years)
    fit = eq.calibrate(pd.concat([years.base_responses, new]), groups=np.repeat([1, 2], len(new)))
    assert list(fit.skipped) == [anchor]
    assert fit.populations[2].sd == pytest.approx(1, abs=0.06)


def test_an_item_that_is_miskeyed_in_one_group_is_reported_as_the_other_has_it(years):
    new, anchor = miskeyed(years.new_responses, years)
    # The name under which the fit would keep the second group's copy of the item.
    new = new.rename(
        columns={new.columns.difference(years.base_responses.columns)[0]: f"{anchor} on group 2"}
    )
    both = pd.concat([years.base_responses, new])
    fit = eq.calibrate(both, standard_errors=True, groups=np.repeat([1, 2], len(new)))
    assert list(fit.parameters["item"]) == list(both)
    assert fit.covariance.shape == (2 * both.shape[1],) * 2
    assert not fit.remedies
    alone = eq.calibrate(years.base_responses).parameters
    assert gap(fit.parameters, alone[alone["item"] == anchor], ["a", "b"]) < 0.05


def test_groups_are_placed_by_fixed_items_and_through_later_groups(years):
    old, new = years.base_responses, years.new_responses
    # The second group shares no item with the first, and reaches it through the third.
    unique = new.drop(columns=new.columns.intersection(old.columns))
    frame = pd.concat([old, unique[:2500], new[2500:]])
    groups = np.repeat([1, 2, 3], [len(old), 2500, 2500])
    free = eq.calibrate(frame, groups=groups)
    assert (free.populations[2].mean, free.populations[2].sd) == pytest.approx((0, 1), abs=0.1)
    bank = parameter_table(years.base, 2)
    fixed = eq.calibrate(frame, groups=groups, fixed=bank)
    assert gap(fixed.parameters, bank, ["a", "b"]) < 1e-9
    assert [x.mean for x in fixed.populations.values()] == pytest.approx([2, 2, 2], abs=0.1)


def test_calibrating_loads_neither_the_config_schema_nor_the_optimisers():
    code = "import sys; from equate_lib import calibrate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "equate_lib.calibration.em" in loaded
    assert not {"pydantic", "scipy.optimize"} & set(loaded)


def test_a_caution_is_obeyed_and_survives_a_transform(years):
    bank = parameter_table(years.base, 0).assign(caution="", content="Algebra")
    anchor = miskeyed(years.new_responses, years)[1]
    bank.loc[bank["item"] == anchor, ["b", "caution"]] = 3, "Released"
    fit = eq.calibrate(years.new_responses, fixed=bank)
    assert fit.skipped == {anchor: "Released"}
    moved = eq.link(fit, bank).transform(bank.set_index(bank.index + 7))
    assert moved[["item", "caution", "content"]].equals(bank[["item", "caution", "content"]])
    with pytest.raises(eq.EstimationError, match="No fixed item is fit to link by"):
        eq.calibrate(years.new_responses, fixed=bank.assign(caution="Released"))


@pytest.mark.parametrize("argument", [{"conventions": "mirt"}, {"population": "skewed"}])
def test_an_unknown_choice_is_refused(years, argument):
    with pytest.raises(eq.InputError, match=next(iter(argument))):
        eq.calibrate(years.new_responses, **argument)
