"""Tables the anchors under the final link."""

from equate_lib.runner.task import Task
from equate_lib.screening.anchor_tables import anchor_tables


def main(task: Task) -> None:
    test, screening = task.test(), task.read("screening")["screening"]
    links = task.read("links")["links"]
    task.save_tables(anchor_tables(test, screening, links, task.read("dif")["dif"]))
