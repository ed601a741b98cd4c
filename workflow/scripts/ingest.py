"""Reads and checks all of a test's files."""

from equate_lib.audit.task import Task
from equate_lib.ingest.ingestion import ingest


def main(task: Task) -> None:
    ingested = ingest(task.config, task.plan.locate)
    task.save(ingested.forms)
    task.save(ingested.ids, "ids")
    for form, students in ingested.students.items():
        task.save(students, f"students {form}")
