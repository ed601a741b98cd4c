"""Gathers every test's tables into one workbook."""

from equate_lib.report.workbook import workbook
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    tables = {test: task.tables(test) for test in task.plan.finished_tests}
    task.open("workbook").write_bytes(workbook(tables))
