"""Classical statistics of the forms and their items, and the key check."""

from dataclasses import dataclass

import pandas as pd

from equate_lib.report.results import Record, Results

MOST_ITEMS_WITH_OPTIONS = 12
MOST_IN_ALL = 4


@dataclass(frozen=True)
class FormItems:
    """The items of one form that has enough students."""

    form: str
    rows: pd.DataFrame
    """From item_statistics.csv, less the field-test items whose key is not suspect. `n` is blank
    if all items share it."""
    n_field_test: int
    withheld: list[str]
    """The items that too few students saw for any statistic or check."""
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
    withheld: list[str]
    """The forms whose calibration sample is too small to be described."""
    flagged: pd.DataFrame
    """From item_statistics.csv, the latest form first: the items with a suspect key, and those
    with a flag that are not field-test items."""
    suspects_options: pd.DataFrame
    """From options.csv, for the first few with a suspect key."""


def items_section(results: Results) -> ItemsSection:
    statistics = results.tables["form_statistics"]
    raw_scores = statistics.dropna(subset="mean")
    is_tailored = statistics["form"].map(results.delivery).ne("fixed") & statistics["n"].notna()
    described = statistics["form"][is_tailored | statistics["mean"].notna()]
    items = results.tables["item_statistics"]
    place = {form: -number for number, form in enumerate(results.forms)}
    items = items.sort_values("form", key=lambda forms: forms.map(place), kind="stable")
    suspect = items["suspect_key"].eq(True)
    has_flag = items["flags"].fillna("").ne("") & items["role"].ne("field_test")
    first_suspects = items[suspect].head(MOST_IN_ALL)[["form", "item"]]
    return ItemsSection(
        raw_scores,
        [_form_items(results, form) for form in described],
        list(statistics["form"][statistics["n"].isna()]),
        items[suspect | has_flag],
        first_suspects.astype(str).merge(
            results.tables["options"].astype({"form": str, "item": str})
        ),
    )


def _form_items(results: Results, form: str) -> FormItems:
    items = results.rows("item_statistics", form=form)
    options = results.rows("options", form=form)
    suspect = items["suspect_key"].eq(True)
    field_test = items["role"] == "field_test"
    shown = items[suspect | ~field_test]
    first_suspects = items["item"][suspect].head(MOST_ITEMS_WITH_OPTIONS)
    return FormItems(
        form=form,
        rows=shown if shown["n"].nunique(dropna=False) > 1 else shown.assign(n=None),
        n_field_test=int(field_test.sum()),
        withheld=list(items["item"][items["withheld"].eq(True)]),
        has_options=not options.empty,
        suspects=items[suspect].to_dict("records"),
        suspects_options=options[options["item"].isin(first_suspects)],
    )
