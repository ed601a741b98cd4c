"""A run's jobs, each with a fingerprint of everything that its result depends on."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from equate_lib import bundled
from equate_lib.audit.jobs import Graph, Job
from equate_lib.config.loading import load_config
from equate_lib.config.schema import Config

HISTORY_TABLES = ("impact", "cuts")
NUMERICAL = ("numpy", "scipy", "pandas", "pyarrow", "python-calamine", "charset-normalizer")
RENDERING = ("weasyprint", "jinja2", "fonttools", "pydyf", "xlsxwriter")
IMPORT = re.compile(r"^\s*from (equate_lib[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def file_hash(path: Path) -> str | None:
    """SHA-256; None if the file cannot be read, which the stage that needs it will explain."""
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() if path.is_file() else None
    except (OSError, ValueError):
        return None


@dataclass(frozen=True)
class Inputs:
    """Finds the files that a config names."""

    folder: Path
    # Other places for some of them, as when an audit brings the inputs from an archive.
    moved: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def beside(cls, config: Path) -> "Inputs":
        return cls(config.absolute().parent.resolve())

    def __call__(self, name: str) -> Path:
        return Path(self.moved.get(name) or self.folder / name.replace("\\", "/"))


def history_files(config: Config, test: str) -> list[tuple[str, str]]:
    """Each table of the earlier runs, with its file as the config would write it."""
    return [
        (table, f"{folder.rstrip('/')}/{test}/{table}.csv")
        for folder in config.tests[test].history
        for table in HISTORY_TABLES
    ]


def look_files(config: Config, locate: Inputs) -> list[str]:
    """The logo and the agency's own templates."""
    look = config.report
    own = sorted(locate(look.templates).glob("[!.]*")) if look.templates else []
    return [
        *filter(None, [look.logo]),
        *(f"{look.templates}/{path.name}" for path in own if path.is_file()),
    ]


@dataclass(frozen=True)
class Plan:
    root: Path
    config: Config
    config_file: bytes
    locate: Inputs
    graph: Graph
    reads: Mapping[Job, list[str]]
    hashes: Mapping[str, str | None]
    fingerprints: Mapping[Job, str]

    @classmethod
    def of(
        cls,
        config_path: Path,
        root: Path,
        locate: Inputs | None = None,
        earlier_defaults: dict[str, Any] | None = None,
    ) -> "Plan":
        config, root = load_config(config_path, earlier_defaults), root.resolve()
        locate = locate or Inputs.beside(config_path)
        graph, look = Graph.of(config), look_files(config, locate)
        reads = {job: _files_read(config, job, look) for job in graph.after}
        hashes = {
            name: file_hash(locate(name))
            for name in dict.fromkeys(x for names in reads.values() for x in names)
        }
        fingerprints: dict[Job, str] = {}
        plan = cls(
            root, config, config_path.read_bytes(), locate, graph, reads, hashes, fingerprints
        )
        for job, before in graph.after.items():
            parts = [
                str(job),
                plan._settings(job),
                [hashes[name] for name in reads[job]],
                _code(job.rule),
                [fingerprints[x] for x in before],
            ]
            fingerprints[job] = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
        return plan

    def run_id(self, job: Job) -> str:
        """Derived from content alone. A test's report has one that other tests do not change."""
        return self.fingerprints[job][:12]

    @property
    def inputs_folder(self) -> str:
        """As seen from the run folder, so that the two can move together."""
        same_drive = self.locate.folder.anchor == self.root.anchor
        return Path(
            os.path.relpath(self.locate.folder, self.root) if same_drive else self.locate.folder
        ).as_posix()

    def megabytes(self, job: Job) -> float:
        """Of the data files behind a job, as they would be in plain text."""
        if not job.test:
            return 0
        test = self.config.tests[job.test]
        own = test.forms[job.form].responses if job.form else None
        paths = [
            self.locate(name)
            for name in (own.file if own else test.data_files())
            if self.hashes[name]
        ]
        packed = (".gz", ".parquet", ".xlsx")
        return (
            sum(path.stat().st_size * (8 if path.suffix.lower() in packed else 1) for path in paths)
            / 1e6
        )

    def _settings(self, job: Job) -> Any:
        config = self.config
        if job.rule == "manifest":
            return [self.config_file.hex(), self.inputs_folder, str(self.locate.folder)]
        if job.rule in ("report", "summary", "workbook"):
            return config.model_dump(
                mode="json",
                exclude={"tests": config.tests.keys() - {job.test} if job.test else set()},
            )
        test = config.tests[job.test]
        settings = test.model_dump(mode="json", include=set(job.stage.settings))
        if job.rule == "ingest":
            # Why staff intervened, and that they accepted an item, matters only to the report.
            acting = [x for x in test.interventions if x.action != "accept"]
            settings["interventions"] = [x.model_dump(exclude={"reason", "by"}) for x in acting]
            settings["D is stated"] = "D" in test.model_fields_set
        if job.rule in ("item_statistics", "link", "score"):
            settings["years"] = config.form_years(job.test)
        return settings


def _files_read(config: Config, job: Job, look: list[str]) -> list[str]:
    if job.rule == "ingest":
        return config.tests[job.test].data_files()
    if job.rule == "score":
        return [name for _, name in history_files(config, job.test)]
    return look if job.rule in ("report", "summary") else []


@cache
def _code(rule: str) -> list[str]:
    """Hashes of the rule's script and of all that it imports from here, and library versions."""
    found: set[Path] = set()
    waiting = [bundled.SCRIPTS / f"{rule}.py"]
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += _source(path)[1]
    if rule in ("report", "summary"):
        found.update(path for path in bundled.TEMPLATES.iterdir() if path.is_file())
    found.add(bundled.PACKAGE / "results" / "outputs.toml")
    libraries = NUMERICAL + RENDERING * (rule in ("report", "summary", "workbook"))
    return [*sorted(_source(path)[0] for path in found), *map(_version, libraries)]


@cache
def _source(path: Path) -> tuple[str, list[Path]]:
    text = path.read_text("utf-8")
    modules = [
        bundled.PACKAGE.parent.joinpath(*name.split("."))
        for module, names in IMPORT.findall(text)
        for name in (module, *(f"{module}.{x}" for x in re.findall(r"\w+", names)))
        if name != "equate_lib"
    ]
    files = [
        file
        for module in modules
        for file in (module.with_suffix(".py"), module / "__init__.py")
        if file.is_file()
    ]
    return hashlib.sha256(text.encode()).hexdigest(), files


_version = cache(metadata.version)
