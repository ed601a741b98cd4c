"""Settings that are each valid, but contradict one another."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from equate_lib.config.document import Fault
from equate_lib.config.schema import Config, TestConfig
from equate_lib.readers.cells import fold


def contradictions(config: Config) -> Iterator[Fault]:
    yield from _repeated(config.tests, "tests")
    for name, test in config.tests.items():
        for fault in _in_test(test):
            yield Fault(("tests", name, *fault.keys), fault.text)


def _in_test(test: TestConfig) -> Iterator[Fault]:
    yield from _repeated(test.forms, "forms")
    if test.base not in test.forms:
        forms = ", ".join(test.forms)
        yield Fault(("base",), f"'{test.base}' is not one of the forms. Use one of {forms}.")
        return
    if fold(test.raw_score_column or "") == fold(test.id_column):
        yield Fault(
            ("raw_score_column",), "this is the column of ids. Name that of the raw scores."
        )
    for number, rule in enumerate(test.sample.exclude):
        if rule.values and fold(rule.column) == fold(test.id_column) and not test.as_format_2:
            yield Fault(
                ("sample", "exclude", number, "values"),
                "the config is shared with the results, so it may hold no student's id. "
                f"List the ids in a file under the header {rule.column}, and name that under file.",
            )
    yield from _in_forms(test)
    yield from _in_deliveries(test)
    for number, intervention in enumerate(test.interventions):
        if intervention.form and intervention.form not in test.forms:
            yield Fault(("interventions", number, "form"), _not_a_form(intervention.form, test))
    for number, decision in enumerate(test.anchors.decisions):
        if decision.form and decision.form not in test.forms:
            yield Fault(("anchors", "decisions", number, "form"), _not_a_form(decision.form, test))
    for number, acceptance in enumerate(test.accepted):
        if acceptance.form and acceptance.form not in test.forms:
            yield Fault(("accepted", number, "form"), _not_a_form(acceptance.form, test))
    yield from _in_cuts(test)
    yield from _in_scale(test)


def _in_forms(test: TestConfig) -> Iterator[Fault]:
    base = test.forms[test.base]
    if not (base.responses or base.parameters) or base.link_to:
        yield Fault(("forms", test.base), "the base needs responses or parameters, and no link_to.")
    for name, form in test.forms.items():
        path = test.path_to_base(name)
        if form.scored_from and (form.parameters or form.link_to or name == test.base):
            yield Fault(
                ("forms", name, "scored_from"),
                "such a form is not the base, and has no parameters or link_to of its own.",
            )
        elif form.scored_from and form.scored_from not in test.forms:
            yield Fault(("forms", name, "scored_from"), _not_a_form(form.scored_from, test))
        elif form.link_to and form.link_to not in test.forms:
            yield Fault(("forms", name, "link_to"), _not_a_form(form.link_to, test))
        elif path[-1] != test.base:
            yield Fault(
                ("forms", name),
                f"the chain {' to '.join(path)} is not connected to the base, {test.base}. "
                "Link one of these forms to it.",
            )
        has_items = form.responses or form.parameters or form.scored_from or test.items
        if not (has_items or test.is_adaptive(name)):
            yield Fault(
                ("forms", name),
                "a form with no responses or parameters needs a test map under items.",
            )


def _in_deliveries(test: TestConfig) -> Iterator[Fault]:
    needs_a_method = False
    for name, form in test.forms.items():
        is_new = name != test.base and not form.scored_from
        needs_a_method |= is_new and (form.recalibrate or not test.is_adaptive(name))
        if form.routing and form.delivery != "multistage":
            yield Fault(("forms", name, "routing"), "it needs delivery: multistage.")
        if form.recalibrate and not (test.is_adaptive(name) and is_new and form.responses):
            yield Fault(
                ("forms", name, "recalibrate"),
                "it is for an adaptive form that has responses, and a bank as its base.",
            )
        if form.delivery == "multistage" and not test.items:
            yield Fault(("forms", name), "a multistage form needs a test map under items.")
        if form.delivery != "fixed" and test.calibration.estimator == "jml":
            yield Fault(
                ("calibration", "estimator"),
                f"jml is biased where items are chosen by the responses, as on {name}. Use mml.",
            )
        has_a_bank = test.forms[test.base].parameters and test.link_target(name) == test.base
        if test.is_adaptive(name) and is_new and (form.parameters or not has_a_bank):
            yield Fault(
                ("forms", name),
                "an adaptive form takes its parameters from the base. Make the bank the base, "
                "under parameters, and give this form neither parameters nor link_to.",
            )
        if form.link_to in test.forms.keys() - {test.base} and test.is_adaptive(form.link_to or ""):
            yield Fault(("forms", name, "link_to"), "that form is adaptive. Link to its bank.")
    if needs_a_method and not test.linking.methods:
        yield Fault(("linking", "methods"), "give at least one method.")


def _not_a_form(name: str, test: TestConfig) -> str:
    return f"'{name}' is not a form. Use one of {', '.join(test.forms)}."


def _in_cuts(test: TestConfig) -> Iterator[Fault]:
    key, cuts = ("cuts", test.cuts) if test.cuts else ("theta_cuts", test.theta_cuts)
    if test.cuts and test.theta_cuts:
        yield Fault((key,), "give cuts or theta_cuts, not both.")
    if test.cuts and not test.scale:
        yield Fault((key,), "cuts are scale scores. Add the scale, or give them as theta_cuts.")
    for lower, higher in pairwise(cuts):
        if cuts[lower] >= cuts[higher]:
            yield Fault(
                (key, higher),
                f"{cuts[higher]:g} is not above {lower}'s {cuts[lower]:g}. "
                "List the cuts from lowest to highest.",
            )
    if test.proficient and test.proficient not in cuts:
        levels = ", ".join(cuts) or "the cuts"
        yield Fault(("proficient",), f"'{test.proficient}' has no cut. Use one of {levels}.")
    if test.lowest_level in cuts:
        yield Fault(
            ("lowest_level",), "it is the level below the first cut, and needs a name of its own."
        )
    if any(lower >= higher for lower, higher in pairwise(test.previous_cuts.values())):
        yield Fault(("previous_cuts",), "list the cuts from lowest to highest.")
    if test.previous_cuts and not cuts:
        yield Fault(("previous_cuts",), "give the new ones too, under cuts or theta_cuts.")


def _in_scale(test: TestConfig) -> Iterator[Fault]:
    if not (scale := test.scale):
        return
    if scale.between == "step" and set(test.theta_cuts.values()) - dict(scale.points or ()).keys():
        yield Fault(
            ("theta_cuts",),
            "a score changes only at one of the scale's points, so give each cut the theta of one.",
        )
        return
    key, scores = "cuts", test.cuts
    if scale.at_cuts:
        key, scores = "theta_cuts", scale.at_cuts
        in_order = [scores[level] for level in test.theta_cuts if level in scores]
        if len(in_order) < len(scores) or any(a >= b for a, b in pairwise(in_order)):
            yield Fault(("scale", "at_cuts"), "give levels of theta_cuts, with scores that rise.")
            return
    elif test.theta_cuts and scale.slope and scale.intercept is not None:
        key = "theta_cuts"
        scores = {x: scale.slope * cut + scale.intercept for x, cut in test.theta_cuts.items()}
    for level, score in scores.items():
        too_low = scale.loss is not None and score <= scale.loss
        too_high = scale.hoss is not None and score > scale.hoss
        if too_low or too_high:
            yield Fault(
                (key, level),
                f"the scale score {score:g} is not above loss and up to hoss. "
                "Correct the cut or the scale.",
            )
        multiples = score / scale.round_to
        if scale.onto_cut and key == "cuts" and abs(multiples - round(multiples)) > 1e-8:
            yield Fault(
                (key, level),
                f"no raw score can be put onto {score:g}, since scores are multiples of "
                f"{scale.round_to:g}. Correct the cut or the scale.",
            )


def _repeated(names: Iterable[str], key: str) -> Iterator[Fault]:
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(name.casefold(), name)
        if first != name:
            yield Fault((key, name), f"it differs from {first} only in letter case. Rename one.")
