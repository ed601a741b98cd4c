"""Calibrates one form on its own scale."""

from equate_lib.calibration.forms import calibrate_form
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    task.save("calibration", {task.job.form: calibrate_form(task.test(), task.job.form)})
