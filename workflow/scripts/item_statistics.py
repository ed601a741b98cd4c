"""Describes the sample, the items and the forms."""

from equate_lib.audit.task import Task
from equate_lib.diagnostics.description import describe_test


def main(task: Task) -> None:
    task.save_tables(describe_test(task.test()))
