"""One test's result tables, and the words that the reports use for what is in them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from equate_lib.config.schema import Config, TestConfig
from equate_lib.report.charts.marks import Figure
from equate_lib.report.tables import Table, format_number
from equate_lib.results import checks

NAMES = {
    "separate": "Before linking",
    "field_test": "Field test",
    "mean_mean": "Mean-mean",
    "mean_sigma": "Mean-sigma",
    "haebara": "Haebara",
    "stocking_lord": "Stocking-Lord",
    "fixed_anchor": "Fixed anchor",
    "concurrent": "Concurrent",
    "all_anchors": "All anchors kept",
    "pre_equated": "Pre-equated",
    "observed_score": "IRT observed score",
    "tucker": "Tucker",
    "levine": "Levine",
    "levine_true": "Levine true score",
    "chained_linear": "Chained linear",
    "frequency_estimation": "Frequency estimation",
    "chained_equipercentile": "Chained equipercentile",
    "default": "Curve change",
    "robust_z": "Robust z",
    "displacement": "Displacement",
    "rmsd": "Weighted RMSD",
    "identity_line": "Distance from the identity line",
    "delta_plot": "Delta plot",
    "lord": "Lord’s chi-square",
    "raju": "Raju’s area",
}
SHAPES = {"smooth": "a smooth density", "histogram": "a histogram"}
PROPER = ("Haebara", "Stocking", "Tucker", "Levine", "Lord", "Raju", "IRT")


@dataclass(frozen=True)
class Heading:
    heading: str


# A string is a paragraph.
Block = str | Heading | Table | Figure


def in_prose(key: str) -> str:
    name = NAMES[key]
    return name if name.startswith(PROPER) else name[0].lower() + name[1:]


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * int(count != 1)}" if count else f"no {noun}s"


def joined(words: Iterable[Any], most: int = 8, last: str = "and") -> str:
    texts = list(map(str, words))
    if len(texts) > most:
        texts = [*texts[: most - 1], f"{len(texts) - most + 1} others"]
    return f" {last} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def plain(value: float) -> str:
    """A raw score or a limit, with only the decimals that it has."""
    return "–" if pd.isna(value) else f"{value:.10g}".replace("-", "−")


def signed(move: float) -> str:
    """A change in percentage points."""
    return ("+" if round(move, 1) > 0 else "") + format_number(move, 1)


def capitalised(text: str) -> str:
    """Unlike str.capitalize, this leaves names and abbreviations in the text as they are."""
    return text[:1].upper() + text[1:]


def with_error(value: float, error: float, digits: int = 3) -> str:
    return format_number(value, digits) + (
        f" ({format_number(error, digits)})" if error > 0 else ""
    )


@dataclass(frozen=True)
class Results:
    name: str
    program: Config
    tables: Mapping[str, pd.DataFrame]
    hashes: Mapping[str, str]
    run_id: str

    @property
    def config(self) -> TestConfig:
        return self.program.tests[self.name]

    @property
    def title(self) -> str:
        return self.config.title or self.name

    @property
    def status(self) -> str:
        return checks.status(self.config, self.tables)

    def rows(self, table: str, **equal: Any) -> pd.DataFrame:
        frame = self.tables.get(table, pd.DataFrame())
        for column, value in equal.items():
            frame = frame[frame[column] == value] if len(frame) else frame
        return frame

    def row(self, table: str, **equal: Any) -> dict[Any, Any]:
        """The first such row; empty if there is none."""
        return next(iter(self.rows(table, **equal).head(1).to_dict("records")), {})

    def first_version(self, table: str, **equal: Any) -> pd.DataFrame:
        frame = self.rows(table, **equal)
        return frame[frame["version"] == frame["version"].iloc[0]] if len(frame) else frame

    @property
    def forms(self) -> list[str]:
        return list(self.tables["forms"]["form"])

    @property
    def linked_forms(self) -> list[str]:
        return list(self.rows("linking", official=True)["form"])

    @property
    def reported_forms(self) -> list[str]:
        """Those whose tables this run delivers: the new ones, or the base if it stands alone."""
        return self.forms[1:] or self.forms

    @property
    def official(self) -> str:
        return str(self.row("linking", official=True).get("method", ""))

    @property
    def proficient(self) -> str:
        levels = list(self.config.cuts or self.config.theta_cuts)
        named = (x for x in levels if re.match(r"proficient|meet|met\b", x, re.IGNORECASE))
        return self.config.proficient or next(named, levels[len(levels) // 2] if levels else "")

    def has_students(self, form: str) -> bool:
        return bool(self.row("form_statistics", form=form))

    def own_calibration(self, form: str) -> dict[Any, Any]:
        """The form's separate fit; empty if it has too few students or none."""
        return self.row("calibration", form=form, method="separate")

    def shape_of(self, form: str) -> str:
        """Of its ability distribution in the fit behind the official results; "" without one."""
        official = self.row("calibration", form=form, method=self.official)
        return str((official or self.own_calibration(form)).get("population", ""))

    def slope_is_fixed(self, form: str) -> bool:
        """Whether the form shares its unit with the base, as Rasch forms do."""
        links = self.rows("linking", form=form)
        return bool(((links["A"] == 1) & ~(links["se_A_total"] > 0)).all())

    def free_constants(self, form: str) -> str:
        return "B" if self.slope_is_fixed(form) else "AB"

    def link_to(self, form: str) -> str:
        return self.config.link_target(form)

    def heading(self, form: str, among: list[str]) -> list[Block]:
        """A subheading, if the section covers more than one form."""
        return [Heading(f"Form {form}")] if len(among) > 1 else []
