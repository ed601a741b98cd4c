"""The items of a form that staff intervened on, that needed a remedy, or that misfit."""

from dataclasses import dataclass

from equate_lib.config.settings import Intervention
from equate_lib.report.results import Record, Results


@dataclass(frozen=True)
class WatchedItem:
    """One reason to watch an item: an intervention, a remedy or misfit, and never two."""

    item: str
    intervention: Intervention | None = None
    """The entry under `interventions` in the config."""
    remedy: Record | None = None
    """Its row of remedies.csv."""
    fit: Record | None = None
    """Its row of item_fit.csv, with `flags` as a list."""


def watch_list(results: Results, form: str) -> list[WatchedItem]:
    ids = {item.casefold(): item for item in results.rows("item_statistics", form=form)["item"]}
    watched = []
    for intervention in results.config.interventions:
        folded = intervention.item.casefold()
        if intervention.form in (None, form) and (folded in ids or not ids):
            watched.append(WatchedItem(ids.get(folded, intervention.item), intervention))
    for remedy in results.rows("remedies", form=form).to_dict("records"):
        watched.append(WatchedItem(remedy["item"], remedy=remedy))
    for fit in results.rows("item_fit", form=form).to_dict("records"):
        if fit["flags"]:
            watched.append(WatchedItem(fit["item"], fit=fit | {"flags": fit["flags"].split("; ")}))
    return watched


def count_items(watched: list[WatchedItem]) -> int:
    return len({entry.item for entry in watched})
