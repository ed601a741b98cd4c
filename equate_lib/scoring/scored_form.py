"""One form with its score tables and its students' scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from equate_lib.arrays import Integers
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.scoring.booklets import Booklet, booklets
from equate_lib.scoring.impact import level_numbers
from equate_lib.scoring.records import Scores, score_students
from equate_lib.scoring.standards import Standards


def booklets_or_pool(form: Form, booklets: Sequence[Booklet]) -> Sequence[Booklet | None]:
    """What has a row of cuts. None stands for an adaptive form's pool."""
    return [None] if form.is_adaptive else booklets


@dataclass(frozen=True)
class ScoredForm:
    form: Form
    linked: LinkedForm
    booklets: list[Booklet]
    scores: Scores | None  # None without students

    @classmethod
    def of(cls, test: Test, name: str, linked: LinkedForm, standards: Standards) -> "ScoredForm":
        form = test.forms[name]
        tables, scores = booklets(form, linked, standards), None
        if name in test.students:
            scores = score_students(test, form, linked, tables, standards)
        return cls(form, linked, tables, scores)

    @property
    def gives_scores(self) -> bool:
        return bool(self.booklets) or self.form.is_adaptive

    @property
    def booklets_or_pool(self) -> Sequence[Booklet | None]:
        return booklets_or_pool(self.form, self.booklets)

    def levels(self, standards: Standards) -> Integers | None:
        """Each student's `level_numbers`; None without students, cuts or scores."""
        if self.scores and self.gives_scores and standards.cuts:
            return level_numbers(self.scores.theta, standards)
        return None
