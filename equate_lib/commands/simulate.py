"""`equate simulate`: responses, their truth and a config for a planned design."""

from pathlib import Path
from typing import Any

from equate_lib.commands.scaffold import write_project
from equate_lib.errors import InputError
from equate_lib.simulation.forms import Design
from equate_lib.simulation.program import STATE, PlannedTest, program_files


def main(out: Path, example: str | None, tests: int, seed: int, **options: Any) -> int:
    if seed < 0:
        raise InputError(f"--seed is {seed}. Give a whole number from 0.")
    design = Design(**options).checked()
    planned = {f"test{n}": PlannedTest(f"Test {n}", design) for n in range(1, tests + 1)}
    write_project(out, program_files(STATE if example else planned, seed))
    return 0
