"""Converts new raw scores to the base form's."""

from equate_lib.runner.task import Task
from equate_lib.scoring.conversions import convert_scores


def main(task: Task) -> None:
    test, screening = task.test(), task.read("screening")["screening"]
    links = task.read("links")["links"]
    task.save_tables(convert_scores(test, screening, links))
