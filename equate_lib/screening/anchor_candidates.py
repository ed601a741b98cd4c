"""Which items each new form offers as anchors, before any is screened."""

from collections.abc import Iterator, Mapping

from equate_lib.config.schema import TestConfig
from equate_lib.design import ANCHOR_ROLES, Form
from equate_lib.errors import InputError, Problems, listing
from equate_lib.models.items import ItemSet
from equate_lib.readers.item_ids import near_pairs
from equate_lib.readers.table import fold


def offered_anchors(config: TestConfig, forms: Mapping[str, Form]) -> dict[str, list[str]]:
    """For each form that needs a link. Raises an InputError with every fault in the design."""
    problems = Problems()
    offered: dict[str, list[str]] = {}
    pooled: dict[str, list[str]] = {}
    for name, form in forms.items():
        bank = forms[config.base].given
        if form.is_adaptive and not form.pre_equated and bank is not None:
            with problems.gather():
                pooled[name] = _pooled(form, bank, config)
                if name != config.base and not form.keeps_bank:
                    offered[name] = pooled[name]
                problems.found += _unlike(form, forms[config.base], pooled[name], "the bank")
            continue
        if name == config.base:
            continue
        target = forms[config.link_target(name)]
        source = config.forms[target.name].parameters
        where = source.file if source and not target.has_responses else f"form {target.name}"
        with problems.gather():
            if form.pre_equated:
                available = _calibrated(config, forms, target.name)
                shared = _banked(form, available | _calibrated(config, forms, config.base), where)
            elif config.linking.official == "pre_equated":
                banked = _banked(form, _calibrated(config, forms, target.name), where)
                shared = offered[name] = [id for id in banked if form.entries[id].sets_scale]
            else:
                shared = offered[name] = _anchors(config, forms, form, where)
            problems.found += _unlike(form, target, shared, where)
    everywhere = {
        fold(id): id for name, form in forms.items() if name != config.base for id in form.entries
    }
    for key, ids in (
        ("anchors.items", config.anchors.items or ()),
        ("linking.category_weights", config.linking.category_weights),
    ):
        if unknown := [id for id in ids if fold(id) not in everywhere]:
            pairs = [f"{old} to {new}" for old, new in near_pairs(unknown, everywhere.values())]
            likely = f", perhaps {listing(pairs)}" if pairs else ""
            problems.add(
                f"{key} lists {listing(unknown)}, which no new form has. Correct the ids{likely}."
            )
    if not problems.found:
        problems.found += _faulty_decisions(config, offered | pooled)
    problems.raise_any()
    return offered


def _pooled(form: Form, bank: ItemSet, config: TestConfig) -> list[str]:
    ids = [id for id, entry in form.entries.items() if entry.sets_scale]
    if lacking := [id for id in ids if id not in bank]:
        source = config.forms[config.base].parameters
        raise InputError(
            f"Form {form.name} is adaptive, but {source.file if source else 'the bank'} has no "
            f"parameters for {listing(lacking)}. Add them there, or give the items the role "
            "field_test or unscored in a test map."
        )
    return ids


def _banked(form: Form, available: set[str], where: str) -> list[str]:
    if lacking := [id for id, e in form.entries.items() if e.counts and id not in available]:
        kind = "scored from another" if form.is_special else "pre-equated"
        raise InputError(
            f"Form {form.name} is {kind}, but {where} has no parameters for {listing(lacking)}. "
            "Add them to the bank, leave the items unscored, or link the form by its responses."
        )
    return [id for id in form.entries if id in available]


def _anchors(config: TestConfig, forms: Mapping[str, Form], form: Form, where: str) -> list[str]:
    """Those that the config names, else the map's on this form or its target, else all shared."""
    target = forms[config.link_target(form.name)]
    available = _calibrated(config, forms, target.name)
    own = [id for id, entry in form.entries.items() if entry.sets_scale]

    def marked(on: Form) -> list[str]:
        return [id for id in own if id in on.entries and on.entries[id].role in ANCHOR_ROLES]

    if config.anchors.items is not None:
        wanted = [id for id in own if fold(id) in map(fold, config.anchors.items)]
    else:
        wanted = marked(form) or marked(target) or [id for id in own if id in available]
    # Along a chain, an anchor may be meant for the next link rather than this one.
    onward = {id for x in forms if config.forms[x].link_to == form.name for id in forms[x].entries}
    # An item that staff took out of scoring has left the anchor set with it.
    withdrawn = {id for id, entry in target.entries.items() if entry.role == "unscored"}
    if absent := [id for id in wanted if id not in available | onward | withdrawn]:
        raise InputError(
            f"Form {form.name} lists anchors that are not in {where}: {listing(absent)}. "
            "Add them there or take them off the anchor list."
        )
    if not available.intersection(wanted):
        raise InputError(
            f"Form {form.name} has no anchors with responses in common with {where}, so it is not "
            "connected to the base. Check that shared items have the same id in both, or name "
            "another form under link_to."
        )
    return [id for id in wanted if id in available]


def _unlike(form: Form, target: Form, shared: list[str], where: str) -> Iterator[str]:
    there = {id: entry.item for id, entry in target.entries.items()}
    there |= {item.id: item for item in (target.given.items if target.given else ())}
    is_estimated = form.has_responses and not form.is_special
    for id in shared:
        ours = form.entries[id].item
        theirs = there.get(id, ours)
        if ours.categories != theirs.categories:
            yield (
                f"Item {id} has {ours.categories} categories on form {form.name} and "
                f"{theirs.categories} in {where}. Give its parameters every step, correct the map, "
                "or do not use it as an anchor."
            )
        elif ours.model != theirs.model and is_estimated and id not in (form.given or ()):
            yield (
                f"Anchor {id} is {ours.model.name} on form {form.name} and {theirs.model.name} in "
                f"{where}, which would bias the link. Give it the same model in the map, or do "
                "not use it as an anchor."
            )


def _calibrated(config: TestConfig, forms: Mapping[str, Form], name: str) -> set[str]:
    """The items that will have parameters on a form's scale."""
    form = forms[name]
    if form.pre_equated:
        sources = (config.link_target(name), config.base)
        return form.entries.keys() & set().union(*(_calibrated(config, forms, x) for x in sources))
    estimated = (
        id for id, entry in form.entries.items() if form.has_responses and entry.role != "unscored"
    )
    return {*estimated, *(form.given.ids if form.given else ())}


def _faulty_decisions(config: TestConfig, offered: Mapping[str, list[str]]) -> list[str]:
    faults, actions = [], dict[tuple[str, str], str]()
    for decision in config.anchors.decisions:
        forms = [
            name
            for name, ids in offered.items()
            if decision.form in (None, name) and fold(decision.item) in map(fold, ids)
        ]
        if not forms:
            faults.append(
                f"anchors.decisions: {decision.item} is not an anchor of "
                f"{decision.form or 'any form'}. Correct the id or remove the decision."
            )
        for name in forms:
            if actions.setdefault((name, fold(decision.item)), decision.action) != decision.action:
                faults.append(
                    f"anchors.decisions both keeps and drops {decision.item}. "
                    "Remove one of the two."
                )
    return faults
