"""A simulated program as files: responses, test maps, the truth, and a config that runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import yaml
from pyarrow import csv

from equate_lib.models.items import Item
from equate_lib.models.tables import to_table
from equate_lib.results.schema import as_csv
from equate_lib.simulation import adaptive
from equate_lib.simulation.fixed import administer
from equate_lib.simulation.forms import (
    CONTENT,
    GROUPS,
    MODULES,
    OPTIONS,
    Design,
    TrueForm,
    key_of,
    module_at,
    true_forms,
)
from equate_lib.simulation.multistage import routing

LAST_YEAR = 2027


@dataclass(frozen=True)
class PlannedTest:
    title: str
    design: Design
    miskeyed: bool = False  # the map gives one new item of the last form a wrong key
    pre_equated: bool = False  # a bank of the true parameters is the base, and gives the table
    braille: int = 0  # further students, on the last form without its last two items

    @property
    def has_a_bank(self) -> bool:
        return self.pre_equated or self.design.delivery == "adaptive"


def _state_test(title: str, plan: Mapping[str, Any] = {}, **design: Any) -> PlannedTest:
    return PlannedTest(title, Design(students=6000, groups=3, anchors=18, **design), **plan)


STATE = {
    "math3": _state_test(
        "Grade 3 Mathematics",
        {"braille": 14},
        model="rasch",
        polytomous=4,
        polytomous_model="pcm",
        categories=3,
        mean=0.05,
        drift=1,
    ),
    "math4": _state_test(
        "Grade 4 Mathematics",
        {"miskeyed": True},
        model="3pl",
        options=True,
        mean=0.02,
        skewness=1.0,
        quitters=0.01,
    ),
    "ela5": _state_test(
        "Grade 5 English Language Arts",
        polytomous=5,
        options=True,
        versions=4,
        dif=1,
        drift=2,
        mean=-0.04,
    ),
    "ela6": _state_test(
        "Grade 6 English Language Arts",
        delivery="adaptive",
        items=32,
        pool=240,
        polytomous=2,
        options=True,
        versions=3,
        field_test=3,
        drift=3,
        mean=0.06,
    ),
    "science5": _state_test(
        "Grade 5 Science", polytomous=8, polytomous_model="grm", items=36, mean=0.15, sd=0.95
    ),
    "science8": _state_test(
        "Grade 8 Science", {"pre_equated": True}, polytomous=4, items=30, versions=2, mean=0.1
    ),
}


def program_files(tests: Mapping[str, PlannedTest], seed: int) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. A test's data depend on the seed and its own name alone."""
    settings: dict[str, dict[str, Any]] = {}
    for name, test in tests.items():
        design, rng = test.design, np.random.default_rng([seed, *name.encode()])
        names = [f"y{LAST_YEAR - back}" for back in reversed(range(design.years))]
        forms = dict(zip(names, true_forms(design, rng), strict=True))
        for file, content in _files_of_test(test, forms, rng):
            yield f"{name}/{file}", content
        settings[name] = _settings(test, forms, name)
    defaults = {
        "scale": {"slope": 40, "intercept": 500, "loss": 340, "hoss": 660},
        "cuts": {"Approaching": 470, "Proficient": 500, "Advanced": 540},
        "lowest_level": "Beginning",
    }
    config = {
        "program": "Simulated State Assessment",
        "year": LAST_YEAR,
        "seed": seed,
        "defaults": defaults,
        "tests": settings,
    }
    yield (
        "config.yaml",
        yaml.safe_dump(config, sort_keys=False, default_flow_style=None, width=100).encode(),
    )


def _files_of_test(
    test: PlannedTest, forms: Mapping[str, TrueForm], rng: np.random.Generator
) -> Iterator[tuple[str, bytes]]:
    design, first, truth = test.design, next(iter(forms.values())), []
    for year, (name, form) in enumerate(forms.items()):
        ids = pd.DataFrame({"id": np.arange(design.students) + (year + 1) * 10**7})
        if design.delivery == "adaptive":
            responses, theta = adaptive.administer(design, first.items, form, year, rng)
            responses["id"] += ids["id"][0]
        else:
            responses, theta = administer(design, form, year, rng)
            responses = ids.join(responses)
        yield f"{name}.csv", _large_csv(responses)
        yield f"truth/{name}_abilities.csv", _large_csv(ids.assign(theta=theta.round(6)))
        table = pd.concat([to_table(items) for items in (form.items, *form.field_test)])
        table = table.assign(
            drifted=table["item"].isin(form.drifted), dif=table["item"].isin(form.biased)
        )
        yield f"truth/{name}_parameters.csv", as_csv(table)
        population = design.population(year)
        truth.append({"form": name, "mean": population.mean, "sd": population.sd})
    yield "truth/populations.csv", as_csv(pd.DataFrame(truth))
    yield "map.csv", as_csv(_test_map(test, forms))
    if test.has_a_bank:
        # Each operational item as it was on the first form that had it.
        bank = pd.concat([to_table(form.items) for form in forms.values()])
        yield "bank.csv", as_csv(bank.drop_duplicates("item"))
    if test.braille:
        few = replace(design, students=test.braille)
        responses = administer(few, form, len(forms) - 1, rng)[0]
        responses = responses.drop(columns=list(form.items.ids[-2:]))
        yield "braille.csv", _large_csv(responses.rename_axis("id").reset_index())


def _settings(test: PlannedTest, forms: Mapping[str, TrueForm], folder: str) -> dict[str, Any]:
    design, names = test.design, list(forms)
    sources: dict[str, dict[str, Any]] = {}
    if test.has_a_bank:
        sources["bank"] = {"parameters": f"{folder}/bank.csv"}
    for year, (name, form) in enumerate(forms.items()):
        sources[name] = {"responses": f"{folder}/{name}.csv"}
        if year > 1 and not test.has_a_bank:
            sources[name]["link_to"] = names[year - 1]
        if design.delivery != "fixed":
            sources[name]["delivery"] = design.delivery
        if design.delivery == "multistage":
            sources[name]["routing"] = routing(form.items)
    if test.braille:
        sources["braille"] = {"responses": f"{folder}/braille.csv", "scored_from": names[-1]}
    groups = list(GROUPS.items())[: design.groups]
    settings = {
        "title": test.title,
        "base": next(iter(sources)),
        "forms": sources,
        "items": f"{folder}/map.csv",
        "groups": {column: next(iter(shares)) for column, shares in groups},
    }
    return settings | ({"linking": {"official": "pre_equated"}} if test.pre_equated else {})


def _map_row(design: Design, form: TrueForm, item: Item, version: int, row: int) -> dict[str, Any]:
    """`row` counts the form's items from 0. Those of a `version` are on trial, and come last."""
    role = "anchor" if item.id in form.anchors else "operational"
    fields = {
        "version": version or None,
        "position": row + 1,
        "model": item.model.name,
        "max_score": item.categories - 1,
        "key": OPTIONS[key_of(item)] if design.options and item.model.dichotomous else None,
        "role": "field_test" if version else role,
        "content": CONTENT[row * len(CONTENT) // len(form.items) % len(CONTENT)],
    }
    if design.delivery == "multistage":
        fields |= {"position": None, "stage": MODULES[module_at(row)][0], "module": module_at(row)}
    if design.delivery == "adaptive":
        fields |= {"version": None, "position": None, "content": adaptive.content_of(row)}
        fields["role"] = "field_test" if version else "operational"
    return fields


def _test_map(test: PlannedTest, forms: Mapping[str, TrueForm]) -> pd.DataFrame:
    rows = [
        {"item": item.id, "form": name, **_map_row(test.design, form, item, version, row)}
        for name, form in forms.items()
        for version, items in enumerate((form.items, *form.field_test))
        for row, item in enumerate(items.items, len(form.items) if version else 0)
    ]
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    if test.braille:
        last = table[(table["form"] == list(forms)[-1]) & (table["role"] != "field_test")]
        table = pd.concat(
            [table, last[:-2].assign(form="braille", role="operational")], ignore_index=True
        )
    if test.miskeyed:
        row = table.index[(table["form"] == list(forms)[-1]) & (table["role"] == "operational")][4]
        table.loc[row, "key"] = OPTIONS[list(OPTIONS).index(table.loc[row, "key"]) - 1]
    return table


def _large_csv(frame: pd.DataFrame) -> bytes:
    content = pa.BufferOutputStream()
    options = csv.WriteOptions(quoting_style="none", quoting_header="none")
    csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), content, options)
    return bytes(content.getvalue())
