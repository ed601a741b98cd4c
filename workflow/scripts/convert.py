"""Converts new raw scores to the base form's."""

from equate_lib.audit.task import Task
from equate_lib.scoring.conversions import convert_scores


def main(task: Task) -> None:
    task.save_tables(convert_scores(task.test(), task.load("anchor_drift"), task.load("link")))
