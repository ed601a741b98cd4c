"""How far another method, or another choice of anchors, would move a form's raw cuts."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.results import Results
from equate_lib.scoring.sensitivity import WITHOUT

# Keeping drifted anchors can move a cut far more than any method, so each has its own figure.
NOT_METHODS = ("all_anchors", "pre_equated")


@dataclass(frozen=True)
class CutMove:
    """What would follow from choices that move a raw cut."""

    choices: list[str]
    """Linking methods, or one of `all_anchors`, `pre_equated` and `one_anchor` alone."""
    by_method: bool
    """Whether they are linking methods."""
    anchors: list[str]
    """Under `one_anchor`, those whose absence moves a cut furthest. Others may move one too."""
    points: float
    """The largest move of a raw cut."""
    students_changed: float
    """The most students whose level would change; unknown if withheld or without students."""
    varies: bool
    """Whether that number differs among the choices."""
    fewer_than: int | None
    """The test's `min_cell`, if a number was withheld for being under it."""


@dataclass(frozen=True)
class Tried:
    """The choices under which a form's raw cuts were found again."""

    n_methods: int
    """Other than the official one."""
    all_anchors: bool
    one_anchor: bool
    """Whether each anchor was left out in turn."""
    pre_equated: bool


def tried(results: Results, form: str) -> Tried | None:
    """None if there is no cut or no other choice."""
    if results.delivery(form) == "adaptive":
        return None
    choices = set(results.rows("sensitivity", form=form)["choice"])
    used = results.rows("anchors", form=form, used=True)
    found = Tried(
        n_methods=sum(_kind(choice) == "method" for choice in choices - {results.official}),
        all_anchors="all_anchors" in choices,
        one_anchor=bool(used["B_without"].notna().all()),
        pre_equated="pre_equated" in choices - {results.official},
    )
    return found if choices and any(vars(found).values()) else None


def cut_moves(results: Results, form: str) -> list[CutMove] | None:
    """Empty if no choice moves a cut, and None if there is no other choice or no cut."""
    table = results.rows("sensitivity", form=form)
    if table["choice"].nunique() < 2 or results.delivery(form) == "adaptive":
        return [] if tried(results, form) else None
    cuts = table.pivot(index=["version", "level"], columns="choice", values="raw_cut")
    highest = results.rows("cuts", form=form)["max_raw"].max()
    cuts = cuts.dropna(how="all").fillna(highest + 1)
    points = cuts.sub(cuts[results.official], axis=0).abs().max()
    moving = table[table["choice"].map(points) > 0]
    return [
        _cut_move(str(kind), rows, points, results.config.min_cell)
        for kind, rows in moving.groupby(moving["choice"].map(_kind), sort=False)
    ]


def _kind(choice: str) -> str:
    if choice.startswith(WITHOUT):
        return "one_anchor"
    return choice if choice in NOT_METHODS else "method"


def _cut_move(kind: str, rows: pd.DataFrame, points: pd.Series, min_cell: int) -> CutMove:
    choices = list(rows["choice"].unique())
    unknown = rows["students_changed"].isna() & ~rows["few_changed"].eq(True)
    return CutMove(
        choices=choices if kind == "method" else [kind],
        by_method=kind == "method",
        anchors=[choice.removeprefix(WITHOUT) for choice in choices if kind == "one_anchor"],
        points=points[choices].max(),
        students_changed=rows["students_changed"][~rows["few_changed"].eq(True)].max(skipna=False),
        varies=rows["students_changed"].nunique(dropna=False) > 1,
        fewer_than=min_cell if rows["few_changed"].any() and not unknown.any() else None,
    )
