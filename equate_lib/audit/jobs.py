"""What each rule reads and writes. The Snakemake rules and the fingerprints both follow this."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from equate_lib.config.schema import Config

PRIVATE = "private"
WORK = f"{PRIVATE}/work"
MANIFEST = "manifest.json"
CONFIG_COPY = "config.used.yaml"
VERSIONS = "versions.txt"


@dataclass(frozen=True)
class Stage:
    after: tuple[str, ...]
    # Keys of a test. A job can see only these and those of the stages before it.
    settings: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    scope: str = "test"  # or "form" or "program"
    # Megabytes of memory for each megabyte of the test's files.
    memory: int = 3
    threaded: bool = False


TABLED = ("item_statistics", "item_fit", "dif", "anchor_drift", "link", "convert", "score")
STAGES = {
    "ingest": Stage(
        (),
        (
            *("base", "forms", "items", "model", "polytomous_model", "D", "id_column"),
            *("version_column", "raw_score_column", "ignore_columns", "blank", "codes", "options"),
            *("groups", "sample", "interventions"),
        ),
        memory=7,
        threaded=True,
    ),
    "item_statistics": Stage(
        ("ingest",),
        ("flags", "min_cell", "scoring"),
        ("forms", "form_statistics", "item_statistics", "options", "exclusions", "make_up"),
    ),
    "dif": Stage(("ingest",), ("dif", "min_cell"), ("dif",)),
    "calibrate": Stage(("ingest",), ("calibration",), scope="form", threaded=True),
    "item_fit": Stage(
        ("calibrate",), ("flags", "min_cell"), ("item_fit", "form_fit"), threaded=True
    ),
    "anchor_drift": Stage(
        ("calibrate",), ("anchors", "linking"), ("anchor_trail", "anchor_checks")
    ),
    "link": Stage(
        ("anchor_drift", "dif"),
        (),
        (
            *("calibration", "populations", "parameters", "remedies"),
            *("linking", "not_applicable", "anchors", "bank"),
        ),
        memory=4,
        threaded=True,
    ),
    "convert": Stage(("link",), ("scoring",), ("conversion",)),
    "score": Stage(
        ("link",),
        ("scoring", "scale", "cuts", "theta_cuts", "lowest_level", "history", "flags"),
        ("score_table", "cuts", "impact", "sensitivity", "curves"),
        (f"{PRIVATE}/{{test}}/scores.csv",),
        memory=4,
        threaded=True,
    ),
    "report": Stage(
        TABLED,
        ("title", "proficient", "conventions"),
        files=("{test}/report.html", "{test}/report.pdf"),
        memory=0,
    ),
    "summary": Stage(
        TABLED, files=("summary.html", "summary.pdf", "status.csv"), scope="program", memory=0
    ),
    "workbook": Stage(TABLED, files=("results.xlsx",), scope="program", memory=0),
    "manifest": Stage(
        ("report", "summary", "workbook"),
        files=(CONFIG_COPY, VERSIONS, MANIFEST),
        scope="program",
        memory=0,
    ),
}


def visible_settings(rule: str) -> set[str]:
    stage = STAGES[rule]
    return set(stage.settings).union(*map(visible_settings, stage.after))


@dataclass(frozen=True)
class Job:
    rule: str
    test: str = ""
    form: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.rule.replace("_", " "), self.test, self.form)))

    @property
    def stage(self) -> Stage:
        return STAGES[self.rule]

    def work(self, name: str) -> str:
        """A file in the job's own folder. Paths are relative to the run folder."""
        return str(PurePosixPath(WORK, self.rule, self.test, self.form, name))

    @property
    def outputs(self) -> list[str]:
        """Those that every such job writes. It may add others, which its receipt then lists."""
        tables = [f"{self.test}/{name}.csv" for name in self.stage.tables]
        return [
            *tables,
            *(file.format(test=self.test) for file in self.stage.files),
            self.work("result.pickle"),
        ]


@dataclass(frozen=True)
class Graph:
    config: Config
    # Each job with those it waits for, in an order in which they could run.
    after: dict[Job, list[Job]] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config) -> "Graph":
        graph = cls(config)
        for rule, stage in STAGES.items():
            for job in graph.jobs(rule):
                graph.after[job] = [
                    x for before in stage.after for x in graph.jobs(before, job.test)
                ]
        return graph

    def jobs(self, rule: str, test: str = "") -> list[Job]:
        scope, tests = STAGES[rule].scope, [test] if test else self.config.tests
        if scope == "form":
            forms = (
                (t, name, form) for t in tests for name, form in self.config.tests[t].forms.items()
            )
            return [
                Job(rule, t, name) for t, name, form in forms if form.responses or form.parameters
            ]
        return [Job(rule, t) for t in tests] if scope == "test" else [Job(rule)]
