"""What a rule's script is handed: its settings, earlier results, and a safe way to write."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from equate_lib.audit.jobs import TABLED, Job, visible_settings
from equate_lib.audit.plan import Plan, file_hash
from equate_lib.audit.receipts import (
    RECEIPT,
    Receipt,
    put_in_place,
    receipt_of,
    refuse_foreign,
    scratch_file,
)
from equate_lib.config.schema import TestConfig
from equate_lib.design import Students
from equate_lib.equating import Test
from equate_lib.errors import InputError
from equate_lib.results.schema import as_csv, conformed
from equate_lib.tables import Tables


@dataclass
class Task:
    plan: Plan
    job: Job
    threads: int
    # Tests that a failure kept from finishing, with their problems. Only program-wide jobs see any.
    failures: Mapping[str, Sequence[str]] = field(default_factory=dict)
    _written: dict[str, Path] = field(default_factory=dict)

    @property
    def config(self) -> TestConfig:
        """Without the settings that the job's fingerprint ignores, so that it cannot use one."""
        config = self.plan.config.tests[self.job.test].model_copy()
        for key in TestConfig.model_fields.keys() - visible_settings(self.job.rule):
            del config.__dict__[key]
        return config

    def test(self) -> Test:
        forms = self.load("ingest")
        students = _Stored(self, [name for name, form in forms.items() if form.has_responses])
        return Test(
            self.config, forms, students, self.plan.config.form_years(self.job.test), self.threads
        )

    def load(self, rule: str, name: str = "result", *, form: str = "", test: str = "") -> Any:
        """Work files are read only by the code that wrote them: it is part of their fingerprint."""
        with (self.plan.root / Job(rule, test or self.job.test, form).work(f"{name}.pickle")).open(
            "rb"
        ) as stream:
            return pickle.load(stream)

    def load_each_form(self, rule: str) -> dict[str, Any]:
        jobs = {job.form: job for job in self.plan.graph.jobs(rule, self.job.test)}
        return {
            form: self.load(rule, form=form) for form in self.config.ordered_forms() if form in jobs
        }

    def tables(self, test: str = "") -> Tables:
        """All of a test's tables, with those that only the figures use."""
        return {
            name: frame
            for rule in TABLED
            for name, frame in self.load(rule, "tables", test=test).items()
        }

    def open(self, name: str) -> Path:
        """Where to write the file that will have this name once the job has succeeded."""
        return self._written.setdefault(name, scratch_file(self.plan.root))

    def save(self, value: Any, name: str = "result") -> None:
        with self.open(self.job.work(f"{name}.pickle")).open("wb") as stream:
            pickle.dump(value, stream, protocol=5)

    def save_tables(self, tables: Mapping[str, pd.DataFrame]) -> None:
        public = {name: conformed(name, tables.get(name)) for name in self.job.stage.tables}
        for name, frame in public.items():
            self.open(f"{self.job.test}/{name}.csv").write_bytes(
                as_csv(frame, 15 if name == "bank" else 10)
            )
        self.save({**tables, **public}, "tables")

    def commit(self) -> None:
        """The receipt goes first, so that a kill never leaves a file which nothing claims."""
        root = self.plan.root
        for name in self.plan.reads[self.job]:
            if file_hash(self.plan.locate(name)) != self.plan.hashes[name]:
                raise InputError(f"{name} changed while it was being read. Run again.")
        if self.job.work("result.pickle") not in self._written:
            self.save(None)
        if earlier := receipt_of(root, self.job):
            earlier.withdraw(root)
        refuse_foreign(root, self._written)
        hashes = {name: file_hash(path) for name, path in self._written.items()}
        Receipt(self.job.work(RECEIPT), self.plan.fingerprints[self.job], hashes).write(root)
        for name, path in self._written.items():
            put_in_place(path, root / name)


class _Stored(Mapping[str, Students]):
    """Each form's students, read when first wanted."""

    def __init__(self, task: Task, forms: Sequence[str]) -> None:
        self._task = task
        self._loaded: dict[str, Students | None] = dict.fromkeys(forms)

    def __getitem__(self, form: str) -> Students:
        if (students := self._loaded[form]) is None:
            students = self._loaded[form] = self._task.load("ingest", f"students {form}")
        return students

    def __contains__(self, form: object) -> bool:
        return form in self._loaded

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)
