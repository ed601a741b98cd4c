"""How far another method, or another choice of anchors, would move a form's raw cuts."""

from dataclasses import dataclass

from equate_lib.report.results import Results

# Keeping drifted anchors can move a cut far more than any method, so each has its own figure.
NOT_METHODS = ("all_anchors", "pre_equated")


@dataclass(frozen=True)
class CutMove:
    """What would follow from choices that move a raw cut."""

    choices: list[str]
    """Linking methods, or `all_anchors` alone, or `pre_equated` alone."""
    points: float
    """The largest move of a raw cut."""
    students_changed: float
    """The most students whose level would change; unknown if withheld or without students."""
    varies: bool
    """Whether that number differs among the choices."""
    fewer_than: int | None
    """The test's `min_cell`, if a number was withheld for being under it."""


def cut_moves(results: Results, form: str) -> list[CutMove] | None:
    """Empty if no choice moves a cut, and None if there is no other choice or no cut."""
    table = results.rows("sensitivity", form=form)
    if table["choice"].nunique() < 2:
        return None
    cuts = table.dropna(subset="raw_cut").pivot(
        index=["version", "level"], columns="choice", values="raw_cut"
    )
    out_of_reach = table["raw_cut"].max() + 1
    points = cuts.fillna(out_of_reach).sub(cuts[results.official], axis=0).abs().max()
    moving = [choice for choice in table["choice"].unique() if points.get(choice, 0) > 0]
    methods = [choice for choice in moving if choice not in NOT_METHODS]
    groups = [methods] if methods else []
    groups += [[choice] for choice in moving if choice in NOT_METHODS]

    moves = []
    for choices in groups:
        rows = table[table["choice"].isin(choices)]
        moves.append(
            CutMove(
                choices=choices,
                points=points[choices].max(),
                students_changed=rows["students_changed"].max(),
                varies=rows["students_changed"].nunique(dropna=False) > 1,
                fewer_than=results.config.min_cell if rows["few_changed"].any() else None,
            )
        )
    return moves
