"""One test as every step of the equating takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from equate_lib.config.schema import TestConfig
from equate_lib.design import Form, FormItem, Students
from equate_lib.readers.table import fold
from equate_lib.responses import AnyResponses


@dataclass(frozen=True)
class Test:
    """One test's settings and ingested data."""

    __test__ = False

    config: TestConfig
    forms: Mapping[str, Form]  # the base first, and each form after the one it links to
    students: Mapping[str, Students]
    years: Mapping[str, int | None]
    threads: int = 1

    @property
    def linked_forms(self) -> list[str]:
        return [
            name
            for name, form in self.forms.items()
            if name != self.config.base and not (form.pre_equated or form.keeps_bank)
        ]

    @property
    def pools(self) -> list[str]:
        """The adaptive forms whose responses can be set against a bank."""
        return [
            name
            for name, form in self.forms.items()
            if form.is_adaptive and not form.pre_equated and name in self.students
            if self.forms[self.config.base].given is not None
        ]

    def sample(self, form: str, entries: Sequence[FormItem]) -> AnyResponses:
        """The calibration sample's responses to these entries."""
        skip = self.config.sample.not_reached == "missing"
        return self.students[form].sample().categories(entries, skip_unreached=skip)

    def category_weights(self) -> dict[str, list[float]]:
        """Under the ids as the forms spell them."""
        ids = {fold(id): id for form in self.forms.values() for id in form.entries}
        return {ids.get(fold(id), id): x for id, x in self.config.linking.category_weights.items()}
