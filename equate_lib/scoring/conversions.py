"""New raw scores as base raw scores: by every linking method, and by the classical methods."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm, Links, Screening
from equate_lib.scoring.booklets import booklet_groups
from equate_lib.scoring.cross_check import classical_conversions
from equate_lib.scoring.cut_errors import scored_estimates
from equate_lib.scoring.observed_score import observed_score_equivalents, synthetic_population
from equate_lib.scoring.summed import RawScale
from equate_lib.scoring.true_score import TestCurve, true_score_derivatives, true_score_equivalents
from equate_lib.tables import Tables, labelled, stacked


def convert_scores(test: Test, screening: Screening, links: Links) -> Tables:
    frames = []
    for form in list(test.forms.values())[1:]:
        if form.is_tailored:
            continue  # A raw score means something only on its own path.
        for versions, ids in booklet_groups(form):
            parts = [
                labelled(conversion, method=method)
                for method, linked, reference in _pairs(test, links, form)
                for conversion in _by_model(test, form, ids, linked, reference)
            ]
            parts += classical_conversions(test, screening, form, ids)
            frames += [
                labelled(part, form=form.name).assign(version=version.upper())
                for version in versions
                for part in parts
            ]
    return {"conversion": stacked(frames)}


def _pairs(test: Test, links: Links, form: Form) -> list[tuple[str, LinkedForm, LinkedForm]]:
    """Each method that linked the form, with the form and the base as that method has them."""
    base = test.config.base
    if form.pre_equated:
        banked = links.forms[form.name]
        from_base = test.config.link_target(form.name) == base
        return [("pre_equated", banked, banked if from_base else links.forms[base])]
    return [
        (method, solution.forms[form.name], solution.forms[base])
        for method, solution in links.solutions.items()
        if form.name in solution.forms
    ]


def _by_model(
    test: Test, form: Form, ids: tuple[str, ...], linked: LinkedForm, reference: LinkedForm
) -> Iterator[pd.DataFrame]:
    new, base_form = scored_estimates(form, linked, ids), test.forms[test.config.base]
    raw, curve = RawScale.of(new.items.layout).scores, TestCurve.of(new.items)
    theta = curve.invert(raw)
    table = pd.DataFrame({"kind": "true_score", "raw": raw, "theta": theta, "equated": np.nan})
    # A pool of items has no raw score to equate to; a base with versions is taken at its first.
    if base_form.is_tailored or not (base_ids := base_form.first_booklet()):
        yield table
        return
    base, inside = scored_estimates(base_form, reference, base_ids), ~np.isnan(theta)
    table["equated"] = true_score_equivalents(curve, base.items, raw, theta)
    by_new, by_base = true_score_derivatives(new.items, base.items, theta[inside])
    errors = by_new @ new.errors + by_base @ base.errors
    for column, anchors in (("se", False), ("se_anchors", True)):
        table.loc[inside, column] = errors.only(anchors=anchors).standard_errors()
    yield table
    population = synthetic_population(
        linked.population, reference.population, test.config.scoring.new_weight
    )
    yield pd.DataFrame(
        {
            "kind": "observed_score",
            "raw": raw,
            "equated": observed_score_equivalents(new.items, base.items, population),
        }
    )
