"""Calibrates one form on its own scale."""

from equate_lib.audit.task import Task
from equate_lib.calibration.forms import calibrate_form


def main(task: Task) -> None:
    task.save(calibrate_form(task.test(), task.job.form))
