"""One test's folder in a delivery, made from the files of a run by this release."""

import json
import shutil
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from equate_lib.audit.comparison import table_file
from equate_lib.audit.delivery.made_up import answers_to, made_up_responses
from equate_lib.audit.delivery.scorer import SCORED_ROLES, DeliveredForm, Scorer
from equate_lib.config.schema import TestConfig
from equate_lib.design import Form, FormItem
from equate_lib.ingest.responses.layouts import FormReader
from equate_lib.ingest.test_map.map_file import ItemDescription, TestMap, read_map
from equate_lib.ingest.test_map.scoring_rules import ScoringRules, read_rules
from equate_lib.ingest.test_map.spelling import code_of
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.readers.table import fold
from equate_lib.results.schema import as_csv
from equate_lib.runner import store
from equate_lib.runner.layout import WORK
from equate_lib.runner.places import Inputs
from equate_lib.scoring.booklets import booklets
from equate_lib.scoring.standards import stated_standards

COPIED = ("score_table", "scoring_parameters", "subscore_table")
CUT_COLUMNS = ["form", "version", "level", "scale_cut", "theta_cut", "raw_cut", "max_raw"]
# Settings that play no part once the parameters are known. Some hold staff's own words.
NOT_DELIVERED = {
    *("title", "groups", "history", "previous_cuts", "interventions", "accepted"),
    *("calibration", "linking", "anchors", "checks", "dif", "flags"),
}
# A column with more values than this, and than half its rows, is taken to tell students apart.
MOST_SHARED_VALUES = 10
USUAL_OPTIONS = {tuple("abcde"), tuple("12345")}


def write_test(
    root: Path, test: str, config: TestConfig, locate: Inputs, folder: Path
) -> list[str]:
    """Returns the columns of the `sample.exclude` rules that were left out for naming students."""
    work = root / WORK / "tests" / test
    # What their files say is delivered, but not the files: a workbook may hold students too.
    test_map, rules = None, ScoringRules()
    if source := config.items:
        test_map = read_map(locate(source.file), source.file, source)
    if source := config.scoring_rules:
        rules = read_rules(locate(source.file), source.file, source)
    with threadpool_limits(1):
        forms = _delivered_forms(work, config, test_map, rules)
        personal = _personal_columns(config, forms, locate)
        (folder / "check").mkdir(parents=True)
        Scorer(_settings(config, personal), forms, folder).write()
        # What the vendor will use gives the scores that the vendor is to check against.
        scorer = Scorer.read(folder)
        for name, delivered in scorer.forms.items():
            responses = scorer.check_file(name, "responses")
            responses.write_bytes(as_csv(made_up_responses(delivered, scorer.config)))
            subscores = scorer.check_file(name, "subscores")
            scorer.score(name, [responses], scorer.check_file(name, "scores"), subscores=subscores)
    for table in COPIED:
        shutil.copyfile(table_file(root / test, table), folder / f"{table}.csv")
    cuts = store.load_json(work / "tables" / "score.json")["cuts"]
    cuts = cuts[cuts["form"].isin(forms) & cuts["earlier_run"].ne(True)]
    (folder / "cuts.csv").write_bytes(as_csv(cuts[CUT_COLUMNS]))
    if any(x.form.delivery == "multistage" for x in forms.values()):
        shutil.copyfile(table_file(root / test, "routing"), folder / "routing.csv")
    (folder / "items.csv").write_bytes(as_csv(_items(forms)))
    (folder / "rules.json").write_bytes(_rules(scorer.config))
    return personal


def _delivered_forms(
    work: Path, config: TestConfig, test_map: TestMap | None, rules: ScoringRules
) -> dict[str, DeliveredForm]:
    """Those that have a score table, or students."""
    subscores = store.Stored(work / "subscores.npz")["rules"]
    base = store.Stored(work / "screening.npz")["screening"].calibrations[config.base]
    linked_forms = store.Stored(work / "links.npz")["links"].forms
    linked_forms = {**linked_forms, config.base: LinkedForm.base(base)}
    tabled = set(store.load_json(work / "tables" / "score.json")["score_table"]["form"])
    ingested, forms = store.Stored(work / "forms.npz"), {}
    options = _option_lists(ingested.values(), config)
    for name, form in ingested.items():
        if name not in tabled and not (form.has_responses or form.is_adaptive):
            continue
        linked = linked_forms[name]
        scored = [id for id, entry in form.entries.items() if entry.role in SCORED_ROLES]
        entries = {id: _with_every_option(x, options) for id, x in form.entries.items()}
        forms[name] = DeliveredForm(
            replace(form, entries=entries, given=None, table=None, has_responses=True),
            _described(form, config, test_map),
            rules.on_form(name),
            bool(test_map and test_map.lists(name)),
            linked.estimates.items.select(scored),
            linked.population,
            booklets(form, linked, stated_standards(config)),
            subscores.get(name),
        )
    return forms


def _option_lists(forms: Collection[Form], config: TestConfig) -> set[tuple[str, ...]]:
    """Those of the test's items. Where no student has shown what they are, the usual five."""
    keyed = [(form, x.answers) for form in forms for x in form.entries.values() if x.has_options]
    lists = {answers for _, answers in keyed}
    if config.options:
        return lists | {tuple(map(code_of, config.options))}
    return lists if any(form.has_responses for form, _ in keyed) else lists | USUAL_OPTIONS


def _with_every_option(entry: FormItem, options: set[tuple[str, ...]]) -> FormItem:
    """A last option that nobody in the run chose is a wrong answer, and no fault in a file."""
    if not (entry.has_options and entry.item.model.ordered):
        return entry
    longest = max((x for x in sorted(options) if x[: len(entry.answers)] == entry.answers), key=len)
    wrong = (0,) * (len(longest) - len(entry.answers))
    return replace(entry, answers=longest, category_of=entry.category_of + wrong)


def _described(
    form: Form, config: TestConfig, test_map: TestMap | None
) -> dict[str, ItemDescription]:
    own = {fold(id): ItemDescription(id, f"Form {form.name}, item {id}") for id in form.entries}
    if not test_map:
        return own
    source = config.forms[form.name].responses
    only_listed = source and source.string_column and test_map.lists(form.name)
    mapped = test_map.on_form(form.name, () if only_listed else None)
    return mapped | {key: described for key, described in own.items() if key not in mapped}


def _personal_columns(
    config: TestConfig, forms: Mapping[str, DeliveredForm], locate: Inputs
) -> list[str]:
    """Of the columns that `sample.exclude` names, those that tell students apart."""
    columns = {fold(rule.column): rule.column for rule in config.sample.exclude}
    personal = columns.keys() & {fold(config.id_column)}
    personal |= {fold(rule.column) for rule in config.sample.exclude if rule.file}
    for name, delivered in forms.items():
        source = config.forms[name].responses
        if source and columns.keys() - personal:
            delivery = delivered.form.delivery
            reader = FormReader(
                config, source, delivered.described, delivered.rules, locate, delivery
            )
            responses = reader.read()
            most = max(MOST_SHARED_VALUES, len(responses) / 2)
            personal |= {key for key, cells in responses.others.items() if len(cells.labels) > most}
    return [column for key, column in columns.items() if key in personal]


def _settings(config: TestConfig, personal: list[str]) -> TestConfig:
    """All but the response files' names, the reasons for rules, and rules that name students."""
    settings = config.model_dump(mode="json", exclude=NOT_DELIVERED)
    for name, form in settings["forms"].items():
        form["parameters"] = None
        if form["responses"]:
            form["responses"]["file"] = [name]
    settings["sample"]["exclude"] = [
        rule | {"reason": ""}
        for rule in settings["sample"]["exclude"]
        if fold(rule["column"]) not in map(fold, personal)
    ]
    return TestConfig.model_validate(settings)


def _items(forms: Mapping[str, DeliveredForm]) -> pd.DataFrame:
    """A row for each answer that an item can have, or for each of its scoring rules."""
    rows = []
    for name, delivered in forms.items():
        for id, entry in delivered.form.entries.items():
            rules = delivered.rules.get(fold(id))
            points = entry.item.points or [0] * entry.item.categories
            about = {
                "form": name,
                "item": id,
                "position": entry.position,
                "versions": " ".join(sorted(entry.versions or ())).upper(),
                "role": entry.role,
                "key": entry.key,
                "parts": "|".join(rules.parts) if rules else "",
                "order": rules.order if rules else "",
                "weight": entry.weight if entry.counts else 0,
            }
            for answers, category in answers_to(entry, rules):
                rows.append(about | {"answer": "|".join(answers), "points": points[category]})
    return pd.DataFrame(rows)


def _rules(config: TestConfig) -> bytes:
    standards = stated_standards(config)
    rules = {
        "scale": asdict(standards.scale) if standards.scale else None,
        "onto_cut": standards.onto_cut,
        "levels": standards.levels,
        "cuts": dict(standards.cuts),
        **config.model_dump(mode="json", include={"scoring", "subscores", "blank", "codes"}),
        "not_scored": {x.column: x.values for x in config.sample.exclude if not x.scored},
    }
    return json.dumps(rules, indent=1, ensure_ascii=False).encode() + b"\n"
