"""The finding in sentences, made from the results."""

import pandas as pd

from equate_lib.report.results import (
    SHAPES,
    Results,
    capitalised,
    counted,
    in_prose,
    joined,
    plain,
    signed,
    with_error,
)
from equate_lib.report.tables import format_number

CHECKS = {
    "count": "number of anchors",
    "share": "share of the form’s points",
    "correlation": "correlation of difficulties",
    "sd_ratio": "ratio of the SDs of difficulty",
    "content_gap": "largest gap in content share",
    "position_shift": "largest move in position",
}
NO_MOVE = "No other method or choice of anchors would move a raw cut."


def findings(results: Results, form: str) -> list[str]:
    parts = (_link, _anchors, _cuts, _impact, unscored_sentence, sensitivity_sentence, _items)
    return list(filter(None, (part(results, form) for part in parts)))


def sensitivity_sentence(results: Results, form: str) -> str:
    table = results.rows("sensitivity", form=form)
    if table.empty or table["choice"].nunique() < 2:
        return ""
    cuts = table.dropna(subset="raw_cut").pivot(
        index=["version", "level"], columns="choice", values="raw_cut"
    )
    gaps = cuts.fillna(table["raw_cut"].max() + 1).sub(cuts[results.official], axis=0).abs().max()
    others = [choice for choice in table["choice"].unique() if choice != results.official]
    if not (moving := [choice for choice in others if gaps.get(choice, 0) > 0]):
        return NO_MOVE
    # Keeping drifted anchors can move a cut far more than any method, so each has its own figure.
    phrases = {"all_anchors": "Keeping all anchors", "pre_equated": "The pre-equated table"}
    methods = [choice for choice in moving if choice not in phrases]
    names = joined(map(in_prose, methods), last="or")
    groups = [(f"The {names} method", methods)] if methods else []
    groups += [(phrases[choice], [choice]) for choice in moving if choice in phrases]
    return " ".join(
        f"{subject} would move a raw cut"
        + _effect(results, table[table["choice"].isin(choices)], gaps[choices].max())
        for subject, choices in groups
    )


def _effect(results: Results, rows: pd.DataFrame, points: float) -> str:
    move = " by 1 point" if points == 1 else f" by up to {plain(points)} points"
    if (changed := rows["students_changed"].max()) > 0:
        bound = "up to " * (rows["students_changed"].nunique(dropna=False) > 1)
        return f"{move}, changing the level of {bound}{counted(changed, 'student')}."
    if rows["few_changed"].any():
        return f"{move}, changing the level of fewer than {results.config.min_cell} students."
    return f"{move}."


def _link(results: Results, form: str) -> str:
    link = results.row("linking", form=form, official=True)
    if form == results.config.base:
        return f"Form {form} stands alone, so it sets the scale and nothing is linked."
    if not link:
        return (
            f"Form {form} is pre-equated: its table comes from the parameters of "
            f"{results.link_to(form)}, before any student has tested."
        )
    through = results.config.path_to_base(form)[1:-1]
    route = f", through {joined(through)}," if through else ""
    slope = (
        "fixed at 1" if results.slope_is_fixed(form) else f"= {with_error(link['A'], link['se_A'])}"
    )
    errors = " Standard errors from sampling students are in brackets." if link["se_B"] > 0 else ""
    sentence = (
        f"Form {form} was put on the scale of {results.config.base}{route} by the "
        f"{in_prose(link['method'])} method, with A {slope} and "
        f"B = {with_error(link['B'], link['se_B'])}.{errors}"
    )
    if results.own_calibration(form):
        sentence += (
            f" The students have mean {format_number(link['mean'], 2)} and standard deviation "
            f"{format_number(link['sd'], 2)} on that scale."
        )
    if shape := SHAPES.get(results.shape_of(form)):
        sentence += f" Their abilities were fitted by {shape}, not taken to be normal."
    return sentence


def _anchors(results: Results, form: str) -> str:
    anchors = results.rows("anchors", form=form)
    if anchors.empty:
        return ""
    used, flagged = anchors["used"].astype(bool), anchors["flagged"].astype(bool)
    dropped, kept = list(anchors["item"][~used]), list(anchors["item"][used & flagged])
    if dropped:
        sentence = (
            f"Of {counted(len(anchors), 'anchor')}, {len(dropped)} "
            f"{'were' if dropped[1:] else 'was'} dropped from the link: {joined(dropped)}."
        )
    elif len(anchors) < 3:
        sentence = (
            f"The link rests on {counted(len(anchors), 'anchor')}, too few to screen for drift."
        )
    else:
        sentence = (
            f"All {len(anchors)} anchors are in the "
            f"link{'' if kept else ', and none was flagged for drift'}."
        )
    if kept:
        sentence += f" {joined(kept)} {'are' if kept[1:] else 'is'} flagged but kept."
    if missed := list(results.rows("anchor_checks", form=form, met=False)["check"]):
        sentence += (
            " The set is outside the usual limits for the "
            f"{joined(CHECKS[check] for check in missed)}."
        )
    return sentence


def _cuts(results: Results, form: str) -> str:
    cuts = results.first_version("cuts", form=form)
    if cuts.empty:
        return ""
    first = cuts.iloc[0]
    version = f"In version {first['version']}, the" if first["version"] else "The"
    each = joined(
        f"{plain(raw) if pd.notna(raw) else 'out of reach'} for {level}"
        for level, raw in zip(cuts["level"], cuts["raw_cut"], strict=True)
    )
    sentence = (
        f"{version} raw {'cuts are' if len(cuts) > 1 else 'cut is'} {each}, out of "
        f"{plain(first['max_raw'])} points"
    )
    if cuts["previous_raw_cut"].notna().any():
        sentence += (
            f"; on {first['previous_form']} {'they were' if len(cuts) > 1 else 'it was'} "
            f"{joined(map(plain, cuts['previous_raw_cut']))}"
        )
    return f"{sentence}."


def _impact(results: Results, form: str) -> str:
    cut = results.row("cuts", form=form, level=results.proficient)
    if pd.isna(cut.get("percent_at_or_above", float("nan"))):
        return ""
    sentence = f"{cut['percent_at_or_above']:.1f}% of students reached {cut['level']} or above"
    if pd.notna(cut["move"]):
        sentence += (
            f", against {cut['previous_percent_at_or_above']:.1f}% on {cut['previous_form']}"
        )
    if len(large := results.first_version("cuts", form=form, large_move=True)):
        moves = zip(large["level"], large["move"], strict=True)
        sentence += (
            f". The percent reaching {joined(f'{level} ({signed(x)})' for level, x in moves)} "
            f"moved by more than {plain(results.config.flags.impact_move)} points, "
            "which deserves a look"
        )
    return f"{sentence}."


def unscored_sentence(results: Results, form: str) -> str:
    if not (count := results.row("form_statistics", form=form).get("n_too_few_items")):
        return ""
    was, has, is_ = ("was", "has", "is") if count == 1 else ("were", "have", "are")
    return (
        f"{counted(count, 'student')} on form {form} {was} given too few items to be placed, and "
        f"so {has} no score or level and {is_} left out of the percents."
    )


def _items(results: Results, form: str) -> str:
    statistics = results.row("form_statistics", form=form)
    if not statistics:
        return ""
    sentence = f"The calibration sample has {counted(statistics['n'], 'student')}"
    if pd.notna(statistics["alpha"]):
        sentence += f", with alpha {format_number(statistics['alpha'], 2)}"
    watched = watch_list(results, form)["item"].nunique()
    sentence += f". The watch list has {counted(watched, 'item')}"
    if len(classes := results.rows("dif", form=form)):
        large = results.rows("dif", form=form, ets_class="C")["item"].nunique()
        sentence += (
            ". The groups are too small to judge DIF"
            if (classes["ets_class"] == "too few").all()
            else f", and {counted(large, 'item')} show{'s' * (large == 1)} large DIF"
        )
    return f"{sentence}."


def watch_list(results: Results, form: str) -> pd.DataFrame:
    """Item, reason and action: staff's interventions, automatic remedies, then misfit."""
    items = {id.casefold(): id for id in results.rows("item_statistics", form=form)["item"]}
    rows = []
    for x in results.config.interventions:
        if x.form in (None, form) and (x.item.casefold() in items or not items):
            action = {
                "fix_c": f"c fixed at {x.value}",
                "collapse": f"Scores recoded to {', '.join(map(str, x.scores or ()))}",
                "do_not_score": "Not scored",
                "accept": "Reviewed and accepted",
            }[x.action]
            rows.append(
                (
                    items.get(x.item.casefold(), x.item),
                    x.reason,
                    action + (f" ({x.by})" if x.by else ""),
                )
            )
    for row in results.rows("remedies", form=form).to_dict("records"):
        reason, _, remedy = row["remedy"].partition("; ")
        rows.append(
            (
                row["item"],
                reason,
                f"{capitalised(remedy)}; never an anchor" if remedy else "Never an anchor",
            )
        )
    for row in results.rows("item_fit", form=form).to_dict("records"):
        reasons = {
            "infit": f"Infit {row['infit']:.2f}",
            "off its curve": f"Off its curve by {row['rmsd']:.2f}",
            "local dependence": f"Depends on {row['q3_with']} (Q3 {row['q3']:.2f})",
        }
        if row["flags"]:
            rows.append(
                (
                    row["item"],
                    "; ".join(reasons[flag] for flag in row["flags"].split("; ")),
                    "None; for review",
                )
            )
    return pd.DataFrame(rows, columns=["item", "reason", "action"])
