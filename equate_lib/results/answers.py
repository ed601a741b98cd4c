"""The answers from which a shared statistic may be made."""

from dataclasses import replace

from equate_lib.design import Students, recode, score_table
from equate_lib.equating import Test


def shareable_sample(test: Test, name: str) -> Students:
    """The form's calibration sample, as if no item that fewer than `min_cell` saw had been given.

    Their points leave the raw score too, or its mean less the other items' would give them back.
    """
    sample, entries = test.students[name].sample(), test.forms[name].entries
    rare = [id for id, n in sample.exposures().items() if 0 < n < test.config.min_cell]
    if not rare:
        return sample
    raw = sample.raw.copy()
    for id in rare:
        if (entry := entries.get(id)) and entry.counts:
            persons, answers = sample.given(id)
            raw[persons] -= entry.weight * recode(answers, score_table(entry, unseen=0))
    return replace(sample.without(rare), raw=raw.round(6))
