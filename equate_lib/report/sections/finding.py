"""The figures behind the finding on the report's first page."""

from dataclasses import dataclass

from equate_lib.design import FEWEST_TO_SCREEN
from equate_lib.report.results import Record, Results
from equate_lib.report.sections.cut_moves import CutMove, cut_moves
from equate_lib.report.sections.watch_list import count_items, watch_list


@dataclass(frozen=True)
class AnchorCounts:
    """What became of a form's anchors."""

    n_offered: int
    n_flagged: int
    n_used: int
    dropped: list[str]
    """The ids of those that left the link."""
    kept_despite_flag: list[str]
    too_few_to_screen: bool
    missed_checks: list[str]
    """The keys under `anchors.checks` that the final set does not meet."""


@dataclass(frozen=True)
class FormFinding:
    """The main results of one form."""

    form: str
    link: Record
    """Its official row of linking.csv; empty for the base and for a pre-equated form."""
    link_to: str
    """The form that its anchors or parameters come from; empty for the base."""
    route: list[str]
    """The forms between it and the base."""
    slope_is_fixed: bool
    """Whether A is 1 by the model, as for Rasch forms."""
    calibrated: bool
    """Whether it was calibrated on its own students."""
    shape: str
    """Of its ability distribution: `normal`, `smooth` or `histogram`, if one was fitted."""
    anchors: AnchorCounts | None
    cuts: list[Record]
    """Its first version's rows of cuts.csv."""
    proficient_cut: Record
    """The one of them for the proficient level; empty without cuts."""
    large_moves: list[Record]
    """Those of them with a large move."""
    cut_moves: list[CutMove] | None
    """Empty if no other choice moves a cut; none if there is nothing to compare."""
    statistics: Record
    """Its row of form_statistics.csv; empty without students."""
    n_watched: int
    """Items on the watch list."""
    dif_screened: bool
    dif_judged: bool
    """Whether any group was large enough to judge."""
    n_large_dif: int
    """Items in class C."""


def form_finding(results: Results, form: str) -> FormFinding:
    is_base = form == results.config.base
    dif = results.rows("dif", form=form)
    return FormFinding(
        form=form,
        link=results.row("linking", form=form, official=True),
        link_to="" if is_base else results.link_to(form),
        route=results.config.path_to_base(form)[1:-1],
        slope_is_fixed=results.slope_is_fixed(form),
        calibrated=bool(results.own_calibration(form)),
        shape=results.shape_of(form),
        anchors=anchor_counts(results, form),
        cuts=results.first_version("cuts", form=form).to_dict("records"),
        proficient_cut=results.row("cuts", form=form, level=results.proficient),
        large_moves=results.first_version("cuts", form=form, large_move=True).to_dict("records"),
        cut_moves=cut_moves(results, form),
        statistics=results.row("form_statistics", form=form),
        n_watched=count_items(watch_list(results, form)),
        dif_screened=not dif.empty,
        dif_judged=bool((dif["ets_class"] != "too few").any()),
        n_large_dif=dif.loc[dif["ets_class"] == "C", "item"].nunique(),
    )


def anchor_counts(results: Results, form: str) -> AnchorCounts | None:
    anchors = results.rows("anchors", form=form)
    if anchors.empty:
        return None
    used, flagged = anchors["used"].astype(bool), anchors["flagged"].astype(bool)
    return AnchorCounts(
        n_offered=len(anchors),
        n_flagged=int(flagged.sum()),
        n_used=int(used.sum()),
        dropped=list(anchors["item"][~used]),
        kept_despite_flag=list(anchors["item"][used & flagged]),
        too_few_to_screen=len(anchors) < FEWEST_TO_SCREEN,
        missed_checks=list(results.rows("anchor_checks", form=form, met=False)["check"]),
    )
