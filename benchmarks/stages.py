"""Puts a test through the functions behind the workflow's rules, in one process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from conditions import CUTS, map_rows, parameter_table

from equate_lib.calibration.common_shape import match_shapes
from equate_lib.calibration.forms import calibrate_form
from equate_lib.checks.catalogue import run_checks
from equate_lib.checks.decisions import decision_table
from equate_lib.checks.equated_form import equated_forms
from equate_lib.config.schema import TestConfig
from equate_lib.diagnostics.description import describe_test
from equate_lib.equating import Test
from equate_lib.ingest.ingestion import ingest
from equate_lib.linking.linked_forms import Links, Screening
from equate_lib.linking.methods import gather_links, link_by, link_with_all_anchors
from equate_lib.linking.tables import link_tables
from equate_lib.results.schema import conformed, dictionary
from equate_lib.screening.anchor_screening import screen_anchors
from equate_lib.screening.anchor_tables import anchor_tables


@dataclass(frozen=True)
class Equating:
    test: Test
    screening: Screening
    links: Links

    @classmethod
    def of(cls, settings, folder, years=None):
        config = TestConfig.model_validate(settings)
        ingested = ingest(config, lambda name: folder / name)
        test = Test(config, ingested.forms, ingested.students, years or dict.fromkeys(config.forms))
        own = {x: calibrate_form(test, x) for x, form in test.forms.items() if not form.pre_equated}
        screening = screen_anchors(test, match_shapes(test, own))
        solutions = {x: link_by(x, test, screening) for x in config.linking.methods_to_run()}
        all_anchors = link_with_all_anchors(test, screening)
        return cls(test, screening, gather_links(solutions, screening.official, all_anchors))

    @cached_property
    def tables(self):
        """Those that the checks read, without DIF."""
        found = describe_test(self.test, self.screening.calibrations) | dict(self.screening.tables)
        found |= link_tables(self.test, self.screening, self.links)
        found |= anchor_tables(self.test, self.screening, self.links, conformed("dif", None))
        return {name: conformed(name, found.get(name)) for name in dictionary()}

    @cached_property
    def findings(self):
        return run_checks(equated_forms(self.test, self.screening, self.links, self.tables))

    @cached_property
    def decisions(self):
        test = self.test
        return decision_table(test.config, test.forms, self.findings, self.tables["anchors"])

    @property
    def open_checks(self):
        return sorted(set(self.decisions["check"][self.decisions["open"]]))


def write_files(condition, years, folder):
    """The settings of a test whose files are now in `folder`."""
    years.new_responses.to_csv(folder / "new.csv", index_label="id")
    if condition.origin is None:
        years.base_responses.to_csv(folder / "base.csv", index_label="id")
        base = {"responses": "base.csv"}
    else:
        bank = parameter_table(years.base, condition.origin)
        bank["item"] = np.roll(bank["item"], condition.slipped)
        bank.to_csv(folder / "bank.csv", index=False)
        base = {"parameters": "bank.csv"}
    test_map = pd.concat([map_rows(years.base, "base"), map_rows(years.new, "new")])
    test_map.to_csv(folder / "map.csv", index=False)
    return {
        "base": "base",
        "forms": {"base": base, "new": {"responses": "new.csv"}},
        "items": "map.csv",
        "model": condition.fitted or condition.model,
        "polytomous_model": condition.essay_model,
        "blank": "omitted",
        "theta_cuts": dict(zip("ABC", theta_cuts(condition), strict=True)),
    }


def theta_cuts(condition):
    """A Rasch calibration counts in logits, of which an SD of ability holds about 1.4."""
    in_logits = condition.fitted == "rasch" and condition.origin is None
    return ((1.4 if in_logits else 1) * CUTS + (condition.origin or 0)).tolist()


def errors_at_the_cuts(equating, condition, years):
    """In percent of this year's students."""
    placed, cuts = equating.links.forms, np.array(theta_cuts(condition))
    raw_cuts = (placed[form].estimates.items.true_scores(cuts) for form in ("base", "new"))
    return years.errors(*raw_cuts)
