"""The sample, and classical statistics of items and forms."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.classical.item_statistics import describe
from equate_lib.classical.key_check import clear_z
from equate_lib.config.settings import Flags
from equate_lib.design import Form, FormItem, Students
from equate_lib.diagnostics.answer_checks import check_answers
from equate_lib.diagnostics.head_counts import HeadCounts, make_up
from equate_lib.diagnostics.pool_use import lengths_of_tests, path_shares, pool_use
from equate_lib.diagnostics.tailored import Standing, item_row
from equate_lib.equating import Test
from equate_lib.models.catalogue import TITLES
from equate_lib.results.answers import shareable_sample
from equate_lib.scoring.booklets import Roster
from equate_lib.tables import Tables, gathered, labelled


def describe_test(test: Test, calibrations: Mapping[str, SeparateCalibration] = {}) -> Tables:
    """Only adaptive and multistage forms need `calibrations`."""
    tables = gathered(
        {
            name: labelled(frame, form=form)
            for name, frame in _describe_form(
                test, test.forms[form], students, calibrations
            ).items()
        }
        for form, students in test.students.items()
    )
    return tables | {"forms": pd.DataFrame([_outline(test, form) for form in test.forms.values()])}


def model_counts(form: Form) -> str:
    models = Counter(
        TITLES[e.item.model.name] for e in form.entries.values() if e.role != "unscored"
    )
    return ", ".join(f"{model} × {count}" for model, count in models.most_common())


def _outline(test: Test, form: Form) -> dict[str, Any]:
    sources = []
    if form.has_responses:
        sources.append("responses")
    if form.given is not None:
        sources.append("parameters")
    return {
        "form": form.name,
        "year": test.years[form.name] or np.nan,
        "source": "special" if form.is_special else " and ".join(sources) or "pre-equated",
        "link_to": "" if form.name == test.config.base else test.config.link_target(form.name),
        "items": len(form.entries),
        "models": model_counts(form),
        "versions": len(form.versions),
        "delivery": form.delivery,
    }


def _describe_form(
    test: Test, form: Form, students: Students, calibrations: Mapping[str, SeparateCalibration]
) -> Tables:
    sample, fewest = shareable_sample(test, form.name), test.config.min_cell
    entries, limits = list(form.entries.values()), test.config.flags
    n_scored_items = sum(entry.counts for entry in entries)
    if form.is_adaptive:
        exposures = students.exposures()
        entries = [entry for entry in entries if exposures[entry.item.id]]
    if form.is_tailored:
        standing = Standing.of(test, form.name, calibrations)
        items, options, figures = _describe_tailored(sample, entries, limits, standing)
    else:
        items, options, figures = _describe_fixed(sample, entries, limits)
    if not n_scored_items or len(sample) < fewest:
        figures = dict.fromkeys(figures, np.nan)
    roster = Roster.of(form, students, test.config.scoring.min_items)
    scored = ~roster.unplaced
    counts = HeadCounts.of(students, scored, fewest)
    form_statistics = {
        "n": counts.sampled,
        **figures,
        "n_scored": counts.scored,
        "n_too_few_items": counts.too_few_items,
        "share_with_every_item": (
            roster.share_with_every_item() if scored.sum() >= fewest else np.nan
        ),
        "items": n_scored_items,
    }
    tables = {}
    if form.is_adaptive:
        form_statistics |= lengths_of_tests(form, students, scored, fewest)
        tables["pool_use"] = pool_use(form, students.sample(), fewest)
    elif form.is_tailored:
        tables["paths"] = path_shares(form, students, scored, fewest)
    return tables | {
        "form_statistics": pd.DataFrame([form_statistics]),
        "item_statistics": _with_withheld(items, fewest),
        "options": options,
        "exclusions": counts.exclusions,
        "make_up": make_up(students, scored, fewest),
    }


def _with_withheld(items: pd.DataFrame, fewest: int) -> pd.DataFrame:
    """Such an item was described without answers, and has passed no check."""
    withheld = items["n"] < fewest
    if withheld.any():
        items = items.astype({"n": float, "suspect_key": object})
        items.loc[withheld, ["n", "alpha_if_dropped", "max_score", "suspect_key"]] = np.nan
        items.loc[withheld, items.columns.intersection(["exposure"])] = np.nan
    return items.assign(withheld=withheld)


def _describe_fixed(
    sample: Students, entries: list[FormItem], limits: Flags
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, float]]:
    """The items, their options and the form's figures."""
    weights = np.array([entry.weight if entry.counts else 0.0 for entry in entries])
    items, figures = describe(sample.scores(entries).dense(), weights, sample.raw)
    items.loc[[entry.item.points is None for entry in entries], "mean":] = np.nan
    checks, options = [], []
    for entry, weight, row in zip(entries, weights, items.to_dict("records"), strict=True):
        given = sample.answers_to(entry.item.id)
        flags, own = check_answers(entry, row, given, sample.raw, weight, limits)
        checks.append(flags)
        options += own
    return pd.concat([items, pd.DataFrame(checks)], axis=1), pd.DataFrame(options), figures


def _describe_tailored(
    sample: Students, entries: list[FormItem], limits: Flags, standing: Standing | None
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, float]]:
    rows, options, z = [], [], clear_z(len(entries))
    for entry in entries:
        given = sample.given(entry.item.id)[1]
        unknown = np.full(len(given), np.nan)
        ability, expected = standing.without(entry, sample) if standing else (unknown, unknown)
        row = item_row(entry, sample, ability, expected)
        flags, own = check_answers(entry, row, given, ability, 0, limits, z)
        rows.append(row | flags)
        options += own
    return pd.DataFrame(rows), pd.DataFrame(options), {}
