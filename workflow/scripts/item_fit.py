"""Assesses the fit of each form's own calibration."""

from equate_lib.diagnostics.item_fit import assess_fit
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    task.save_tables(assess_fit(task.test(), task.read("calibrations")))
