"""Without a test map, signs that a column is not an item."""

import re
from collections.abc import Iterator

import numpy as np

from equate_lib.design import Form, Students
from equate_lib.ingest.responses.response_file import ResponseFile

NOT_AN_ITEM = re.compile(
    r"(student|school|district|class|teacher|state|test)?[ _.]?(id|name|code|number)|sex|gender|"
    r"race|ethnicity|hispanic|ell?|lep|iep|sped|swd|frl|frpl|ses|econ\w*|age|grade|year|group|"
    r"female|male|school|district|form|booklet|mode|void\w*|weight|theta|level|status|"
    r"(raw|total|sum|scaled?)?[ _.]?(score|total|raw)?"
)
REMEDY = "List it under groups or ignore_columns, or give a test map."
ROWS_EXAMINED = 3000


def subtotals(form: Form, students: Students, responses: ResponseFile) -> Iterator[str]:
    """Columns that add up others. One of few points would pass for a constructed response."""
    form_items = list(form.entries.values())
    longer = [
        number for number, form_item in enumerate(form_items) if form_item.item.categories > 2
    ]
    columns = [students.answers_to(id)[:ROWS_EXAMINED] for id in students.items]
    scores = np.array(columns).clip(0).T.astype(float)
    # With few students, any column can be made up from the others.
    if not longer or len(scores) < 2 * len(form_items) + 10:
        return
    if np.linalg.matrix_rank(scores.T @ scores, hermitian=True) == len(form_items):
        return
    from scipy.optimize import nnls

    for number in longer:
        weights, misfit = nnls(np.delete(scores, number, axis=1), scores[:, number])
        if misfit < 1e-6 and (parts := np.count_nonzero(weights > 1e-6)) > 1:
            yield (
                f"{responses.label}, column {form_items[number].item.id}: it is the sum of "
                f"{parts} other columns, so it is not an item. {REMEDY}"
            )
