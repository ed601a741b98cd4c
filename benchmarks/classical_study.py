"""How often the classical methods' 95% intervals hold the population's conversion.

Run as `python benchmarks/classical_study.py [SAMPLES [METHOD...]]`.

Ability is skewed, items can be guessed, and under common items the new group is abler. The truth is
the same method, unsmoothed, on 400,000 students; it is judged at the new form's 25th, 50th and 75th
percentiles. A weighted sample draws abler students more often, and weights them back.
"""

import sys
from collections import Counter

import numpy as np

from equate_lib.classical.conversion import equate_scores
from equate_lib.classical.designs import CommonItems, MethodSettings, RandomGroups, SingleGroup
from equate_lib.classical.frequencies import Frequencies

ITEMS, ANCHORS, POPULATION = 30, 10, 400_000
TOTALS, ANCHOR_SCORES = np.arange(ITEMS + 1), np.arange(ANCHORS + 1)
METHODS = {
    "random_groups": ["mean", "linear", "circle_arc", "equipercentile", "kernel"],
    "single_group": ["linear", "equipercentile"],
    "common_items": ["nominal_weights", "tucker", "frequency_estimation", "chained_equipercentile"],
}
CONDITIONS = [(30, False), (1000, False), (1000, True)]


def population(mean, rng):
    """(4, student): new total, base total, anchor score, and the relative chance to be sampled."""
    theta = mean + (rng.gamma(8, 1, POPULATION) - 8) / np.sqrt(8)

    def score(count, difficulty):
        return sum(
            rng.random(POPULATION) < 0.15 + 0.85 / (1 + np.exp(1.3 * (b - theta)))
            for b in np.linspace(-1.5, 1.5, count) + difficulty
        )

    anchor, rest = score(ANCHORS, 0), ITEMS - ANCHORS
    chance = np.where(theta + rng.normal(size=POPULATION) > 0, 1, 0.25)
    return np.array([anchor + score(rest, 0.4), anchor + score(rest, 0), anchor, chance])


def sample(students, n, weighted, rng):
    drawn = students[:, rng.integers(POPULATION, size=4 * n)]
    if weighted:
        drawn = drawn[:, rng.random(4 * n) < drawn[3]]
    return drawn[:3, :n], 1 / drawn[3, :n] if weighted else None


def design_of(name, first, second):
    (new, new_weights), (base, base_weights) = first, second
    if name == "single_group":
        return SingleGroup(Frequencies.tally([TOTALS, TOTALS], new[:2], new_weights))
    if name == "random_groups":
        return RandomGroups(
            Frequencies.tally([TOTALS], new[:1], new_weights),
            Frequencies.tally([TOTALS], base[1:2], base_weights),
        )
    return CommonItems(
        Frequencies.tally([TOTALS, ANCHOR_SCORES], new[[0, 2]], new_weights),
        Frequencies.tally([TOTALS, ANCHOR_SCORES], base[[1, 2]], base_weights),
        internal=True,
    )


def main(samples, chosen):
    rng = np.random.default_rng(1)
    usual, abler = population(0, rng), population(0.25, rng)
    print("design, method: percent covered at (n, weighted) =", *CONDITIONS)
    for name, methods in METHODS.items():
        groups = abler if name == "common_items" else usual, usual
        whole = design_of(name, *((group, None) for group in groups))
        at = np.percentile(groups[0][0], [25, 50, 75]).astype(int)
        unsmoothed = MethodSettings(degree=0, resamples=0)
        for method in (x for x in methods if x in chosen or not chosen):
            truth, covered = equate_scores(whole, method, unsmoothed, rng).equated[at], Counter()
            for condition in CONDITIONS * samples:
                design = design_of(name, *(sample(group, *condition, rng) for group in groups))
                found = equate_scores(design, method, MethodSettings(), rng)
                inside = np.abs(found.equated[at] - truth) < 1.96 * found.standard_errors[at]
                covered[condition] += 100 * inside.mean() / samples
            print(f"{name}, {method}:", *(f"{covered[x]:.1f}" for x in CONDITIONS), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200, sys.argv[2:])
