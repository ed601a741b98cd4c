"""Renders one test's report."""

from equate_lib.report.context import report_context
from equate_lib.runner.documents import publish, results_of
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    publish(task, "report.html.j2", report_context(results_of(task, task.job.test)))
