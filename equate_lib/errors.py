"""Faults that the user can mend. The command prints them without a traceback."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class EquateError(Exception):
    """One or more problems, each naming the place, the value found and the remedy."""

    @property
    def problems(self) -> tuple[str, ...]:
        return self.args

    def __str__(self) -> str:
        return "\n".join(self.problems)


class InputError(EquateError, ValueError):
    """The config, a file or an argument is at fault."""


class EstimationError(EquateError):
    """The inputs were read, but no defensible estimate could be made from them."""


class Problems:
    """Gathers faults so that the user hears of all of them at once."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, problem: str) -> None:
        self.found.append(problem)

    @contextmanager
    def gather(self) -> Iterator[None]:
        """Record an InputError raised in the block and carry on after it."""
        try:
            yield
        except InputError as error:
            self.found.extend(error.problems)

    def raise_any(self) -> None:
        if self.found:
            raise InputError(*dict.fromkeys(self.found))


def listing(values: Iterable[object], most: int = 8) -> str:
    """Values separated by commas, cut short so that a message stays readable."""
    texts = [str(value) for value in values]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def report_problems(problems: Sequence[str], heading: str = "", most: int = 100) -> None:
    """Print them for the user, as a list if there are several."""
    lines = list(problems[:most])
    if len(problems) > most:
        lines.append(f"There are {len(problems) - most:,} more.")
    if heading or len(lines) > 1:
        lines = [heading or f"{len(problems):,} problems:", *(f"  - {line}" for line in lines)]
    print(*lines, sep="\n", file=sys.stderr)
