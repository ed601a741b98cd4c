"""Screens each new form's anchors and settles the set that every method will use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from equate_lib.arrays import Array, ratio
from equate_lib.calibration.separate import SeparateCalibration
from equate_lib.config.settings import AnchorSettings, Decision
from equate_lib.design import FEWEST_TO_SCREEN, Form
from equate_lib.equating import Test
from equate_lib.errors import EstimationError, listing
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.chain import Chain, criterion_between
from equate_lib.linking.constants import METHODS, find_link
from equate_lib.linking.linked_forms import PoolShifts, Screening
from equate_lib.linking.methods import official_method_fails
from equate_lib.readers.table import fold
from equate_lib.responses import MISSING
from equate_lib.results.answers import shareable_sample
from equate_lib.screening.anchor_set import check_set, describe_set
from equate_lib.screening.parameter_drift import parameter_drift, with_parameter_drift
from equate_lib.screening.pool_drift import screen_pool
from equate_lib.screening.preconditions import official_method, require_linkable
from equate_lib.screening.purification import Policy, purify
from equate_lib.screening.screens import Limits, Screens
from equate_lib.screening.trail import steps_by_item, trail_table, verdict_table, with_unusable
from equate_lib.tables import Tables, gathered, labelled


def screen_anchors(test: Test, separate: Mapping[str, SeparateCalibration]) -> Screening:
    offered = require_linkable(test)
    calibrations = dict(separate)
    unusable: dict[str, dict[str, str]] = {}
    sound: dict[str, tuple[str, ...]] = {}
    for name in list(test.forms)[1:]:
        target = test.config.link_target(name)
        if test.forms[name].keeps_bank:
            continue
        if name not in offered:
            base, source = calibrations[test.config.base], calibrations[target]
            banked = {id: x for id, x in base.remedies.items() if id not in source.estimates.items}
            calibrations[name] = replace(source, remedies={**banked, **source.remedies})
            continue
        unusable[name] = _unusable(test, calibrations, name, offered[name])
        sound[name] = tuple(id for id in offered[name] if id not in unusable[name])
        _require_an_anchor(test, name, offered[name], sound[name])
        if Chain(test, calibrations, sound).anchors_of(name).reversed():
            calibrations[name] = calibrations[name].reflected()

    chain = Chain(test, calibrations, sound)
    official = official_method(test, sound)
    drift = {
        name: parameter_drift(test, name, calibrations[name])
        for name, form in test.forms.items()
        if form.has_responses and (form.given is not None or form.is_special)
        if not form.is_adaptive
    }
    used, parts = {}, [{"parameter_drift": labelled(x, form=name)} for name, x in drift.items()]
    pools: dict[str, PoolShifts] = {}
    for name in test.pools:
        shifts, tables = screen_pool(test, name, calibrations[name])
        pools |= {name: shifts} if shifts else {}
        parts.append({key: labelled(frame, form=name) for key, frame in tables.items()})
        if name in sound:
            stable = set(tables["anchors"]["item"][tables["anchors"]["used"]])
            used[name] = tuple(id for id in sound[name] if id in stable)
            _require_an_anchor(test, name, offered[name], used[name])
    for name in (name for name in sound if name not in test.pools):
        try:
            used[name], tables = _screen_form(chain, name, official)
        except NotApplicable as error:
            raise official_method_fails(name, official, error.reason) from None
        tables["anchors"] = with_unusable(tables["anchors"], unusable[name], offered[name])
        if name in drift:
            tables["anchors"] = with_parameter_drift(tables["anchors"], drift[name])
        parts.append({key: labelled(frame, form=name) for key, frame in tables.items()})
    return Screening(calibrations, sound, used, official, gathered(parts), pools)


def _unusable(
    test: Test, calibrations: Mapping[str, SeparateCalibration], name: str, offered: Sequence[str]
) -> dict[str, str]:
    """Why each anchor is unfit to link by. Thin estimates serve where too few others remain."""
    remedies = [
        (id, calibrations[form].remedies[id], form)
        for form in (test.config.link_target(name), name)
        for id in offered
        if id in calibrations[form].remedies
    ]
    others = set(offered) - {id for id, _, _ in remedies}
    is_short = len(others) < max(test.config.anchors.min_kept, len(offered) / 2)
    if is_short and not test.forms[name].is_adaptive:
        remedies = [(id, remedy, form) for id, remedy, form in remedies if remedy.kind != "thin"]
    return {id: f"{remedy} (form {form})" for id, remedy, form in remedies}


def _require_an_anchor(test: Test, name: str, offered: Sequence[str], sound: Sequence[str]) -> None:
    dropped = _decided(_decisions(test, name, sound), "drop")
    if set(sound) <= set(dropped):
        raise EstimationError(
            f"Form {name} has no anchor left to link by: {listing(offered)} were all dropped or "
            "have no usable estimate. Check their responses, their keys and the decisions."
        )


def screening_method(official: str, anchors: Anchors) -> str:
    if official in METHODS:
        return official
    # Recalibrating at every step would tell little more than a curve method does.
    return "stocking_lord" if anchors.scored else "haebara"


def _decided(decisions: Mapping[str, Decision], action: str) -> list[str]:
    return [id for id, decision in decisions.items() if decision.action == action]


def _decisions(test: Test, form: str, ids: Sequence[str]) -> dict[str, Decision]:
    spelling = {fold(id): id for id in ids}
    applying = (d for d in test.config.anchors.decisions if d.form in (None, form))
    return {spelling[fold(d.item)]: d for d in applying if fold(d.item) in spelling}


def _screen_form(chain: Chain, name: str, official: str) -> tuple[tuple[str, ...], Tables]:
    """The form's final anchors, and the tables of how they were chosen."""
    test, ids, settings = chain.test, chain.anchors[name], chain.test.config.anchors
    target, new = chain.target_of(name), chain.calibrations[name]
    criterion, decisions = criterion_between(test, target, new, ids), _decisions(test, name, ids)
    screens = Screens(
        target.estimates.select(ids),
        new.estimates.select(ids),
        new.population,
        Limits(**settings.limits.model_dump()),
        _p_values(test, name, ids),
        criterion.hold_slope,
    )
    method = screening_method(official, screens.anchors)
    policy = _policy(settings, test.forms[name], ids, decisions)
    result = purify(screens, policy, lambda anchors: find_link(method, anchors, criterion))

    verdicts = verdict_table(ids, result, decisions)
    trail = trail_table(result, verdicts, settings.rule, method)
    statistics = [steps_by_item(result, trail)]
    if len(result.kept) >= FEWEST_TO_SCREEN:
        statistics.append(screens.default(result.kept))
    statistics.append(screens.customary(result.link))
    linked = Anchors(result.kept.base, result.kept.new.rescale(result.link))
    figures = describe_set(linked, test.forms[name], test.forms[test.config.link_target(name)])
    return result.kept.ids, {
        "anchors": verdicts.join(list(statistics)),
        "anchor_trail": trail,
        "anchor_checks": check_set(figures, settings.checks),
    }


def _policy(
    settings: AnchorSettings, form: Form, ids: Sequence[str], decisions: Mapping[str, Decision]
) -> Policy:
    passages = {id: form.entries[id].passage.casefold() for id in ids}
    return Policy(
        rule=settings.rule,
        drop=settings.on_drift == "drop",
        max_dropped=settings.max_dropped,
        min_kept=settings.min_kept,
        passages=passages if settings.by_passage else {},
        keep=_decided(decisions, "keep"),
        remove=_decided(decisions, "drop"),
    )


def _p_values(test: Test, name: str, ids: Sequence[str]) -> Array | None:
    """(2, anchor): the mean as a share of the points, on the form's target and on the form."""
    result = np.full((2, len(ids)), np.nan)
    for side, form in zip(result, (test.config.link_target(name), name), strict=True):
        if form not in test.students or test.forms[form].is_tailored:
            return None
        entries = [e for id in ids if (e := test.forms[form].entries.get(id)) and e.item.points]
        scores = shareable_sample(test, form).scores(entries).dense()
        for entry, column in zip(entries, scores.categories.T, strict=True):
            given, points = column[column != MISSING], entry.item.points or ()
            mean = ratio(given.sum(), len(given))
            side[ids.index(entry.item.id)] = (mean - min(points)) / np.ptp(points)
    return result
