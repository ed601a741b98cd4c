"""One test's result tables, and the look-ups that the sections share."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from equate_lib.config.schema import Config, TestConfig
from equate_lib.results import checks
from equate_lib.scoring.over_time import SAME_CUT
from equate_lib.scoring.standards import proficient_level
from equate_lib.scoring.tests_taken import MOSTLY_COMPLETE

Record = dict[Any, Any]  # one row of a table, by column
Z_95 = 1.96  # standard errors from an estimate to either end of its 95% interval


@dataclass(frozen=True)
class Results:
    name: str
    program: Config
    tables: Mapping[str, pd.DataFrame]
    hashes: Mapping[str, str]
    run_id: str
    _records: dict[str, list[Record]] = field(default_factory=dict, init=False, compare=False)
    _indexes: dict[tuple[str, ...], dict[tuple[Any, ...], list[int]]] = field(
        default_factory=dict, init=False, compare=False
    )

    @property
    def config(self) -> TestConfig:
        return self.program.tests[self.name]

    @property
    def title(self) -> str:
        return self.config.title or self.name

    @cached_property
    def status(self) -> str:
        return checks.status(self.tables["decisions"])

    def rows(self, table: str, **equal: Any) -> pd.DataFrame:
        frame = self.tables.get(table, pd.DataFrame())
        return frame.take(self._positions(table, equal)) if len(frame) and equal else frame

    def row(self, table: str, **equal: Any) -> Record:
        """The first such row; empty if there is none."""
        if not self.has_rows(table, **equal):
            return {}
        if table not in self._records:
            self._records[table] = self.tables[table].to_dict("records")
        return dict(self._records[table][self._positions(table, equal)[0]])

    def has_rows(self, table: str, **equal: Any) -> bool:
        return bool(len(self.tables.get(table, ())) and self._positions(table, equal))

    def _positions(self, table: str, equal: Mapping[str, Any]) -> list[int]:
        """From an index, since a report on many forms looks up thousands of rows."""
        key = (table, *equal)
        if key not in self._indexes:
            frame, index = self.tables[table], defaultdict(list)
            columns = [frame[column].tolist() for column in equal]
            for position, *values in zip(range(len(frame)), *columns, strict=True):
                index[tuple(values)].append(position)
            self._indexes[key] = index
        return self._indexes[key].get(tuple(equal.values()), [])

    def first_version(self, table: str, **equal: Any) -> pd.DataFrame:
        frame = self.rows(table, **equal)
        return frame[frame["version"] == frame["version"].iloc[0]] if len(frame) else frame

    @cached_property
    def forms(self) -> list[str]:
        return list(self.tables["forms"]["form"])

    @cached_property
    def linked_forms(self) -> list[str]:
        forms = self.rows("linking", official=True)["form"]
        return [form for form in forms if not self.keeps_bank(form)]

    def delivery(self, form: str) -> str:
        """A form that only `history` has is taken as fixed."""
        return self.config.forms[form].delivery if form in self.config.forms else "fixed"

    def delivered_as(self, delivery: str) -> list[str]:
        """The main form first."""
        return [form for form in self.leading_forms if self.delivery(form) == delivery]

    def keeps_bank(self, form: str) -> bool:
        """Whether it is an adaptive form that was not recalibrated, and so needs no link."""
        return self.delivery(form) == "adaptive" and not self.config.forms[form].recalibrate

    def official_parameters(self, form: str) -> pd.DataFrame:
        """Its rows of parameters.csv on the base scale."""
        method = self.row("linking", form=form, official=True).get("method", "separate")
        return self.rows("parameters", form=form, method=method)

    @cached_property
    def reported_forms(self) -> list[str]:
        """Those whose tables this run delivers: the new ones, and the base if it has no other."""
        base, *others = self.forms
        stands_alone = all(map(self.is_special, others)) and not self.is_bank(base)
        return self.forms if stands_alone or not others else others

    @cached_property
    def leading_forms(self) -> list[str]:
        """The same with the main form first: of the latest year's, the one with most students."""

        def rank(form: str) -> tuple[bool, float, int, float]:
            year = self.row("forms", form=form)["year"]
            n = self.row("form_statistics", form=form).get("n_scored", 0)
            links = 0 if year > 0 else len(self.config.path_to_base(form))
            return not self.is_special(form), year if year > 0 else 0, links, n if n > 0 else 0

        return sorted(self.reported_forms, key=rank)[::-1]

    def is_special(self, form: str) -> bool:
        return bool(self.config.forms[form].scored_from)

    @cached_property
    def official(self) -> str:
        return str(self.row("linking", official=True).get("method", ""))

    @property
    def proficient(self) -> str:
        return proficient_level(self.config)

    def has_students(self, form: str) -> bool:
        return bool(self.row("form_statistics", form=form))

    def is_bank(self, form: str) -> bool:
        """Whether it is a bank, whose cuts are its latest form's under the banked parameters."""
        if self.delivery(form) == "adaptive":
            return False
        return self.has_rows("curves", form=form) and not self.has_rows("score_table", form=form)

    def is_mostly_partial(self, form: str) -> bool:
        """Whether many of its students were given only some of the scored items."""
        share = self.row("form_statistics", form=form).get("share_with_every_item", 1)
        return bool(share < MOSTLY_COMPLETE)

    def changed_cuts(self, cuts: pd.DataFrame) -> list[Record]:
        """Those rows of cuts.csv, with whether the previous form's figures have the old cut."""
        changed = cuts[cuts["cut_changed"].eq(True)]
        unlike = (changed["theta_cut"] - changed["previous_theta_cut"]).abs() > SAME_CUT
        return changed.assign(previous_is_unlike=unlike).to_dict("records")

    def own_calibration(self, form: str) -> Record:
        """The form's separate fit; empty if it has too few students or none."""
        method = "pre_equated" if self.keeps_bank(form) else "separate"
        return self.row("calibration", form=form, method=method)

    def shape_of(self, form: str) -> str:
        """Of its ability distribution in the fit behind the official results; "" without one."""
        official = self.row("calibration", form=form, method=self.official)
        return str((official or self.own_calibration(form)).get("population", ""))

    def slope_is_fixed(self, form: str) -> bool:
        """Whether the form shares its unit with the base, as Rasch forms do."""
        links = self.rows("linking", form=form)
        return bool(((links["A"] == 1) & ~(links["se_A_total"] > 0)).all())

    def link_to(self, form: str) -> str:
        return self.config.link_target(form)
