"""Columns, notes and marks that several sections of the report use."""

from collections.abc import Sized

import numpy as np

from equate_lib.report.charts.marks import Line, Mark, Rule
from equate_lib.report.results import Results
from equate_lib.report.tables import Column

FORM, ITEM = Column("form", "Form"), Column("item", "Item")
MOST_CURVES = 12
THETA = "Ability (θ)"


def hidden_note(results: Results, needed: object) -> str:
    return (
        (
            f"* Withheld: fewer than {results.config.min_cell} students, or needed to protect such "
            "a cell."
        )
        if needed
        else ""
    )


def raw_digits(raw: np.ndarray) -> int:
    return next(
        digits
        for digits in (0, 1, 2)
        if digits == 2 or np.allclose(raw, raw.round(digits), equal_nan=True)
    )


def across(charts: Sized, most: int) -> int:
    """Columns for a figure: a few charts are drawn larger, and a last row is not left with one."""
    if most == 4 and len(charts) in (5, 6):
        return 3
    return min(most, max(len(charts), most - 1))


def form_lines(results: Results, table: str, column: str, factor: float = 1) -> list[Line]:
    """A line for each form; of many, the base and the latest."""
    rows = {
        form: results.rows(table, form=form) for form in results.forms[:1] + results.forms[1:][-4:]
    }
    if not any(map(len, rows.values())):
        return []
    # A form without rows keeps its place, so that each form has one colour in every chart.
    return [
        Line(form, x["theta"], factor * x[column]) if len(x) else Line("", [], [])
        for form, x in rows.items()
    ]


def cut_rules(results: Results) -> list[Mark]:
    cuts = results.first_version("cuts", form=results.forms[-1])
    return [Rule("", x=theta) for theta in cuts["theta_cut"]]
