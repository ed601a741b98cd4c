"""Adaptive tests with known truth: drift found, false flags, decision accuracy, and Ready.

python benchmarks/adaptive_study.py [--replications N] [--students N] [--seed N]

The generator shares no code with equate.
"""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from measure import heading, options, row
from stages import Equating

from equate_lib.diagnostics.item_fit import assess_fit
from equate_lib.scoring.official import score_forms

CUTS = np.array([-0.8, 0.1, 1.0])
GRID = np.linspace(-4, 4, 33)
AREAS = 4


@dataclass(frozen=True)
class Condition:
    pool: int = 500
    length: int = 40
    moved: float = 0.0  # the share of the items that have moved by 0.5
    one_way: bool = False  # whether all of those became easier
    area_shift: float = 0.0  # of every item in the first content area
    bank_students: int = 0  # behind the banked values; 0 for exact ones
    skewed: bool = False
    guessers: float = 0.0  # the share who answer at random from halfway on
    miskeyed: int = 0


CONDITIONS = {
    "No drift": Condition(),
    "No drift; banked from 1,500 students": Condition(bank_students=1500),
    "5% moved, either way": Condition(moved=0.05),
    "The same; banked from 1,500": Condition(moved=0.05, bank_students=1500),
    "The same; a skewed group": Condition(moved=0.05, bank_students=1500, skewed=True),
    "The same; 3% guess from halfway": Condition(moved=0.05, bank_students=1500, guessers=0.03),
    "15% became easier": Condition(moved=0.15, one_way=True, bank_students=1500),
    "One area easier by 0.2": Condition(area_shift=-0.2, bank_students=1500),
}


@dataclass(frozen=True)
class Year:
    bank: pd.DataFrame  # with each item's `content` and true `shift`
    theta: np.ndarray
    given: np.ndarray  # (person, position)
    right: np.ndarray


def chance(a, b, c, theta):
    return c + (1 - c) / (1 + np.exp(-a * (theta - b)))


def administer(condition, students, rng):
    """Each item is the most informative of six, drawn from the content area whose turn it is."""
    size = condition.pool
    a, b, c = rng.lognormal(0.25, 0.25, size), rng.normal(0, 1.1, size), rng.beta(10, 40, size)
    area = np.arange(size) % AREAS
    signs = -1 if condition.one_way else rng.choice([-1, 1], size)
    shift = 0.5 * signs * (rng.permutation(size) < condition.moved * size)
    shift = shift + condition.area_shift * (area == 0)
    error = 1 / np.sqrt(condition.bank_students) if condition.bank_students else 0
    bank = pd.DataFrame(
        {
            "item": [f"P{number:04d}" for number in range(size)],
            "model": "3pl",
            "D": 1,
            "a": a * np.exp(rng.normal(0, 3.5 * error, size)),
            "b": b + rng.normal(0, 3 * error, size) * np.sqrt(1 + b**2 / 2) / a,
            "c": c + rng.normal(0, 0.6 * error, size),
            "content": [f"Area {number}" for number in area],
            "shift": shift,
        }
    )
    theta = rng.gamma(4, 0.5, students) - 2 if condition.skewed else rng.normal(0, 1, students)
    guesses = rng.random(students) < condition.guessers

    A, B, C = (bank[x].to_numpy()[:, None] for x in "abc")
    curves = chance(A, B, C, GRID)
    information = A**2 * ((curves - C) / (1 - C)) ** 2 * (1 - curves) / curves
    posterior, persons = np.tile(np.exp(-(GRID**2) / 2), (students, 1)), np.arange(students)
    given, right = np.zeros((2, students, condition.length), int)
    used = np.zeros((students, size), bool)
    for position in range(condition.length):
        posterior /= posterior.sum(axis=1, keepdims=True)
        node = np.rint(posterior @ np.arange(len(GRID))).astype(int)
        item, waiting = given[:, position], persons
        while len(waiting):
            offered = rng.choice(np.flatnonzero(area == position % AREAS), (len(waiting), 6))
            fresh = ~used[waiting[:, None], offered]
            best = (information[offered, node[waiting, None]] * fresh).argmax(axis=1)
            item[waiting] = offered[np.arange(len(waiting)), best]
            waiting = waiting[~fresh.any(axis=1)]
        used[persons, item] = True
        p = chance(a[item], b[item] + shift[item], c[item], theta)
        p = np.where(item < condition.miskeyed, (1 - p) / 3, p)
        p = np.where(guesses & (position >= condition.length / 2), 0.25, p)
        right[:, position] = rng.random(students) < p
        posterior *= np.where(right[:, position, None], curves[item], 1 - curves[item])
    return Year(bank, theta, given, right)


def write_files(year, folder):
    """The settings of a test whose files are now in `folder`."""
    year.bank[["item", "model", "D", "a", "b", "c"]].to_csv(folder / "bank.csv", index=False)
    year.bank[["item", "content"]].to_csv(folder / "map.csv", index=False)
    rows = {
        "id": np.arange(len(year.theta)).repeat(year.given.shape[1]),
        "item": pa.array(year.bank["item"]).take(year.given.ravel()),
        "response": year.right.ravel(),
    }
    pyarrow.csv.write_csv(pa.table(rows), folder / "online.csv")
    return {
        "base": "bank",
        "forms": {
            "bank": {"parameters": "bank.csv"},
            "online": {"responses": "online.csv", "delivery": "adaptive"},
        },
        "items": "map.csv",
        "theta_cuts": dict(zip("ABC", CUTS.tolist(), strict=True)),
    }


def judge(year, equating):
    tables, records = score_forms(equating.test, equating.screening, equating.links, ())
    reached = records["online"]["theta"].to_numpy()[:, None] >= CUTS
    accuracy = (reached == (year.theta[:, None] >= CUTS)).mean(axis=0)
    items = equating.tables["anchors"].merge(year.bank, on="item")
    large = items[(items["shift"].abs() == 0.5) & (items["n"] >= 1000)]
    fit = assess_fit(equating.test, equating.screening.calibrations)["item_fit"]
    sound = items[items["shift"] == 0]
    return {
        "moved": len(large),
        "found": large["flagged"].sum(),
        "sound": len(sound),
        "flagged": sound["flagged"].sum(),
        "watched": fit["flags"][fit["item"].isin(sound["item"])].ne("").sum(),
        "suspect": equating.tables["item_statistics"]["suspect_key"].eq(True).sum(),
        "accuracy_error": np.abs(tables["cuts"]["accuracy"] - accuracy).max(),
        "ready": not equating.open_checks,
    }


def main():
    parser = options(__doc__)
    parser.add_argument("--replications", type=int, default=10)
    parser.add_argument("--students", type=int, default=20_000)
    given = parser.parse_args()
    heading(
        "Condition",
        "Moved items found, %",
        "Sound items flagged, %",
        "Watched, %",
        "Suspect keys",
        "Largest error of accuracy",
        "Ready",
    )
    for number, (name, condition) in enumerate(CONDITIONS.items()):
        results = []
        for replication in range(given.replications):
            rng = np.random.default_rng([given.seed, number, replication])
            year = administer(condition, given.students, rng)
            with TemporaryDirectory() as folder:
                equating = Equating.of(write_files(year, Path(folder)), Path(folder))
            results.append(judge(year, equating))
        total = (frame := pd.DataFrame(results)).sum()
        row(
            name,
            f"{100 * total['found'] / total['moved']:.1f}" if total["moved"] else "",
            f"{100 * total['flagged'] / total['sound']:.2f}",
            f"{100 * total['watched'] / total['sound']:.1f}",
            int(total["suspect"]),
            f"{frame['accuracy_error'].max():.3f}",
            f"{total['ready']:.0f} of {len(frame)}",
        )


if __name__ == "__main__":
    main()
