"""The bank from year to year, pre-equating, and forms with versions."""

import numpy as np
import pandas as pd
import pytest
from harness import SCALE, answers, draw_items, gap, pair, run, run_config, simulated, two_forms

from equate_lib.errors import InputError
from equate_lib.models.items import ItemSet
from equate_lib.models.tables import from_table, to_table
from equate_lib.simulation.forms import Design, shifted, true_forms

MIXED = ["2pl"] * 12 + ["3pl", "gpcm", "grm"] + ["2pl"] * 9


def map_of(items, form, **columns):
    models = [(x.id, x.model.name, x.categories - 1) for x in items.items]
    return pd.DataFrame(models, columns=["item", "model", "max_score"]).assign(form=form, **columns)


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    rng = np.random.default_rng(4)
    _, _, old, new = two_forms(MIXED, 4, n=1, anchors=15)
    bank = to_table(old, 1.7).assign(standard="5.NF")
    forms = {
        "bank": {"parameters": bank},
        "new": {"responses": answers(shifted(new, ("I04",), 0.8), 5000, rng, 0.3)},
    }
    folder = tmp_path_factory.mktemp("year")
    result = run(folder, {"year": 2027}, forms=forms, items=map_of(new, "new"), D=1.7, **SCALE)
    return result, bank, new


def test_the_new_bank_keeps_anchors_and_takes_in_new_and_drifted_items(year):
    result, old, new = year
    bank = result("bank").set_index("item")
    assert gap(bank, old[old["item"] != "I04"]) < 1e-13
    fresh = ["I04", *new.ids[15:]]
    assert (
        gap(bank, result("parameters", method="stocking_lord").set_index("item").loc[fresh]) < 1e-8
    )
    assert list(bank.index[bank["source_year"] == 2027]) == fresh
    assert (bank.loc[fresh, "n"] == 5000).all()
    assert (bank.loc[fresh, ["se_a", "se_b"]] > 0).all(axis=None)
    assert (bank.loc[old["item"], "standard"] == "5.NF").all()


def test_methods_that_need_base_responses_are_reported_as_not_applicable(year):
    assert year[0]("not_applicable").iloc[0].tolist()[1:] == [
        "concurrent",
        "form bank has no responses",
    ]


def test_a_bank_survives_being_read_and_written_again(year, tmp_path):
    path = year[0].root / "t" / "bank.csv"
    again = run(tmp_path, forms={"bank": {"parameters": path}}, D=1.7)
    assert gap(again("bank"), year[0]("bank"), ["a", "b", "c", "b1", "b3", "se_a", "n"]) < 1e-13


def test_awkward_ids_survive_the_bank(tmp_path):
    ids = ["007", "=SUM(A1)", "+1", "-x", "@home", "'quoted", "1e3", "NA", "é 1", "a,b", "1.10"]
    base, new, items, _ = two_forms(["rasch"] * len(ids), 1)
    names = dict(zip(items.ids, ids, strict=True))
    base, new = base.rename(columns=names), new.rename(columns=names)
    first = run(tmp_path / "first", forms=pair(base, new), model="rasch")
    forms = {"bank": {"parameters": first.root / "t" / "bank.csv"}, "new": {"responses": new}}
    second = run(tmp_path / "second", forms=forms)
    assert second("linking", official=True)["n_anchors"][0] == len(ids)
    assert list(second("bank")["item"].fillna("NA")) == list(first("bank")["item"].fillna("NA"))


def test_pre_equating_needs_no_responses_and_is_compared_once_they_arrive(year, tmp_path):
    result, _, new = year
    forms = {"bank": {"parameters": result.root / "t" / "bank.csv"}, "next": {}}
    settings = {"items": map_of(new, "next"), "D": 1.7, **SCALE}
    before = run(tmp_path / "before", forms=forms, **settings)
    table = before("score_table", form="next").set_index("raw")["theta"][5:-3]
    banked = from_table(result("bank"), "bank").select(new.ids)
    assert banked.true_scores(table.to_numpy()) == pytest.approx(table.index, abs=1e-6)

    forms["next"] = {"responses": answers(banked, 3000, np.random.default_rng(1))}
    after = run(tmp_path / "after", forms=forms, **settings)
    compared = after("sensitivity", choice="pre_equated")["raw_cut"][1:]
    assert list(compared) == list(before("cuts", form="next")["raw_cut"])
    assert "Pre-equated" in after.html


def test_a_pre_equated_item_that_the_bank_lacks_is_named(year, tmp_path):
    forms = {"bank": {"parameters": year[1]}, "next": {}}
    with pytest.raises(InputError, match="has no parameters for N16"):
        run(tmp_path, forms=forms, items=map_of(year[2], "next"))


def test_ten_years_each_on_the_last_bank_stay_on_the_true_scale(tmp_path):
    design = Design(items=36, anchors=16, years=11, mean=0.5, drift=1)
    rng = np.random.default_rng(10)
    first, *later = true_forms(design, rng)
    bank, errors = to_table(first.items), []
    for number, form in enumerate(later, 1):
        truth = design.population(number)
        forms = {
            "bank": {"parameters": bank},
            "new": {"responses": answers(form.items, 4000, rng, truth.mean, truth.sd)},
        }
        result = run(
            tmp_path / str(number),
            forms=forms,
            anchors={"items": list(form.anchors)},
            linking={"methods": ["stocking_lord"]},
        )
        link, bank = result("linking").iloc[0], result.root / "t" / "bank.csv"
        errors.append([link["se_A_total"], link["se_B_total"]])
        assert abs(link["A"] - truth.sd) < 2.5 * link["se_A_total"]
        assert abs(link["B"] - truth.mean) < 2.5 * link["se_B_total"]
    assert (np.array(errors[-1]) > errors[0]).all()
    assert max(errors[-1]) < 0.1


def test_a_chain_places_every_year_by_every_method(tmp_path):
    config = simulated(tmp_path, "--years", 4, "--mean", 0.9, "--items", 24, "--anchors", 12)
    linking = run_config(config, tmp_path / "out", "test1")("linking")
    truth = linking["form"].map({"y2025": 0.3, "y2026": 0.6, "y2027": 0.9})
    assert len(linking) == 18
    assert (abs(linking["B"] - truth) < 3.3 * linking["se_B"]).all()
    assert linking.groupby("method")["se_B"].is_monotonic_increasing.all()


def test_field_test_items_get_parameters_and_change_nothing_else(tmp_path):
    config = simulated(tmp_path, "--versions", 3, "--students", 6000, "--items", 25)
    result = run_config(config, tmp_path / "with", "test1")
    test_map = pd.read_csv(tmp_path / "test1" / "map.csv")
    trial = test_map["item"][test_map["role"] == "field_test"]
    bank = result("bank").set_index("item").loc[trial]
    truth = pd.read_csv(tmp_path / "test1/truth/y2027_parameters.csv", index_col="item").loc[trial]
    assert (abs(bank["b"] - truth["b"]) < 3.5 * bank["se_b"]).all()
    assert (bank["n"] == 2000).all()

    test_map[test_map["role"] != "field_test"].to_csv(tmp_path / "test1" / "map.csv", index=False)
    without = run_config(config, tmp_path / "without", "test1")
    pd.testing.assert_frame_equal(result("score_table"), without("score_table"), atol=1e-7)
    assert gap(result("linking"), without("linking"), ["A", "B"], "method") < 1e-5


def test_matrix_sampled_external_anchors_link_and_never_score(tmp_path):
    rng = np.random.default_rng(6)
    old, own = draw_items(["2pl"] * 18, rng), draw_items(["2pl"] * 20, rng, "N")
    both = ItemSet.of([*(own[id] for id in own.ids), *(old[id] for id in old.ids)])
    new = answers(both, 9000, rng, 0.4).assign(version=np.arange(9000) % 3 + 1)
    version = np.arange(18) % 3 + 1
    for id, only in zip(old.ids, version, strict=True):
        new[id] = new[id].where(new["version"] == only)
    test_map = pd.concat(
        [
            map_of(old, "base"),
            map_of(own, "new"),
            map_of(old, "new", role="external_anchor", version=version),
        ]
    )
    result = run(tmp_path, forms=pair(answers(old, 5000, rng), new), items=test_map)
    linking = result("linking")
    assert list(linking["n_anchors"]) == [18] * 6
    assert (abs(linking["B"] - 0.4) < 3 * linking["se_B"]).all()
    assert list(result("scores", form="new")["raw"]) == list(new[list(own.ids)].sum(axis=1))


def test_versions_with_different_scored_items_get_their_own_weighted_tables(tmp_path):
    base, new, old, items = two_forms(["2pl"] * 20, 2, n=3000, anchors=14)
    new["version"] = np.where(np.arange(3000) % 2, "a", "B")
    test_map = map_of(items, "new", version=[""] * 14 + ["A"] * 2 + ["B"] * 4, weight=1.0)
    test_map.loc[0, "weight"] = 2.5
    for id, only in test_map[["item", "version"]][14:].to_numpy():
        new[id] = new[id].where(new["version"].str.upper() == only)
    result = run(
        tmp_path, forms=pair(base, new), items=pd.concat([map_of(old, "base"), test_map]), **SCALE
    )
    tables, scores = result("score_table", form="new"), result("scores", form="new")
    assert tables.groupby("version")["raw"].max().to_dict() == {"A": 17.5, "B": 19.5}
    assert list(scores["raw"]) == list(new[list(items.ids)].fillna(0) @ test_map["weight"].values)
    looked_up = scores[["version", "raw"]].merge(tables, how="left")
    assert list(scores["scale_score"]) == list(looked_up["scale_score"])


def test_pre_equating_with_a_banked_negative_slope_needs_a_decision(tmp_path):
    items = draw_items(["2pl"] * 15, np.random.default_rng(2))
    bank = to_table(items).assign(caution="", latest_form=False)
    bank.loc[0, ["a", "caution"]] = -0.3, "Its slope is negative"
    forms = {"bank": {"parameters": bank}, "new": {}}
    assert run(tmp_path, forms=forms, items=map_of(items, "new")).status == "needs decision"


def test_a_rasch_bank_in_another_metric_gives_one_scale_by_every_method(tmp_path):
    rng = np.random.default_rng(3)
    items = draw_items(["rasch"] * 25, rng)
    bank = to_table(items)[:20].assign(D=1.7, b=lambda x: x["b"] / 1.7)
    forms = {
        "bank": {"parameters": bank, "responses": answers(items.select(items.ids[:20]), 3000, rng)},
        "new": {"responses": answers(items, 3000, rng, 0.5)},
    }
    test_map = map_of(items, "", role=["operational"] * 20 + ["field_test"] * 5)
    result = run(tmp_path, forms=forms, items=test_map)
    assert result("linking")["A"].to_numpy() == pytest.approx([1 / 1.7] * 6)
    trial = result("parameters", item="I25").query("method != 'separate'")
    assert (trial["a"] * trial["D"]).to_numpy() == pytest.approx([1.7] * 6)
    assert np.ptp(trial["b"]) < 0.04
