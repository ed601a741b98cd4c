"""Links by one method."""

from equate_lib.linking.methods import link_by
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    test, screening = task.test(), task.read("screening")["screening"]
    task.save("solution", {task.job.method: link_by(task.job.method, test, screening)})
