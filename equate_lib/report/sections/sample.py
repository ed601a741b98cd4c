"""The forms, and who is in the calibration sample."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.results import Results


@dataclass(frozen=True)
class SampleSection:
    forms: pd.DataFrame
    """forms.csv, with `versions` blank where there is one."""
    exclusions: pd.DataFrame
    """From exclusions.csv, the records read and each rule that excluded anyone, if any did."""
    make_up_withheld: bool
    """Whether a cell of make_up.csv is withheld."""


def sample_section(results: Results) -> SampleSection:
    forms = results.tables["forms"]
    return SampleSection(
        forms=forms.assign(versions=forms["versions"].where(forms["versions"] > 1)),
        exclusions=_exclusions(results.tables["exclusions"]),
        make_up_withheld=bool(results.tables["make_up"]["percent_of_sample"].isna().any()),
    )


def _exclusions(table: pd.DataFrame) -> pd.DataFrame:
    if not table["excluded"].any():
        return table.head(0)
    # Each form's first row counts the records read, and is no rule.
    records_read = ~table["form"].duplicated()
    shown = table.assign(
        excluded=table["excluded"].mask(records_read),
        still_scored=table["still_scored"].astype(object).mask(records_read),
    )
    return shown[records_read | (table["excluded"] > 0)]
