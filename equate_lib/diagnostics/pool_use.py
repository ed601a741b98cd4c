"""How an adaptive form used its pool, and how many students took each multistage path."""

import numpy as np
import pandas as pd

from equate_lib.arrays import Integers, Mask, ratio
from equate_lib.design import THEN, Form, Students, by_content
from equate_lib.results.suppression import hidden_cells

# The customary ceiling on the share of the students who meet one item.
OVEREXPOSED = 0.2


def pool_use(form: Form, sample: Students, fewest: int) -> pd.DataFrame:
    """A row for the whole pool, and one for each content area. An exposure of a few is withheld."""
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
        median, highest = (np.nan if 0 < x < fewest else x for x in (np.median(n), n.max()))
        rows.append(
            {
                "content": content,
                "items": len(ids),
                "items_in_use": np.count_nonzero(n >= max(fewest, 1)),
                "per_student": exposures.sum(),
                "median_exposure": median / len(sample),
                "highest_exposure": highest / len(sample),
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
    """Of the students who came to every stage."""
    paths = [version.split(THEN) for version in form.versions]
    last_stage = form.items_in(path[-1] for path in paths)
    taken = students.version[scored & (students.presented(last_stage) > 0)]
    counts = np.bincount(taken, minlength=len(paths))
    shown = np.where(_hidden_paths(paths, counts, fewest), np.nan, counts)
    names = [version.upper() for version in form.versions]
    return pd.DataFrame({"version": names, "n": shown, "percent": ratio(100 * shown, counts.sum())})


def _hidden_paths(paths: list[list[str]], counts: Integers, fewest: int) -> Mask:
    """An item's n gives its module's total, from which no small count may follow."""
    modules = sorted({module for path in paths for module in path})
    totals = np.array([[module in path for path in paths] for module in modules], float)
    hidden = hidden_cells(counts, fewest)
    while hidden.any() and not hidden.all():
        known = totals[:, hidden]  # (module, hidden path)
        # A count follows from the totals if projecting it onto their span leaves it whole.
        follows = np.diag(np.linalg.pinv(known) @ known) > 1 - 1e-9
        # A module's total less its shown paths must not leave a few students either.
        in_module = known @ counts[hidden]
        exposed = totals[(in_module > 0) & (in_module < fewest)].any(axis=0) & ~hidden
        is_small = (counts[hidden] > 0) & (counts[hidden] < fewest)
        if not (exposed.any() or (follows & is_small).any()):
            break
        candidates = np.flatnonzero(exposed if exposed.any() else ~hidden)
        hidden[candidates[counts[candidates].argmin()]] = True
    return hidden
