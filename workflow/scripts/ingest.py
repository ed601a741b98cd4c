"""Reads and checks all of a test's files."""

from equate_lib.ingest.ingestion import ingest
from equate_lib.runner.store import save_ids
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    ingested = ingest(task.config, task.plan.locate)
    task.save("forms", ingested.forms)
    task.save("students", ingested.students)
    save_ids(task.open("ids"), ingested.ids)
