"""Gives all of a test's forms one kind of ability distribution."""

from equate_lib.calibration.common_shape import match_shapes
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    task.save("calibrations", match_shapes(task.test(), task.read("calibrations")))
