"""Builds the score tables and scores the students."""

from equate_lib.audit.jobs import PRIVATE
from equate_lib.audit.plan import history_files
from equate_lib.audit.task import Task
from equate_lib.results.reading import read_history
from equate_lib.scoring.official import score_forms
from equate_lib.scoring.records import write_records


def main(task: Task) -> None:
    files = history_files(task.plan.config, task.job.test)
    history = [(table, read_history(table, task.plan.locate(name), name)) for table, name in files]
    tables, records = score_forms(
        task.test(), task.load("anchor_drift"), task.load("link"), history
    )
    task.save_tables(tables)
    write_records(
        task.open(f"{PRIVATE}/{task.job.test}/scores.csv"), records, task.load("ingest", "ids")
    )
