"""Classical statistics of the forms and their items, and the key check."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.results import Record, Results

MOST_ITEMS_WITH_OPTIONS = 12


@dataclass(frozen=True)
class FormItems:
    """The items of one form with raw scores."""

    form: str
    rows: pd.DataFrame
    """From item_statistics.csv, less the field-test items whose key is not suspect. `n` is blank
    if all items share it."""
    n_field_test: int
    has_options: bool
    """Whether the responses name the options chosen."""
    suspects: list[Record]
    """The rows of the items with a suspect key."""
    suspects_options: pd.DataFrame
    """From options.csv, for the first few of those."""


@dataclass(frozen=True)
class ItemsSection:
    raw_scores: pd.DataFrame
    """From form_statistics.csv, the forms with raw scores."""
    forms: list[FormItems]


def items_section(results: Results) -> ItemsSection:
    raw_scores = results.tables["form_statistics"].dropna(subset="mean")
    return ItemsSection(raw_scores, [_form_items(results, form) for form in raw_scores["form"]])


def _form_items(results: Results, form: str) -> FormItems:
    items = results.rows("item_statistics", form=form)
    options = results.rows("options", form=form)
    suspect = items["suspect_key"].astype(bool)
    field_test = items["role"] == "field_test"
    shown = items[suspect | ~field_test]
    first_suspects = items["item"][suspect].head(MOST_ITEMS_WITH_OPTIONS)
    return FormItems(
        form=form,
        rows=shown if shown["n"].nunique() > 1 else shown.assign(n=None),
        n_field_test=int(field_test.sum()),
        has_options=not options.empty,
        suspects=items[suspect].to_dict("records"),
        suspects_options=options[options["item"].isin(first_suspects)],
    )
