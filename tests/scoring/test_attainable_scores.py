"""Tables have the raw scores that a student can earn, and no others."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from harness import SCALE, pair, run, two_forms

from equate_lib.models.catalogue import MODELS
from equate_lib.models.items import Item, Layout
from equate_lib.models.tables import from_table
from equate_lib.scoring.summed import RawScale


@pytest.mark.parametrize(
    "points",
    [
        [(0, 2)] * 4,
        [(0, 0.5)] * 3 + [(0, 1)],
        [(0, 1), (0, 1), (0, 0.33)],
        [(0, 1), (0, 1), (4, 8, 12, 16)],  # an essay of weight 4 that is scored from 1
        [(0, 0, 2.5, 0), (1.5, 0, 1.5), (0, 1)],  # keyed nominal items
    ],
)
def test_the_raw_scores_are_the_sums_of_every_pattern_of_responses(points):
    items = tuple(Item(str(n), MODELS["nrm"], len(x), x) for n, x in enumerate(points))
    sums = sorted({round(sum(pattern), 6) for pattern in product(*points)})
    assert list(RawScale.of(Layout(items)).scores) == sums


def weighted_run(folder, weights, **settings):
    base, new, _, _ = two_forms(["2pl"] * 20, 3, n=600)
    items = pd.DataFrame({"item": base.columns[1:], "weight": weights})
    return run(folder, forms=pair(base, new), items=items, **settings)


@pytest.mark.parametrize(
    ("weights", "scores"),
    [
        ([1] * 19 + [0.33], [k + part for k in range(20) for part in (0, 0.33)]),
        ([2] * 20, range(0, 41, 2)),
        ([0.5] * 20, np.arange(21) / 2),
    ],
)
def test_every_table_of_a_weighted_form_has_its_attainable_scores(tmp_path, weights, scores):
    result = weighted_run(tmp_path, weights, **SCALE)
    table = result("score_table", form="new")
    assert list(table["raw"]) == pytest.approx(list(scores))
    for _, rows in result("conversion").groupby(["method", "kind"]):
        assert list(rows["raw"]) == list(table["raw"])
    for cut in result("cuts", form="new").itertuples():
        assert cut.raw_cut == table["raw"][table["scale_score"] >= cut.scale_cut].min()
    assert result("sensitivity")["raw_cut"].dropna().isin(table["raw"]).all()
    students = result("scores", form="new")
    tabled = table.set_index("raw")["scale_score"][students["raw"]]
    assert list(students["scale_score"]) == list(tabled)


def test_doubling_every_weight_changes_no_inner_theta_csem_or_decision_accuracy(tmp_path):
    single, double = (weighted_run(tmp_path / str(x), x, **SCALE) for x in (1, 2))
    for table, columns, rows in (
        ("score_table", ["theta", "csem"], slice(1, -1)),
        ("cuts", ["csem", "accuracy", "consistency"], slice(None)),
    ):
        ours, theirs = (x(table, form="new")[columns][rows].to_numpy() for x in (single, double))
        assert ours == pytest.approx(theirs)


def test_extreme_scores_stop_short_of_the_next_attainable_score(tmp_path):
    weights = [1] * 19 + [0.33]
    result = weighted_run(tmp_path, weights)
    items = from_table(result("parameters", form="base", method="separate"), "base")
    ends = result("score_table", form="base")["theta"].to_numpy()[[0, -1]]
    assert weights @ items.expected_scores(ends) == pytest.approx([0.099, 19.33 - 0.099])
