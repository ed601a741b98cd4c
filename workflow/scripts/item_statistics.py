"""Describes the sample, the items and the forms."""

from equate_lib.diagnostics.description import describe_test
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    task.save_tables(describe_test(task.test(), task.read("calibrations")))
