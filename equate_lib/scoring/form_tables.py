"""One form's score tables, cuts and curves."""

import numpy as np
import pandas as pd

from equate_lib.arrays import Array
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm, Links, Screening
from equate_lib.scales import Population
from equate_lib.scoring.booklets import Booklet
from equate_lib.scoring.form_precision import FormPrecision
from equate_lib.scoring.impact import level_counts, percent_reaching
from equate_lib.scoring.routes import Routes
from equate_lib.scoring.scored_form import ScoredForm
from equate_lib.scoring.scoring_parameters import scoring_parameters
from equate_lib.scoring.standards import Standards
from equate_lib.tables import Tables, stacked


def official_forms(test: Test, screening: Screening, links: Links) -> dict[str, LinkedForm]:
    """Last year's scores came from the base's own parameters, whatever method is official now."""
    base = test.config.base
    forms = {**links.forms, base: LinkedForm.base(screening.calibrations[base])}
    return {name: forms[name] for name in test.forms}


def gets_a_table(test: Test, name: str) -> bool:
    """Nobody is scored on a bank's latest form, and its own table had other anchor values."""
    form = test.forms[name]
    is_bank = not form.has_responses and form.table is not None and "latest_form" in form.table
    return not is_bank or len(test.forms) == 1


def form_tables(
    test: Test,
    scored: ScoredForm,
    group: Population | None,
    plot_theta: Array,
    standards: Standards,
) -> Tables:
    """`group` is the form's population, unless that is only assumed."""
    name, tables, fewest = scored.form.name, dict[str, pd.DataFrame](), test.config.min_cell
    precision = FormPrecision(test, scored, standards, group)
    if scored.scores:
        tables["abilities"] = _distribution(scored.scores.ability, plot_theta, fewest)
    if gets_a_table(test, name):
        tables["score_table"] = stacked(
            by_version(x, x.table.drop(columns=["theta_csem", "own_theta"]))
            for x in scored.booklets
        )
        tables["scoring_parameters"] = scoring_parameters(scored.form, scored.linked, test.config.D)
    if scored.gives_scores:
        tables["curves"] = _curves(precision, plot_theta)
    if routes := precision.routes:
        tables["routing"] = routes.table
        if not precision.by_pattern:
            tables["route_precision"] = _route_precision(routes, plot_theta, standards)
    if standards.cuts:
        reaching, n = np.full(len(standards.cuts), np.nan), np.nan
        if (levels := scored.levels(standards)) is not None:
            counts = level_counts(levels, standards)
            reaching[:] = percent_reaching(counts, fewest)
            n = counts.sum() if counts.sum() >= fewest else np.nan
        tables["cuts"] = stacked(
            by_version(x, _cuts(x, precision).assign(percent_at_or_above=reaching, n=n))
            for x in scored.booklets_or_pool
        )
    return tables


def by_version(booklet: Booklet | None, table: pd.DataFrame) -> pd.DataFrame:
    """A booklet's table, once for every version that has the booklet."""
    versions = booklet.versions if booklet else [""]
    return stacked(table.assign(version=version.upper()) for version in versions)


def _cuts(booklet: Booklet | None, precision: FormPrecision) -> pd.DataFrame:
    standards = precision.standards
    theta, (accuracy, consistency) = standards.theta_cuts, precision.quality(booklet)
    return pd.DataFrame(
        {
            "level": list(standards.cuts),
            "scale_cut": list(standards.cuts.values()) if standards.scale else np.nan,
            "theta_cut": theta,
            "raw_cut": booklet.raw_cuts(standards) if booklet else np.nan,
            "max_raw": booklet.table["raw"].max() if booklet else np.nan,
            "csem": standards.reported_csem(theta, precision.csem(booklet, theta)),
            "accuracy": accuracy,
            "consistency": consistency,
        }
    )


def _curves(precision: FormPrecision, theta: Array) -> pd.DataFrame:
    booklet = precision.scored.booklets_or_pool[0]
    csem = precision.csem(booklet, theta)
    true_score = information = np.full(len(theta), np.nan)
    if booklet:
        true_score = booklet.items.true_scores(theta)
    if booklet and not (precision.is_partial or precision.scored.form.is_tailored):
        information = booklet.items.information(theta).sum(axis=0)
    return pd.DataFrame(
        {
            "theta": theta,
            "true_score": true_score,
            "information": information,
            "csem": csem,
            "reported_csem": precision.standards.reported_csem(theta, csem),
        }
    )


def _route_precision(routes: Routes, plot_theta: Array, standards: Standards) -> pd.DataFrame:
    theta = np.arange(plot_theta[0], plot_theta[-1] + 0.1, 0.25)
    bias, csem = routes.precision(theta)
    reported = standards.reported_csem(theta, csem)
    return pd.DataFrame({"theta": theta, "bias": bias, "csem": csem, "reported_csem": reported})


def _distribution(ability: Array, theta: Array, fewest: int) -> pd.DataFrame:
    """A smoothed density, which shows no count; none at all for a handful of students."""
    ability = ability[np.isfinite(ability)]
    if len(ability) < max(2 * fewest, 2):
        return pd.DataFrame()
    # A lone student far out would show as a bump.
    ends = max(fewest - 1, 0)
    ability = ability.clip(*np.partition(ability, [ends, -1 - ends])[[ends, -1 - ends]])
    counts, edges = np.histogram(ability, 400, (theta[0], theta[-1]))
    width = max(ability.std() * len(ability) ** -0.2, theta[1] - theta[0])
    kernel = np.exp(-0.5 * np.square((theta[:, None] - (edges[1:] + edges[:-1]) / 2) / width))
    return pd.DataFrame(
        {"theta": theta, "density": kernel @ counts / (len(ability) * width * np.sqrt(2 * np.pi))}
    )
