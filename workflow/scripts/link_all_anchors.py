"""Links by the official method with no anchor dropped."""

from equate_lib.linking.methods import link_with_all_anchors
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    test, screening = task.test(), task.read("screening")["screening"]
    task.save("solution", {"all_anchors": link_with_all_anchors(test, screening)})
