"""The two methods that calibrate again: with the anchors fixed, and with all forms at once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from equate_lib.arrays import Array
from equate_lib.calibration.fitting import Fit, fit
from equate_lib.calibration.forms import errors_given, fit_options, run_record
from equate_lib.calibration.free_anchor import release
from equate_lib.calibration.precision import Precision
from equate_lib.calibration.separate import FEWEST_STUDENTS, SeparateCalibration
from equate_lib.errors import EstimationError
from equate_lib.linking.anchors import Anchors, NotApplicable
from equate_lib.linking.chain import Linking, jackknife_units
from equate_lib.linking.constants import LinkEstimate, jackknife
from equate_lib.linking.fixed_anchor import fixed_anchor_fit, rough_link
from equate_lib.linking.linked_forms import LinkedForm, Solution
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import Item, ItemSet
from equate_lib.responses import Responses
from equate_lib.scales import Link
from equate_lib.uncertainty import Uncertainty

# Joins an item's id to a form's name where the form has parameters of its own. No id holds it.
SPLIT = "\n"


def fixed_anchor(
    linking: Linking, name: str, upstream: LinkedForm, solution: Solution
) -> LinkedForm:
    test, ids, own = linking.test, linking.anchors[name], linking.calibrations[name]
    _require_responses(linking, name)
    entries = [entry for entry in test.forms[name].entries.values() if entry.sets_scale]
    anchors = upstream.estimates.select(ids)
    found = fixed_anchor_fit(
        [entry.item for entry in entries],
        test.sample(name, entries),
        fit_options(test, name),
        anchors.items,
        own,
        test.config.linking.hold_slope,
    )
    solution.runs.append(run_record(found, name, "fixed_anchor"))
    precision = _converged(found).precision()
    errors = errors_given(precision, f"fixed_anchor:{name}", anchors)
    labels = {id: id for id in found.items.ids}
    return _placements(linking, found, precision, errors, {name: labels})[name]


def concurrent(linking: Linking, solution: Solution) -> None:
    """Adds a placement or a reason for every linked form."""
    test, base = linking.test, linking.test.config.base
    rough = {base: Link()}
    for name in test.linked_forms:
        target = test.config.link_target(name)
        try:
            for form in test.config.path_to_base(name):
                _require_responses(linking, form)
            if target not in rough:
                raise NotApplicable(solution.reasons[target])
            if test.forms[target].entries.keys().isdisjoint(linking.anchors[name]):
                raise NotApplicable(f"the students of form {target} saw none of the anchors")
            onto = linking.calibrations[target].estimates.items.rescale(rough[target])
            rough[name] = rough_link(
                onto,
                linking.calibrations[name],
                linking.anchors[name],
                test.config.linking.hold_slope,
            )
        except NotApplicable as reason:
            solution.reasons[name] = str(reason)
    if len(rough) == 1:
        return
    # The fit holds the base group standard; a base with tabled parameters is moved back afterwards.
    reference = linking.calibrations[base]
    to_base = Link(_unit(reference), reference.population.mean)
    labels = _labels(linking, list(rough))
    known: dict[str, tuple[Item, Array]] = {}
    groups, populations = [], []
    for name, link in rough.items():
        own, link = linking.calibrations[name], link.then(to_base.inverse())
        moved = own.estimates.items.rescale(link)
        for id, label in labels[name].items():
            known.setdefault(label, (replace(moved[id][0], id=label), moved[id][1]))
        responses = test.sample(name, [test.forms[name].entries[id] for id in labels[name]])
        groups.append(Responses(tuple(labels[name].values()), responses.categories))
        populations.append(own.population.rescale(link))
    start = ItemSet.of(known.values())
    guessing = {
        labels[name][id]: c
        for name in rough
        for id, c in fit_options(test, name).fixed_guessing.items()
        if id in labels[name]
    }
    found = fit(
        start.items,
        groups,
        replace(fit_options(test), fixed_guessing=guessing),
        known=start,
        populations=populations,
    )
    solution.runs += [
        run_record(found, name, "concurrent", group) for group, name in enumerate(rough)
    ]
    try:
        precision = _converged(found).precision()
    except NotApplicable as reason:
        solution.reasons |= dict.fromkeys(list(rough)[1:], str(reason))
        return
    # Joint estimation fixes the origin by the items, and leaves the base group's mean free.
    to_base = Link(1, -found.populations[0].mean).then(to_base)
    solution.forms |= _placements(
        linking, found, precision, precision.errors("concurrent:"), labels, to_base
    )


def _unit(own: SeparateCalibration) -> float:
    """On a form's own scale, the unit of a free fit: a logit, or else the group's SD."""
    items = own.estimates.items
    return 1 / items.logits_per_unit if items.in_logits else own.population.sd


def _require_responses(linking: Linking, name: str) -> None:
    if name not in linking.test.students:
        raise NotApplicable(f"form {name} has no responses")
    if linking.test.students[name].in_sample.sum() < FEWEST_STUDENTS:
        raise NotApplicable(f"form {name} has too few students")


def _converged(found: Fit) -> Fit:
    try:
        return found.require_convergence("its calibration")
    except EstimationError as error:
        raise NotApplicable(str(error).split(". Check")[0].replace(SPLIT, " on ")) from None


def _shares_unit(linking: Linking, name: str) -> bool:
    """Whether Rasch or partial credit anchors make A known, all the way to the base."""
    config, own = linking.test.config, linking.calibrations[name].estimates.items
    if config.linking.hold_slope == "any_unit":
        return own.in_logits
    return own.in_logits and all(
        Anchors.match(
            linking.calibrations[config.link_target(form)].estimates.items,
            linking.calibrations[form].estimates.items,
            linking.anchors[form],
        ).known_slope("all_unit")
        for form in config.path_to_base(name)
        if form in linking.anchors
    )


def _labels(linking: Linking, forms: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each form, its items' names in the joint fit. Each name has one set of parameters.

    Only final anchors tie one year to another, since no other item was screened for drift.
    """
    test, labels = linking.test, dict[str, dict[str, str]]()
    first: dict[str, tuple[object, ...]] = {}
    chosen_few = test.config.anchors.items is not None or any(
        entry.role != "operational" and entry.sets_scale
        for name in forms
        for entry in test.forms[name].entries.values()
    )
    wanted = {id for name in forms for id in linking.anchors.get(name, ())}
    for name in forms:
        target, own = test.config.link_target(name), linking.calibrations[name]
        upstream, labels[name] = labels.get(target, {}), {}
        for id, entry in test.forms[name].entries.items():
            if id not in own.estimates.items or not (entry.sets_scale or id in wanted):
                continue
            item = own.estimates.items[id][0]
            sitting = (target, test.years.get(name) or name, item.model, item.categories)
            alongside = first.setdefault(id, sitting) == sitting and id not in upstream
            if id in upstream and id in linking.anchors[name]:
                labels[name][id] = upstream[id]
            elif alongside and id not in own.remedies and (id in wanted or not chosen_few):
                labels[name][id] = id
            else:
                labels[name][id] = id + SPLIT + name
    return labels


def _placements(
    linking: Linking,
    found: Fit,
    precision: Precision,
    errors: Uncertainty,
    labels: Mapping[str, Mapping[str, str]],
    to_base: Link | None = None,
) -> dict[str, LinkedForm]:
    """Each group's items and population, with the jackknife over anchors."""
    size, final = len(found.items.values), LinkEstimate(to_base or Link(), Uncertainty.unknown(2))
    changes, released = {}, {}
    for group, (name, label) in enumerate(labels.items()):
        if not (ids := linking.anchors.get(name)):
            continue
        steps = {id: release(found, precision, group, [label[id]]) for id in ids}
        changes[name] = np.array([change for change, _ in steps.values()])
        anchors = _named(found.items, {id: label[id] for id in ids})
        released[name] = anchors.with_values(
            anchors.values + np.concatenate([own for _, own in steps.values()])
        )
        replicates = [
            release(found, precision, group, [label[id] for id in unit])
            if unit[1:]
            else steps[unit[0]]
            for unit in jackknife_units(linking.test.forms[name], ids)
        ]
        errors = errors + jackknife(name, np.array([change for change, _ in replicates]))

    placements = {}
    for group, (name, label) in enumerate(labels.items()):
        population, own = found.populations[group], linking.calibrations[name]
        items = _named(found.items, label)
        # B is the group's mean and A its SD, over what that was in a free fit of the form alone.
        if items.in_logits and _shares_unit(linking, name):
            slope, per_sd = 1 / items.logits_per_unit, 0.0
        else:
            per_sd = _unit(own) / own.population.sd
            slope = per_sd * population.sd
        varies = np.array([per_sd, 1])
        entries = size + 2 * group + np.array([1, 0])
        link = LinkEstimate(
            Link(slope, population.mean),
            np.diag(varies) @ errors[entries],
        )
        estimates = Estimates(items, errors[found.items.layout.index(label.values())])
        # Field-test items follow the operational ones, by the link that the two populations imply.
        standard = Link(_unit(own), own.population.mean).inverse()
        carry = LinkEstimate(standard, Uncertainty.unknown(2)).then(link)
        if set(own.estimates.items.ids) - set(items.ids):
            estimates = estimates.extended(carry.apply(own.estimates))
        without = None
        if name in changes:
            without = (
                link.link.constants + varies * changes[name][:, entries]
            ) * final.link.slope + [0, final.link.intercept]
        placements[name] = LinkedForm(
            final.apply(estimates) if final.link != Link() else estimates,
            population.rescale(final.link),
            link.then(final),
            without if len(linking.anchors.get(name, ())) > 1 else None,
            released[name].rescale(final.link) if name in released else None,
            {
                **own.remedies,
                **{id: found.remedies[x] for id, x in label.items() if x in found.remedies},
            },
        )
    return placements


def _named(items: ItemSet, labels: Mapping[str, str]) -> ItemSet:
    return ItemSet.of(
        (replace(items[label][0], id=id), items[label][1]) for id, label in labels.items()
    )
