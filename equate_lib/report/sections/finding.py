"""The figures behind the finding on the report's first page."""

from dataclasses import dataclass

from equate_lib.design import FEWEST_TO_SCREEN
from equate_lib.report.results import Record, Results
from equate_lib.report.sections.cut_moves import CutMove, Tried, cut_moves, tried
from equate_lib.report.sections.pool import PoolFinding, pool_finding
from equate_lib.report.sections.score_summary import moves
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
class GivenParameters:
    """A form's responses against the parameters that were given for it."""

    n_screened: int
    flagged: list[str]


@dataclass(frozen=True)
class FormFinding:
    """The main results of one form."""

    form: str
    is_special: bool
    """Whether it is scored from another form."""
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
    sample_is_everyone: bool
    """Whether the calibration sample is just the students who were scored."""
    shape: str
    """Of its ability distribution: `normal`, `smooth` or `histogram`, if one was fitted."""
    anchors: AnchorCounts | None
    pool: PoolFinding | None
    """None unless it is adaptive, and has a bank."""
    raw_cuts_by_path: list[float]
    """On a multistage form, each path's raw cut for the proficient level."""
    given: GivenParameters | None
    """None unless it has responses, and parameters that do not come from them."""
    mostly_partial: bool
    """Whether many students were given only some of its items."""
    previous_is_bank: bool
    """Whether the raw cuts that it is set against are those of a bank's latest form."""
    previous_max_raw: float
    """The highest raw score of the form that it is set against."""
    changed_cuts: list[Record]
    """Those of `cuts` that have changed, with `previous_is_unlike` where the previous form's
    figures are under the old cut."""
    cuts: list[Record]
    """Its first version's rows of cuts.csv."""
    proficient_cut: Record
    """The one of them for the proficient level; empty without cuts."""
    why_moved: Record
    """Its row of `moves` for that level; empty if there is none."""
    large_moves: list[Record]
    """Those of them with a large move."""
    cut_moves: list[CutMove] | None
    """Empty if no other choice moves a cut; none if there is nothing to compare."""
    tried: Tried | None
    statistics: Record
    """Its row of form_statistics.csv; empty without students."""
    fit_assessed: bool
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
    cuts, statistics = (
        results.first_version("cuts", form=form),
        results.row("form_statistics", form=form),
    )
    all_cuts = results.tables["cuts"]
    excluded = results.rows("exclusions", form=form, still_scored=True)["excluded"]
    return FormFinding(
        form=form,
        is_special=results.is_special(form),
        link=results.row("linking", form=form, official=True),
        link_to="" if is_base else results.link_to(form),
        route=results.config.path_to_base(form)[1:-1],
        slope_is_fixed=results.slope_is_fixed(form),
        calibrated=bool(results.own_calibration(form)),
        sample_is_everyone=bool((excluded == 0).all()) and statistics.get("n_too_few_items") == 0,
        shape=results.shape_of(form),
        anchors=anchor_counts(results, form),
        pool=pool_finding(results, form),
        raw_cuts_by_path=list(results.rows("cuts", form=form, level=results.proficient)["raw_cut"])
        if results.delivery(form) == "multistage"
        else [],
        given=_given_parameters(results, form),
        mostly_partial=results.is_mostly_partial(form),
        previous_is_bank=any(map(results.is_bank, cuts["previous_form"].dropna())),
        previous_max_raw=all_cuts["max_raw"][all_cuts["form"].isin(cuts["previous_form"])].max(),
        changed_cuts=results.changed_cuts(cuts),
        cuts=cuts.to_dict("records"),
        proficient_cut=results.row("cuts", form=form, level=results.proficient),
        why_moved=next(iter(moves(results, form=form, level=results.proficient)), {}),
        large_moves=results.first_version("cuts", form=form, large_move=True).to_dict("records"),
        cut_moves=cut_moves(results, form),
        tried=tried(results, form),
        statistics=statistics,
        fit_assessed=not results.rows("item_fit", form=form).empty,
        n_watched=count_items(watch_list(results, form)),
        dif_screened=not dif.empty,
        dif_judged=bool((dif["ets_class"] != "too few").any()),
        n_large_dif=dif.loc[dif["ets_class"] == "C", "item"].nunique(),
    )


def _given_parameters(results: Results, form: str) -> GivenParameters | None:
    source = results.config.forms[form]
    is_given = (source.parameters or source.scored_from) and source.delivery != "adaptive"
    if not (is_given and results.has_students(form)):
        return None
    screened = results.rows("parameter_drift", form=form)
    return GivenParameters(len(screened), list(screened["item"][screened["flagged"].eq(True)]))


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
