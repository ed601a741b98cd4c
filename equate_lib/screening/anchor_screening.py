"""Screens each new form's anchors and settles the set that every method will use."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, ratio
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.config.settings import AnchorSetChecks, Decision
from equate_lib.design import FEWEST_TO_SCREEN
from equate_lib.equating import Test
from equate_lib.errors import EstimationError, listing
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.chain import criterion_between
from equate_lib.linking.constants import METHODS, find_link
from equate_lib.linking.linked_forms import Screening
from equate_lib.readers.table import fold
from equate_lib.responses import MISSING
from equate_lib.screening.anchor_candidates import offered_anchors
from equate_lib.screening.anchor_set import describe_set
from equate_lib.screening.purification import Policy, Purified, purify
from equate_lib.screening.screens import Limits, Screens
from equate_lib.tables import Tables, gathered, labelled

BY_RULE = "Drift rule"


def screen_anchors(test: Test, separate: Mapping[str, SeparateCalibration]) -> Screening:
    config, calibrations = test.config, dict(separate)
    offered = offered_anchors(config, test.forms)
    unusable: dict[str, dict[str, str]] = {}
    sound: dict[str, Anchors] = {}
    for name in list(test.forms)[1:]:
        target = config.link_target(name)
        if name not in offered:
            calibrations[name] = calibrations[target]
            continue
        unusable[name] = {
            id: f"{calibrations[x].remedies[id]} (form {x})"
            for x in (target, name)
            for id in offered[name]
            if id in calibrations[x].remedies
        }
        ids = [id for id in offered[name] if id not in unusable[name]]
        if not set(ids) - {
            id for id, d in _decisions(test, name, ids).items() if d.action == "drop"
        }:
            raise EstimationError(
                f"Form {name} has no anchor left to link by: {listing(offered[name])} were all "
                "dropped or have no usable estimate. Check their responses, their keys and the "
                "decisions."
            )
        banked = calibrations[target].estimates.items
        if Anchors.match(banked, calibrations[name].estimates.items, ids).reversed():
            calibrations[name] = calibrations[name].reflected()
        sound[name] = Anchors.match(banked, calibrations[name].estimates.items, ids)

    official = _official(test, sound)
    used, parts = {}, []
    for name, anchors in sound.items():
        onto, own = calibrations[config.link_target(name)], calibrations[name]
        try:
            used[name], tables = _screen(test, name, onto, own, anchors.ids, official)
        except NotApplicable as reason:
            raise EstimationError(
                f"Form {name} cannot be linked by the official method, {official}: {reason}. "
                "Choose another under linking.official."
            ) from None
        barred = [
            {
                "item": id,
                "flagged": True,
                "used": False,
                "reason": why,
                "decided_by": "Calibration",
                "needs_decision": False,
            }
            for id, why in unusable[name].items()
        ]
        tables["anchors"] = (
            pd.concat([tables["anchors"], pd.DataFrame(barred)])
            .set_index("item")
            .loc[offered[name]]
            .reset_index()
        )
        parts.append({key: labelled(frame, form=name) for key, frame in tables.items()})
    return Screening(
        calibrations, {name: x.ids for name, x in sound.items()}, used, official, gathered(parts)
    )


def _official(test: Test, anchors: Mapping[str, Anchors]) -> str:
    linking, weighted = test.config.linking, test.category_weights()
    scored = all(
        item.points or item.id in weighted for x in anchors.values() for item in x.new.items
    )
    preferred = ["stocking_lord"] * scored + ["haebara", *linking.methods]
    return linking.official or next(method for method in preferred if method in linking.methods)


def _decisions(test: Test, form: str, ids: list[str] | tuple[str, ...]) -> dict[str, Decision]:
    spelling = {fold(id): id for id in ids}
    applying = (d for d in test.config.anchors.decisions if d.form in (None, form))
    return {spelling[fold(d.item)]: d for d in applying if fold(d.item) in spelling}


def _screen(
    test: Test,
    name: str,
    onto: SeparateCalibration,
    own: SeparateCalibration,
    ids: tuple[str, ...],
    official: str,
) -> tuple[tuple[str, ...], Tables]:
    settings, form = test.config.anchors, test.forms[name]
    decisions, criterion = _decisions(test, name, ids), criterion_between(test, onto, own, ids)
    screens = Screens(
        onto.estimates.select(ids),
        own.estimates.select(ids),
        own.population,
        Limits(**settings.limits.model_dump()),
        _p_values(test, name, ids),
        criterion.hold_slope,
    )
    # Recalibrating at every step would tell little more than a curve method does.
    method = (
        official
        if official in METHODS
        else "stocking_lord"
        if screens.anchors.scored
        else "haebara"
    )
    policy = Policy(
        settings.rule,
        settings.on_drift == "drop",
        settings.max_dropped,
        settings.min_kept,
        {id: form.entries[id].passage.casefold() for id in ids if settings.by_passage},
        keep=[id for id, d in decisions.items() if d.action == "keep"],
        remove=[id for id, d in decisions.items() if d.action == "drop"],
    )
    result = purify(screens, policy, lambda anchors: find_link(method, anchors, criterion))
    verdicts = pd.DataFrame(list(_verdicts(ids, result, decisions)), index=ids)
    change = (
        screens.default(result.kept) if len(result.kept) >= FEWEST_TO_SCREEN else pd.DataFrame()
    )
    trail = [
        {
            "step": number,
            "items": ", ".join(step.items),
            "rule": settings.rule,
            "statistic": step.statistic,
            "method": method,
            **dict(
                zip(
                    ("A_before", "B_before", "A_after", "B_after"),
                    [*step.before.constants, *step.after.constants],
                    strict=True,
                )
            ),
            **verdicts.loc[step.items[0], ["decided_by", "reason"]],
        }
        for number, step in enumerate(result.steps, 1)
    ]
    by_item = {id: row for step, row in zip(result.steps, trail, strict=True) for id in step.items}
    steps = pd.DataFrame.from_dict(by_item, orient="index").reindex(
        columns=["step", "statistic", "A_before", "B_before", "A_after", "B_after"]
    )
    linked = Anchors(result.kept.base, result.kept.new.rescale(result.link))
    return result.kept.ids, {
        "anchors": verdicts.join([steps, change, screens.customary(result.link)]),
        "anchor_trail": pd.DataFrame(trail),
        "anchor_checks": _checks(
            describe_set(linked, form, test.forms[test.config.link_target(name)]), settings.checks
        ),
    }


def _verdicts(
    ids: tuple[str, ...], result: Purified, decisions: Mapping[str, Decision]
) -> Iterator[dict[str, Any]]:
    causes = {id: step.items[0] for step in result.steps for id in step.items}
    for id in ids:
        reason, by = "", BY_RULE
        if id in decisions:
            reason, by = decisions[id].reason, decisions[id].by or "Staff"
        elif id in causes:
            reason = (
                "Dropped for drift"
                if causes[id] == id
                else f"Dropped with the passage of {causes[id]}"
            )
        elif id in result.undecided:
            reason = "Flagged, but the rule may drop no more anchors"
        elif id in result.flagged:
            reason = "Flagged for drift; the config keeps flagged anchors"
        yield {
            "item": id,
            "flagged": id in result.flagged,
            "used": id not in causes,
            "reason": reason,
            "decided_by": by if reason else "",
            "needs_decision": id in result.undecided,
        }


def _p_values(test: Test, name: str, ids: tuple[str, ...]) -> Array | None:
    result = np.full((2, len(ids)), np.nan)
    for side, form in zip(result, (test.config.link_target(name), name), strict=True):
        if form not in test.students:
            return None
        entries = [e for id in ids if (e := test.forms[form].entries.get(id)) and e.item.points]
        for entry, scores in zip(
            entries, test.students[form].sample().scores(entries).categories.T, strict=True
        ):
            given, points = scores[scores != MISSING], entry.item.points or ()
            side[ids.index(entry.item.id)] = (
                ratio(given.sum(), len(given)) - min(points)
            ) / np.ptp(points)
    return result


def _checks(figures: Mapping[str, float], limits: AnchorSetChecks) -> pd.DataFrame:
    ranges = {
        "count": (limits.count, np.nan),
        "share": (limits.share, np.nan),
        "correlation": (limits.correlation, np.nan),
        "sd_ratio": limits.sd_ratio,
        "content_gap": (np.nan, limits.content_gap),
        "position_shift": (np.nan, limits.position_shift),
    }
    table = pd.DataFrame(
        [(check, x, *ranges[check]) for check, x in figures.items()],
        columns=["check", "value", "lowest", "highest"],
    ).dropna(subset="value")
    return table.assign(
        met=~(
            (table["value"] < table["lowest"] - 1e-9) | (table["value"] > table["highest"] + 1e-9)
        )
    )
