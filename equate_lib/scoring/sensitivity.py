"""Would another defensible choice move a cut, and for how many students?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from equate_lib.arrays import ratio
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.errors import EstimationError
from equate_lib.linking.linked_forms import LinkedForm, Links, Screening
from equate_lib.results.suppression import hidden_cells
from equate_lib.scoring.booklets import Roster, booklets
from equate_lib.scoring.impact import level_counts, level_numbers
from equate_lib.scoring.standards import Standards
from equate_lib.tables import stacked


def sensitivity(
    test: Test,
    screening: Screening,
    links: Links,
    form: Form,
    roster: Roster | None,
    standards: Standards,
) -> pd.DataFrame:
    """A row for each choice, version and level. The official choice comes first."""
    fewest, frames = test.config.min_cell, []
    official, shown, secret = None, list[np.ndarray](), np.zeros(len(standards.levels), bool)
    for choice, linked in _choices(test, screening, links, form):
        try:
            tables = booklets(form, linked, standards)
        except EstimationError:
            continue
        students: dict[str, object] = {}
        if roster is not None:
            levels = level_numbers(roster.theta(tables, standards), standards)
            counts = level_counts(levels, standards)
            if official is None:
                official, secret = levels, hidden_cells(counts, fewest, ordered=True)
            changed = int((levels != official).sum())
            # Two sets of percents that differ by a few students would count those students.
            gaps = np.abs(np.array([counts, *shown]).cumsum(axis=1) - counts.cumsum())
            telling = 0 < changed < fewest or bool(((gaps > 0) & (gaps < fewest)).any())
            hidden = secret | hidden_cells(counts, fewest, ordered=True) | telling
            shown += [counts] * (not telling)
            students = {
                "percent": np.where(hidden, np.nan, ratio(100 * counts, counts.sum())),
                "students_changed": np.nan if 0 < changed < fewest else changed,
                "few_changed": 0 < changed < fewest,
            }
        frames += [
            pd.DataFrame(
                {
                    "form": form.name,
                    "choice": choice,
                    "version": version.upper(),
                    "level": standards.levels,
                    "raw_cut": [np.nan, *table.raw_cuts(standards)],
                    **students,
                    "official": choice == links.official,
                }
            )
            for table in tables
            for version in table.versions
        ]
    return stacked(frames)


def _choices(
    test: Test, screening: Screening, links: Links, form: Form
) -> Iterator[tuple[str, LinkedForm]]:
    for method in sorted(links.solutions, key=lambda method: method != links.official):
        if linked := links.solutions[method].forms.get(form.name):
            yield method, linked
    if links.all_anchors and (linked := links.all_anchors.forms.get(form.name)):
        yield "all_anchors", linked
    bank = screening.calibrations[test.config.base].estimates
    if all(id in bank.items for ids in form.booklets().values() for id in ids):
        yield "pre_equated", LinkedForm(bank, links.forms[form.name].population)
