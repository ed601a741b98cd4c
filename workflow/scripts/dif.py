"""Screens every item for differential functioning."""

from equate_lib.diagnostics.head_counts import scored_students
from equate_lib.diagnostics.tailored import sample_abilities
from equate_lib.runner.task import Task
from equate_lib.screening.dif_by_form import screen_dif


def main(task: Task) -> None:
    test = task.test()
    abilities = sample_abilities(test, task.read("calibrations"))
    task.save_tables(screen_dif(test, scored_students(test), abilities))
