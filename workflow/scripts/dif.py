"""Screens every item for differential functioning."""

from equate_lib.runner.task import Task
from equate_lib.screening.dif_by_form import screen_dif


def main(task: Task) -> None:
    task.save_tables(screen_dif(task.test()))
