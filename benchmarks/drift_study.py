"""A seeded study of the drift rule, the link's standard errors and the DIF classes.

    python benchmarks/drift_study.py [drift] [coverage] [dif] [--replications N] [--seed N]

Each replication draws new items and students, and runs the workflow's own stages on them.
"""

from dataclasses import replace
from functools import partial
from multiprocessing import Pool

import numpy as np
import pandas as pd
from measure import heading, options, row
from threadpoolctl import threadpool_limits

from equate_lib.calibration.common_shape import match_shapes
from equate_lib.calibration.forms import calibrate_form
from equate_lib.config.schema import TestConfig
from equate_lib.design import Form, FormItem, Labelled, Students
from equate_lib.equating import Test
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.chain import criterion_between
from equate_lib.linking.constants import find_link
from equate_lib.linking.methods import link_by
from equate_lib.models.simulation import draw_responses
from equate_lib.screening.anchor_screening import screen_anchors
from equate_lib.screening.dif_by_form import screen_dif
from equate_lib.simulation.forms import Design, shifted, true_forms

USUAL = Design(items=40, anchors=20, students=5000, mean=0.3, sd=1.1)
DRIFTING = replace(USUAL, drift=4)
WOBBLE = 0.03
# Each condition with its share of the replications.
DRIFT = {
    "2PL, no drift, n = 5,000": (USUAL, 1),
    "2PL, -0.3, n = 20,000": (replace(DRIFTING, students=20_000, drift_size=-0.3), 1),
    "2PL, -0.5, n = 5,000": (DRIFTING, 1),
    "3PL, -0.5, n = 5,000": (replace(DRIFTING, model="3pl"), 0.5),
    "3PL, skewness +1, -0.5, n = 5,000": (replace(DRIFTING, model="3pl", skewness=1), 0.5),
    "Rasch, -0.5, n = 5,000": (replace(DRIFTING, model="rasch"), 0.5),
    "2PL and GPCM, -0.5, n = 5,000": (replace(DRIFTING, polytomous=10), 0.5),
    "Nominal, -0.5, n = 5,000": (replace(DRIFTING, model="nrm"), 0.25),
    "2PL, slope x 0.6, n = 5,000": (replace(DRIFTING, drift_size=0, drift_slope=0.6), 0.5),
    "2PL, -0.5, n = 500": (replace(DRIFTING, students=500), 0.5),
    "2PL, -0.3, n = 200,000": (replace(DRIFTING, students=200_000, drift_size=-0.3), 0.1),
    "2PL, -0.5, n = 5,000, bank without errors": (DRIFTING, 0.5),
}
COVERAGE = {
    "2PL, n = 2,000": (replace(USUAL, students=2000), 5),
    "3PL and GPCM, n = 3,000": (replace(USUAL, model="3pl", polytomous=6, students=3000), 2.5),
    "3PL, n = 3,000": (replace(USUAL, model="3pl", students=3000), 2.5),
    "3PL and GPCM, skewness +1, n = 3,000": (
        replace(USUAL, model="3pl", polytomous=6, students=3000, skewness=1),
        1.5,
    ),
}
EQUAL_GROUPS = {
    f"2PL and GPCM, n = {n:,}": (replace(USUAL, polytomous=6, students=n), 0.5)
    for n in (1000, 2000, 5000, 20_000)
}
RULES = {
    "default": {},
    "keep all": {"on_drift": "keep"},
    "robust z 2.576": {"rule": "robust_z"},
    "robust z 1.96": {"rule": "robust_z", "limits": {"robust_z": 1.96}},
}


def configured(**settings):
    forms = {name: {"responses": name} for name in ("base", "new")}
    return TestConfig.model_validate({"base": "base", "forms": forms, **settings})


def draw_test(design, rng, wobble=0.0):
    truth, forms, students = true_forms(design, rng), {}, {}
    for year, (name, form) in enumerate(zip(("base", "new"), truth, strict=True)):
        items = form.items
        for id in form.anchors:
            items = shifted(items, (id,), rng.normal(0, wobble))
        answers = draw_responses(items, design.abilities(year, rng), rng).categories.T
        entries = {
            x.id: FormItem(x, tuple(map(str, range(x.categories))), tuple(range(x.categories)))
            for x in items.items
        }
        forms[name] = Form(name, entries, has_responses=True)
        everyone = np.ones(design.students, bool)
        group = (rng.random(design.students) < 0.25).astype(np.int8)
        students[name] = Students(
            items.ids,
            answers,
            0 * group,
            answers.sum(axis=0) * 1.0,
            everyone,
            {"group": Labelled(("R", "F"), group)},
        )
    return Test(configured(), forms, students, {}), truth[1]


def true_constants(design):
    return np.array([1 if design.model == "rasch" else design.sd, design.mean])


def drift_replication(name, design, seed):
    test, truth = draw_test(design, np.random.default_rng(seed), WOBBLE)
    calibrations = match_shapes(test, {form: calibrate_form(test, form) for form in test.forms})
    if "bank" in name:
        estimates = calibrations["base"].estimates
        calibrations["base"] = replace(
            calibrations["base"], estimates=estimates.exact(estimates.items)
        )
    screenings = {
        rule: screen_anchors(replace(test, config=configured(anchors=x)), calibrations)
        for rule, x in RULES.items()
    }
    sound = [id for id in screenings["default"].sound["new"] if id not in truth.drifted]
    items = [x.estimates.items for x in screenings["default"].calibrations.values()]
    rows = []
    for rule, used in {
        "told": sound,
        **{rule: x.used["new"] for rule, x in screenings.items()},
    }.items():
        link = find_link(
            screenings["default"].official,
            Anchors.match(*items, used),
            criterion_between(test, *calibrations.values(), used),
        )
        rows.append(
            {
                "rule": rule,
                "error": np.square(link.constants - true_constants(design)).sum(),
                "lost": 1 - np.isin(sound, used).mean(),
            }
        )
    return rows


def coverage_replication(name, design, seed):
    test, _ = draw_test(design, np.random.default_rng(seed))
    screening = screen_anchors(
        test, match_shapes(test, {form: calibrate_form(test, form) for form in test.forms})
    )
    rows = []
    for method in test.config.linking.methods:
        estimate = link_by(method, test, screening).forms["new"].link
        covered = (
            np.abs(estimate.link.constants - true_constants(design))
            < 1.96 * estimate.errors.only(anchors=False).standard_errors()
        )
        rows.append({"method": method, "A": covered[0], "B": covered[1]})
    return rows


def dif_replication(name, design, seed):
    classes = screen_dif(draw_test(design, np.random.default_rng(seed))[0])["dif"]["ets_class"]
    return [{"flagged": classes.isin(["B", "C"]).mean()}]


def replicate(work, conditions, given):
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        for number, (name, (design, share)) in enumerate(conditions.items()):
            runs = max(2, round(share * given.replications))
            seeds = [[given.seed, number, k] for k in range(runs)]
            found = pool.map(partial(work, name, design), seeds)
            yield name, runs, pd.DataFrame([x for rows in found for x in rows])


def main():
    parser = options(__doc__, seed=2027)
    parser.add_argument("parts", nargs="*", default=["drift", "coverage", "dif"])
    parser.add_argument("--replications", type=int, default=200)
    given = parser.parse_args()
    if "drift" in given.parts:
        print("RMSE of (A, B) over that of a link told which drifted; sound anchors dropped")
        heading("Condition", "Runs", *RULES)
        for name, runs, rows in replicate(drift_replication, DRIFT, given):
            means = rows.groupby("rule").mean()
            ratios = np.sqrt(means.error / means.error["told"])
            row(name, runs, *(f"{ratios[x]:.2f}, {means.lost[x]:.1%}" for x in RULES))
    if "coverage" in given.parts:
        print("\nPercent of 95% intervals that cover A / B")
        heading("Condition", "Runs", *configured().linking.methods)
        for name, runs, rows in replicate(coverage_replication, COVERAGE, given):
            covered = 100 * rows.groupby("method", sort=False).mean()
            row(name, runs, *(f"{x.A:.1f} / {x.B:.1f}" for x in covered.itertuples()))
    if "dif" in given.parts:
        print("\nEqual groups; a quarter of the students are focal")
        heading("Condition", "Runs", "Items classed B or C")
        for name, runs, rows in replicate(dif_replication, EQUAL_GROUPS, given):
            row(name, runs, f"{rows['flagged'].mean():.2%}")


if __name__ == "__main__":
    main()
