"""The precision of one form's scores: of its table, its routes, or the tests that were taken."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equate_lib.arrays import Array, ratio
from equate_lib.calibration.sample import Sample
from equate_lib.equating import Test
from equate_lib.scales import Population
from equate_lib.scoring.booklets import Booklet
from equate_lib.scoring.classification import decision_quality
from equate_lib.scoring.impact import level_numbers
from equate_lib.scoring.routes import Routes
from equate_lib.scoring.score_table import table_csem
from equate_lib.scoring.scored_form import ScoredForm
from equate_lib.scoring.standards import Standards
from equate_lib.scoring.tests_taken import MOSTLY_COMPLETE, TakenPrecision, observed_quality


@dataclass(frozen=True)
class FormPrecision:
    """A `booklet` is None on an adaptive form."""

    test: Test
    scored: ScoredForm
    standards: Standards
    group: Population | None  # the form's population, unless that is only assumed

    @cached_property
    def routes(self) -> Routes | None:
        scored = self.scored
        return Routes.of(self.test, scored.form, scored.linked, scored.booklets, self.standards)

    @property
    def by_pattern(self) -> bool:
        return self.standards.by_pattern or self.scored.form.is_adaptive

    @property
    def is_partial(self) -> bool:
        """Whether many of its students were given only some of their booklet's items."""
        scores = self.scored.scores
        return bool(
            self.taken and scores and scores.roster.share_with_every_item() < MOSTLY_COMPLETE
        )

    @cached_property
    def taken(self) -> TakenPrecision | None:
        """Where the table's precision is not that of the students' scores."""
        scores, fewest = self.scored.scores, self.test.config.min_cell
        if not scores or np.isfinite(scores.theta).sum() < fewest:
            return None
        if self.by_pattern or scores.roster.share_with_every_item() < MOSTLY_COMPLETE:
            return TakenPrecision.of(scores.theta, scores.csem, fewest)
        return None

    def csem(self, booklet: Booklet | None, theta: Array) -> Array:
        """(node,) on theta."""
        if self.taken:
            return self.taken.csem_at(theta)
        if booklet is None:
            return np.full(len(theta), np.nan)
        if self.by_pattern:
            return ratio(1, np.sqrt(booklet.items.information(theta).sum(axis=0)))
        if self.routes:
            over_routes: Array = self.routes.precision(theta)[1]
            return over_routes
        return table_csem(booklet.items, booklet.table, theta, self.standards)

    def quality(self, booklet: Booklet | None) -> Array:
        """(2, cut) accuracy and consistency; NaN where they cannot be had."""
        theta = self.standards.theta_cuts
        if self.group and self.scored.form.is_tailored:
            return self._tailored_quality
        if self.group and self.taken:
            return self.taken.decision_quality(self.group, theta)
        if self.group and booklet and not self.by_pattern:
            levels = self.standards.level_numbers(booklet.table["theta"].to_numpy())
            return decision_quality(booklet.items, self.group, levels, theta)
        return np.full((2, len(theta)), np.nan)

    @cached_property
    def _tailored_quality(self) -> Array:
        """Of the form as a whole, since no student's items are fixed beforehand."""
        form, scores, standards = self.scored.form, self.scored.scores, self.standards
        assert self.group
        if self.routes and not (self.taken or self.by_pattern):
            return self.routes.decision_quality(self.group, standards)
        if not (self.taken and scores):
            return np.full((2, len(standards.cuts)), np.nan)
        entries = [entry for entry in form.entries.values() if entry.counts]
        items = self.scored.linked.estimates.items.select([entry.item.id for entry in entries])
        sample = Sample.of(self.test.sample(form.name, entries), items.layout, self.test.threads)
        levels = level_numbers(scores.theta[scores.roster.students.in_sample], standards)
        if (levels < len(standards.levels)).sum() < self.taken.fewest:
            return np.full((2, len(standards.cuts)), np.nan)
        return observed_quality(sample, items, self.group, levels, standards.theta_cuts)
