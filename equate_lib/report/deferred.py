"""A form's part of a section, worked out only if a template reads it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar, cast

from equate_lib.report.results import Results

Part = TypeVar("Part")


class _Deferred:
    def __init__(self, build: Callable[[Results, str], Any], results: Results, form: str) -> None:
        self._build, self._results, self.form = build, results, form

    @cached_property
    def _part(self) -> Any:
        return self._build(self._results, self.form)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._part, name)


def for_each_form(
    build: Callable[[Results, str], Part], results: Results, forms: Iterable[str]
) -> list[Part]:
    """The built-in sections describe a few forms, and an agency's own may describe them all."""
    return [cast(Part, _Deferred(build, results, form)) for form in forms]
