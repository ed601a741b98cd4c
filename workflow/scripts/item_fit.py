"""Assesses the fit of each form's own calibration."""

from equate_lib.audit.task import Task
from equate_lib.diagnostics.item_fit import assess_fit


def main(task: Task) -> None:
    task.save_tables(assess_fit(task.test(), task.load_each_form("calibrate")))
