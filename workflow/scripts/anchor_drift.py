"""Screens the anchors for drift."""

from equate_lib.runner.task import Task
from equate_lib.screening.anchor_screening import screen_anchors


def main(task: Task) -> None:
    screening = screen_anchors(task.test(), task.read("calibrations"))
    task.save("screening", {"screening": screening})
    task.save_tables(screening.tables)
