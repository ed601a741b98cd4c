"""How an adaptive form used its pool, and how many students took each multistage path."""

import numpy as np
import pandas as pd

from equate_lib.arrays import Mask, ratio
from equate_lib.design import Form, Students, by_content
from equate_lib.results.suppression import hidden_cells

# The customary ceiling on the share of the students who meet one item.
OVEREXPOSED = 0.2


def pool_use(form: Form, sample: Students, fewest: int) -> pd.DataFrame:
    """A row for the whole pool, and one for each content area. Rarely given items count as 0."""
    entries = [entry for entry in form.entries.values() if entry.counts]
    counts = pd.Series(sample.exposures())[[entry.item.id for entry in entries]]
    if len(sample) < max(fewest, 2):
        return pd.DataFrame()
    rows = []
    for content, ids in {
        "all": list(counts.index),
        **dict(sorted(by_content(entries).items())),
    }.items():
        n = counts[ids].to_numpy(float)
        exposures = n / len(sample)
        rows.append(
            {
                "content": content,
                "items": len(ids),
                "items_in_use": np.count_nonzero(n),
                "per_student": exposures.sum(),
                "median_exposure": np.median(exposures),
                "highest_exposure": exposures.max(),
                "overexposed": int((exposures > OVEREXPOSED).sum()),
                "overlap": float(ratio(n @ (n - 1), n.sum() * (len(sample) - 1))),
            }
        )
    return pd.DataFrame(rows)


def lengths_of_tests(form: Form, students: Students, scored: Mask, fewest: int) -> dict[str, float]:
    """The median number of scored items, and how many scored students were given fewer."""
    lengths = students.lengths(form)[scored]
    if len(lengths) < max(2 * fewest, 1):
        return {}
    usual = float(np.quantile(lengths, 0.5, method="higher"))
    shorter = int((lengths < usual).sum())
    return {"usual_length": usual, "n_shorter": np.nan if 0 < shorter < fewest else shorter}


def path_shares(form: Form, students: Students, scored: Mask, fewest: int) -> pd.DataFrame:
    counts = np.bincount(students.version[scored], minlength=len(form.versions))
    shown = np.where(hidden_cells(counts, fewest), np.nan, counts)
    paths = [version.upper() for version in form.versions]
    return pd.DataFrame({"version": paths, "n": shown, "percent": ratio(100 * shown, counts.sum())})
