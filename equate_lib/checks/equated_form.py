"""One form with all that the run has found out about it, as every check takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from equate_lib.arrays import Array, ratio
from equate_lib.checks.cut_size import FormCuts
from equate_lib.config.decisions import FormCheck, ItemCheck
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.anchors import NotApplicable
from equate_lib.linking.chain import Chain, criterion_between
from equate_lib.linking.constants import find_link
from equate_lib.linking.linked_forms import LinkedForm, Links, Screening
from equate_lib.models.estimates import Estimates
from equate_lib.results.findings import DOUBTED, NOT_TESTED, PASSED, Finding
from equate_lib.scales import Link
from equate_lib.scoring.cut_errors import cut_errors, scored_estimates
from equate_lib.scoring.standards import stated_standards
from equate_lib.screening.anchor_screening import screening_method

NO_RAW_SCORE = "The form has no raw score"


@dataclass(frozen=True)
class EquatedForm:
    test: Test
    screening: Screening
    links: Links
    tables: Mapping[str, pd.DataFrame]
    name: str

    @property
    def form(self) -> Form:
        return self.test.forms[self.name]

    @property
    def linked(self) -> LinkedForm:
        """By the official method."""
        return self.links.forms[self.name]

    @property
    def target(self) -> "EquatedForm":
        """The form that this one is linked to."""
        return replace(self, name=self.test.config.link_target(self.name))

    @property
    def chain(self) -> Chain:
        return Chain(self.test, self.screening.calibrations, self.screening.used)

    @property
    def has_estimated_group(self) -> bool:
        is_fitted = self.screening.calibrations[self.name].has_students
        return is_fitted and not self.form.pre_equated

    @property
    def is_pre_equated(self) -> bool:
        """Whether its table comes from the parameters of the form that it is linked to."""
        is_linked = self.name in self.test.linked_forms
        as_banked = self.form.pre_equated or self.form.keeps_bank
        return as_banked or (is_linked and self.links.official == "pre_equated")

    @property
    def is_linked_to_itself(self) -> bool:
        """Whether its anchors were given the very parameters that they are linked to."""
        anchors = self.chain.anchors_of(self.name)
        base, new = anchors.base.values, anchors.new.values
        return base.shape == new.shape and np.allclose(base, new, rtol=0, atol=1e-9)

    def rows(self, table: str) -> pd.DataFrame:
        frame = self.tables[table]
        return frame[frame["form"] == self.name]

    def scored(self, linked: LinkedForm, ids: Sequence[str] = ()) -> Estimates:
        return scored_estimates(self.form, linked, ids)

    def cut_errors(self, cuts: FormCuts) -> Array:
        return cut_errors(self.test, self.links, self.name, cuts.theta)

    @cached_property
    def cuts(self) -> FormCuts | None:
        """Of the first version. None for a form without a raw score."""
        return self.cuts_of(booklet) if (booklet := self.form.first_booklet()) else None

    def cuts_of(self, booklet: Sequence[str]) -> FormCuts:
        n = len(self.test.students[self.name]) if self.has_estimated_group else np.nan
        items, standards = (
            self.scored(self.linked, booklet).items,
            stated_standards(self.test.config),
        )
        return FormCuts.of(items, self.linked.population, standards, n)

    @cached_property
    def link_to_target(self) -> Link:
        """From the final anchors, by the method that screened them."""
        return self._link_by(self.screening.used[self.name], None)

    def moves_linked_by(self, ids: Sequence[str], cuts: FormCuts) -> Array:
        """(cut,): how far each cut would move, in raw points, if these were the anchors."""
        to_base, by_final = self.linked.link.link, self.link_to_target
        on_target = by_final(to_base.inverse()(cuts.theta))
        return cuts.moves_to(to_base(self._link_by(ids, by_final).inverse()(on_target)))

    def _link_by(self, ids: Sequence[str], start: Link | None) -> Link:
        if not ids:
            raise NotApplicable("no anchor is left")
        chain = replace(self.chain, anchors={self.name: ids})
        anchors, new = chain.anchors_of(self.name), chain.calibrations[self.name]
        used = self.screening.used[self.name]
        criterion = criterion_between(self.test, chain.target_of(self.name), new, used)
        return find_link(screening_method(self.links.official, anchors), anchors, criterion, start)

    def finding(self, check: FormCheck | ItemCheck, *, doubted: bool) -> Finding:
        return Finding(self.name, check, DOUBTED if doubted else PASSED)

    def not_tested(self, check: FormCheck | ItemCheck, why_not: str) -> Finding:
        return Finding(self.name, check, NOT_TESTED, why_not)

    def judged(self, check: FormCheck, cuts: FormCuts, moves: Array, p: Array | float) -> Finding:
        """Doubted where, at some cut, the move is both beyond chance and large enough to matter."""
        limits, percents = self.test.config.checks, cuts.percent_within(moves)
        p = np.broadcast_to(np.minimum(p, 1), moves.shape)
        beyond_chance = p < (limits.group_p if check == "anchor_group" else limits.p)
        doubted = beyond_chance & (percents > limits.students)
        cut = int(np.where(doubted, 100 + percents, percents).argmax())
        finding = replace(self.finding(check, doubted=bool(doubted.any())), p=float(p[cut]))
        return cuts.sized(finding, moves, cut)


def equated_forms(
    test: Test, screening: Screening, links: Links, tables: Mapping[str, pd.DataFrame]
) -> list[EquatedForm]:
    return [EquatedForm(test, screening, links, tables, name) for name in test.forms]


def two_sided_p(gaps: Array, errors: Array) -> Array:
    """By the normal distribution; 1 where there is no error to judge by."""
    p: Array = np.nan_to_num(2 * special.ndtr(-np.abs(ratio(gaps, errors))), nan=1)
    return p


def doubted_or_largest(findings: Sequence[Finding]) -> list[Finding]:
    """Of one check's comparisons, the largest first: all that are doubted, or else just one."""
    ordered = sorted(findings, key=lambda x: -np.nan_to_num(x.percent, nan=x.raw_points))
    return [finding for finding in ordered if finding.outcome == DOUBTED] or ordered[:1]
