"""scoring.json: a test's forms as the run left them, which is all that scoring a student takes.

Ingestion infers a form's options and maxima from all its students. One late student could not tell
it those, so the forms are kept, and only the reading of answers and the scoring are done again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.config.schema import ResponseSource, TestConfig
from equate_lib.design import Code, Form
from equate_lib.equating import Test
from equate_lib.errors import InputError, listing
from equate_lib.ingest.responses.answers import read_versions
from equate_lib.ingest.responses.layouts import FormReader
from equate_lib.ingest.responses.response_file import Cells, ResponseFile
from equate_lib.ingest.responses.students import read_students
from equate_lib.ingest.test_map.evidence import Evidence
from equate_lib.ingest.test_map.map_file import ItemDescription
from equate_lib.ingest.test_map.scoring_rules import ItemRules
from equate_lib.ingest.test_map.spelling import code_of, declared_codes
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.models.estimates import Estimates
from equate_lib.models.items import ItemSet
from equate_lib.readers.table import fold
from equate_lib.runner import store
from equate_lib.scales import Population
from equate_lib.scoring.booklets import Booklet
from equate_lib.scoring.records import score_students, write_records, write_subscores
from equate_lib.scoring.standards import stated_standards
from equate_lib.scoring.subscores.records import subscore_records
from equate_lib.scoring.subscores.tables import FormSubscores

FORMAT = 1
SCORING = "scoring.json"
SCORED_ROLES = ("operational", "anchor")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class DeliveredForm:
    form: Form
    described: dict[str, ItemDescription]  # the items that its response file may hold
    rules: dict[str, ItemRules]
    is_listed: bool  # whether the map names its items one by one
    items: ItemSet
    population: Population
    booklets: list[Booklet]
    subscores: FormSubscores | None = None


@dataclass(frozen=True)
class Scorer:
    config: TestConfig
    forms: Mapping[str, DeliveredForm]
    folder: Path

    @classmethod
    def read(cls, folder: Path) -> "Scorer":
        """From one test's folder in a delivery."""
        stored = store.load_json(folder / SCORING)
        if stored["format"] > FORMAT:
            raise InputError(f"{folder} was written by a later equate. Upgrade to read it.")
        config = TestConfig.model_validate(stored["settings"])
        return cls(config, stored["forms"], folder)

    def write(self) -> None:
        parts: dict[str, Any] = {
            "format": FORMAT,
            "settings": self.config.model_dump(mode="json", include=self.config.model_fields_set),
            "forms": dict(self.forms),
        }
        store.save_json(self.folder / SCORING, parts)

    def check_file(self, form: str, kind: str) -> Path:
        """The made-up `responses`, or their `scores` or `subscores`."""
        return self.folder / "check" / f"{form}.{kind}.csv"

    def score(
        self,
        name: str,
        files: Sequence[Path],
        out: Path,
        threads: int = 1,
        subscores: Path | None = None,
    ) -> pd.DataFrame:
        """Writes the columns of scores.csv for the students of one form, and returns them.

        Those of subscores.csv go to `subscores`.
        """
        delivered, config = self.forms[name], self.config
        source = self._source(name, files)
        delivery = delivered.form.delivery
        reader = FormReader(config, source, delivered.described, delivered.rules, Path, delivery)
        responses = reader.read()
        _refuse_other_items(responses, delivered, declared_codes(config))
        _require_void_columns(responses, name, config)
        form, responses = _with_every_scored_item(responses, delivered, config)
        evidence = Evidence(
            config, {name: responses}, {name: delivered.described}, {}, {name: delivered.rules}
        )
        students, ids = read_students(form, evidence, listed=delivered.is_listed)
        if not len(students):
            raise InputError(
                f"{responses.label}: nobody in it gets a score. Each record is voided, repeated "
                "or presented with no item."
            )
        test = Test(config, {name: form}, {name: students}, {name: None}, threads)
        linked = LinkedForm(Estimates.exact(delivered.items), delivered.population)
        scores = score_students(test, form, linked, delivered.booklets, stated_standards(config))
        write_records(out, {name: scores.records}, {name: ids})
        if subscores and (rules := delivered.subscores):
            by_category = subscore_records(test, form, linked, rules.categories, rules.augmentation)
            write_subscores(subscores, {name: by_category}, {name: ids})
        return scores.records

    def _source(self, form: str, files: Sequence[Path]) -> ResponseSource:
        """The form's own layout, unless the file is headed as the made-up responses are."""
        names = [str(path) for path in files]
        source = self.config.forms[form].responses
        if not source or _heading(files[0]) == _heading(self.check_file(form, "responses")):
            return ResponseSource(file=names)
        sheet = source.sheet if files[0].suffix.lower() in WORKBOOKS else None
        return source.model_copy(update={"file": names, "sheet": sheet})


def _heading(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return stream.readline(1 << 20).strip()


def _refuse_other_items(
    responses: ResponseFile, delivered: DeliveredForm, codes: Mapping[str, Code]
) -> None:
    """Answers to an operational item that the form's tables lack would go unscored."""
    own = set(map(fold, delivered.form.entries))
    unknown = [
        cells.name for key, cells in responses.items.items() if key not in delivered.described
    ]
    if delivered.form.is_adaptive and unknown:
        raise InputError(
            f"{responses.label} has {listing(unknown)}, which the pool of form "
            f"{delivered.form.name} lacks. Check --form, or remove their rows if they do not count."
        )
    strays = [
        cells.name
        for key, cells in responses.items.items()
        if key in delivered.described.keys() - own
        and delivered.described[key].fields.get("role", "operational") in SCORED_ROLES
        and any(x and codes.get(x) != Code.NOT_PRESENTED for x in map(code_of, cells.labels))
    ]
    if strays:
        raise InputError(
            f"{responses.label} has answers to {listing(strays)}, which nobody in the signed run "
            f"was given on form {delivered.form.name}. Check --form."
        )


def _require_void_columns(responses: ResponseFile, form: str, config: TestConfig) -> None:
    """As in a run, the base form's file may predate a column."""
    for rule in config.sample.exclude:
        if not rule.scored and fold(rule.column) not in responses.others and form != config.base:
            raise InputError(
                f"{responses.label} has no column {rule.column}, which says who gets no score. "
                "Add it, blank for those who do."
            )


def _with_every_scored_item(
    responses: ResponseFile, delivered: DeliveredForm, config: TestConfig
) -> tuple[Form, ResponseFile]:
    """A few students' file may lack other versions' items, and those that count in no score."""
    form = delivered.form
    if form.is_adaptive:
        unused = {fold(id): Cells.of_nobody(id) for id in form.entries}
        return form, replace(responses, items=unused | responses.items)
    taken = {form.versions[n] for n in np.unique(read_versions(responses, form, config))}
    entries = {
        id: entry
        for id, entry in form.entries.items()
        if entry.role in SCORED_ROLES or fold(id) in responses.items
    }
    absent = {id: entry for id, entry in entries.items() if fold(id) not in responses.items}
    lacking = [id for id, entry in absent.items() if not entry.versions or entry.versions & taken]
    # In a long file each cell has a row of its own, and a blank may have none.
    plain = [cells for key, cells in responses.items.items() if key not in delivered.rules]
    is_long = plain and all(cells.origins is not responses.origins for cells in plain)
    if lacking and (not is_long or responses.unread or len(responses.files) > 1):
        raise InputError(
            f"{responses.label} lacks {listing(lacking)}, which form {form.name} has. "
            "Check --form, or add them."
        )
    blank = np.zeros(len(responses), np.uint8)
    blanks = {fold(id): Cells(id, [""], blank, responses.origins) for id in absent}
    return replace(form, entries=entries), replace(responses, items=responses.items | blanks)
