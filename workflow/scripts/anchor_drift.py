"""Screens the anchors for drift."""

from equate_lib.audit.task import Task
from equate_lib.screening.anchor_screening import screen_anchors


def main(task: Task) -> None:
    screening = screen_anchors(task.test(), task.load_each_form("calibrate"))
    task.save(screening)
    task.save_tables(screening.tables)
