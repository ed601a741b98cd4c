"""The report's appendix: settings in words, the methods, and the inputs' hashes."""

from collections.abc import Iterator

import pandas as pd

import equate_lib
from equate_lib.calibration.priors import stated_priors
from equate_lib.report.results import (
    NAMES,
    Block,
    Heading,
    Results,
    capitalised,
    counted,
    joined,
    plain,
)
from equate_lib.report.tables import Column, Table

METHODS = {
    "mean_mean": (
        "Mean-mean takes A from the ratio of the anchors’ mean slopes, and B from their mean "
        "difficulties."
    ),
    "mean_sigma": (
        "Mean-sigma takes A from the ratio of the standard deviations of the anchors’ difficulties."
    ),
    "haebara": "Haebara’s method minimises the squared gaps between the anchors’ category curves.",
    "stocking_lord": (
        "Stocking-Lord minimises the squared gap between the anchors’ test characteristic curves."
    ),
    "fixed_anchor": (
        "Fixed-anchor calibration holds the anchors at their base values and estimates the new "
        "group’s mean (B) and standard deviation (A)."
    ),
    "concurrent": (
        "Concurrent calibration fits all forms at once, with a mean (B) and standard deviation "
        "(A) for each new group."
    ),
}

POPULATIONS = {
    "auto": "Normal, or smooth where the data reject that",
    "normal": "Normal",
    "smooth": "Smooth",
    "histogram": "A free histogram",
}


def appendix(results: Results) -> Iterator[Block]:
    yield Table(
        "Settings behind these results.",
        pd.DataFrame(_settings(results), columns=["name", "value"]),
        [Column("name", "Setting"), Column("value", "Value")],
        note="The run’s manifest has every setting, with its default.",
    )
    if used := [METHODS[method] for method in results.tables["linking"]["method"].unique()]:
        yield Heading("Methods")
        if any(map(results.slope_is_fixed, results.linked_forms)):
            used.append(
                "Where Rasch and partial credit anchors set the unit of both forms, A is 1."
            )
        yield " ".join([*used, "All methods use the same final anchors."])
        yield " ".join(_errors_and_equating(results))
    yield Heading("Inputs")
    hashes = list(results.hashes.items())
    yield Table(
        "The files that were read.",
        pd.DataFrame(hashes, columns=["file", "hash"]),
        [Column("file", "File"), Column("hash", "SHA-256")],
        note=(
            f"Made by equate {equate_lib.__version__}. "
            f"The run id, {results.run_id}, derives from these files, the settings and the code."
        ),
    )


def _errors_and_equating(results: Results) -> Iterator[str]:
    if len(results.tables["calibration"]):
        yield (
            "Errors from sampling students come from the observed information of each "
            "calibration, by the delta method."
        )
    yield (
        "Errors from the choice of anchors come from the jackknife, leaving out one anchor or "
        "passage at a time."
    )
    if len(results.tables["conversion"]):
        yield (
            "True-score equating finds the ability at which a raw score is expected on the new "
            "form, and reads off the base form’s expected score there; below chance it follows a "
            "straight line from zero."
        )


def _settings(results: Results) -> Iterator[tuple[str, str]]:
    config = results.config
    yield "Conventions", config.conventions.capitalize()
    if len(results.tables["exclusions"]):
        yield "Out of the calibration sample", _attempt_rules(results)
    if not all(map(results.own_calibration, results.forms)):
        centred = config.calibration.without_students == "centred"
        yield (
            "Group assumed for a parameter file",
            "Normal, centred on its items" if centred else "Normal, with mean 0 and SD 1",
        )
    if len(results.tables["calibration"]):
        calibration = config.calibration
        if calibration.estimator == "mml":
            yield "Ability distribution", POPULATIONS[calibration.population]
        yield (
            "Estimator",
            {"mml": "Marginal maximum likelihood", "jml": "Joint maximum likelihood"}[
                calibration.estimator
            ]
            + f", to within {calibration.tolerance:.9f}".rstrip("0"),
        )
        models = set(results.tables["parameters"]["model"])
        priors = [
            f"{p.family.replace('_', '-')}({plain(p.first)}, {plain(p.second)}) on {x}"
            for x, p in stated_priors(calibration.priors).items()
            if x != "c" or "3pl" in models
        ]
        yield "Priors", capitalised(joined(priors)) or "None"
        if config.blank:
            yield (
                "Blank responses",
                {"omitted": "Omitted, scoring 0", "not_presented": "Not presented"}[config.blank],
            )
    yield "Scaling constant D", plain(config.D)
    if results.official:
        linking = config.linking
        yield "Official method", NAMES[results.official]
        yield from _grid(results)
        yield (
            "Curves of a 0/1 item in Haebara’s loss",
            "Both" if linking.dichotomous_curves == 2 else "The correct answer’s",
        )
    if len(results.tables["score_table"]):
        yield from _score_settings(results)
    if len(results.tables["dif"]):
        dif = config.dif
        yield (
            "DIF classes",
            (
                f"Mantel-Haenszel delta at {plain(dif.delta_b)} and {plain(dif.delta_c)}; "
                f"polytomous effect size at {plain(dif.smd_b)} and {plain(dif.smd_c)}; "
                f"{'two passes' if dif.purify else 'one pass'}; "
                f"at least {dif.min_focal} focal students"
            ),
        )


def _attempt_rules(results: Results) -> str:
    sample = results.config.sample
    rules = (
        [f"under {counted(sample.min_answered, 'item')} answered"] if sample.min_answered else []
    )
    if sample.min_share_answered:
        rules.append(f"under {plain(100 * sample.min_share_answered)}% of the items answered")
    if sample.screen:
        rules.append("an excess of records that stop early or score far below guessing")
    return capitalised("; ".join(rules)) or "No record, by its answers"


def _grid(results: Results) -> Iterator[tuple[str, str]]:
    linking, grid = results.config.linking, results.config.linking.grid
    span = f"from {plain(grid.low)} to {plain(grid.to)}"
    if grid.weights == "students":
        words = f"{grid.points} points {span} SDs of the new group, weighted by its density"
        if results.config.calibration.population == "histogram":
            words = "The nodes of the new group’s histogram, with their weights"
        if not all(map(results.own_calibration, results.linked_forms)):
            words += "; without students, a normal group centred on the anchors"
    elif grid.weights == "gauss_hermite":
        words = f"{grid.points} Gauss-Hermite points"
    else:
        weighted = "equally" if grid.weights == "equal" else "normally"
        words = f"{grid.points} {weighted} weighted points {span}"
    yield "Grid of the curve methods", words
    scale = "The new form’s" if grid.weights == "students" else "The base form’s"
    yield "Scale of their loss", "Both" if linking.symmetric else scale


def _score_settings(results: Results) -> Iterator[tuple[str, str]]:
    scoring = results.config.scoring
    if results.official:
        yield "Synthetic population", f"{scoring.new_weight:.0%} new group"
    yield (
        "From raw score to θ",
        {
            "inverse_tcc": "Inverse of the test characteristic curve",
            "summed_eap": "Summed-score EAP",
        }[scoring.table_theta],
    )
    if scoring.min_items > 1:
        yield "Items needed for a score", f"{scoring.min_items}, or over half of the version’s"
    if scale := results.config.scale:
        intercept = f"{'−' if scale.intercept < 0 else '+'} {plain(abs(scale.intercept))}"
        yield "Scale score", f"{plain(scale.slope)} × θ {intercept}, rounded half up"
