"""Would another defensible choice move a cut, and for how many students?"""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from equate_lib.arrays import Integers
from equate_lib.calibration.pool import banked_pool
from equate_lib.design import Form
from equate_lib.equating import Test
from equate_lib.errors import EstimationError
from equate_lib.linking.linked_forms import LinkedForm, Links, Screening
from equate_lib.models.estimates import Estimates
from equate_lib.results.ledger import Ledger
from equate_lib.results.suppression import hidden_cells
from equate_lib.scoring.booklets import booklets
from equate_lib.scoring.impact import level_numbers
from equate_lib.scoring.leave_one_out import furthest_without
from equate_lib.scoring.records import official_theta
from equate_lib.scoring.scored_form import ScoredForm, booklets_or_pool
from equate_lib.scoring.standards import Standards
from equate_lib.tables import stacked

# Starts the name of a choice that leaves one anchor out.
WITHOUT = "without "
AS_OBSERVED = "drift_adjusted"


def sensitivity(
    test: Test,
    screening: Screening,
    links: Links,
    official: ScoredForm,
    ledger: Ledger | None,
    standards: Standards,
) -> pd.DataFrame:
    """A row for each choice, version and level. The official choice comes first."""
    form, choices = official.form, dict(_choices(test, screening, links, official.form))
    if not form.is_adaptive:
        without = furthest_without(official.linked, screening.used[form.name], standards.theta_cuts)
        choices |= {WITHOUT + anchor: linked for anchor, linked in without}
    first = next(iter(choices))
    raw_cuts = [booklet.raw_cuts(standards) for booklet in official.booklets]
    scored = {first: official.booklets}
    for choice, linked in list(choices.items())[1:]:
        with suppress(EstimationError):
            tables = booklets(form, linked, standards)
            same = np.array_equal([x.raw_cuts(standards) for x in tables], raw_cuts, equal_nan=True)
            if not (same and choice.startswith(WITHOUT)):
                scored[choice] = tables
    impact = {}
    if official.scores and ledger and not ledger.is_too_small:
        roster, is_scored = official.scores.roster, np.isfinite(official.scores.theta)
        levels = {}
        for choice, tables in scored.items():
            if choice == first:
                theta = official.scores.theta
            elif standards.by_pattern or form.is_adaptive:
                theta = official_theta(test, form, choices[choice], roster, tables, standards)[0]
            else:
                theta = roster.theta(tables, standards)
            levels[choice] = level_numbers(theta[is_scored], standards).astype(np.int16)
        impact = choices_impact(levels, ledger)
    return stacked(
        pd.DataFrame(
            {
                "form": form.name,
                "choice": choice,
                "version": version.upper(),
                "level": standards.levels,
                "raw_cut": [np.nan, *booklet.raw_cuts(standards)] if booklet else np.nan,
                **impact.get(choice, {}),
                "official": choice == first,
            }
        )
        for choice in scored
        for booklet in booklets_or_pool(form, scored[choice])
        for version in (booklet.versions if booklet else [""])
    )


def choices_impact(levels: Mapping[str, Integers], ledger: Ledger) -> dict[str, dict[str, object]]:
    """For each choice, the percent at each level and how many differ from the official one."""
    numbers, fewest = np.arange(len(ledger.hidden)), ledger.fewest
    changed = {choice: x != ledger.levels for choice, x in levels.items()}
    columns: dict[str, dict[str, object]] = {}
    # The reports quote the most students that a choice would move, so those have first claim.
    for choice in sorted(levels, key=lambda choice: -changed[choice].sum()):
        count = int(changed[choice].sum())
        columns[choice] = {
            "students_changed": count if not count or ledger.admits(changed[choice]) else np.nan,
            "few_changed": 0 < count < fewest,
        }
    for choice, own in levels.items():
        counts = np.bincount(own, minlength=len(numbers))[numbers]
        shown = ~ledger.hidden & ~hidden_cells(counts, fewest, ordered=True)
        if changed[choice].any():
            shown &= ledger.admits(*(own == level for level in numbers[shown]))
        columns[choice]["percent"] = np.where(shown, 100 * counts / len(own), np.nan)
    return columns


def _pool_choices(
    test: Test, screening: Screening, links: Links, form: Form
) -> Iterator[tuple[str, LinkedForm]]:
    """The bank as it stands, if that is not official, and with its flagged items as observed."""
    bank, group = banked_pool(test, form.name).estimates, links.forms[form.name].population
    if form.name in test.linked_forms and links.official != "pre_equated":
        yield "pre_equated", LinkedForm(bank, group)
    if (pool := screening.pools.get(form.name)) and pool.drift.any():
        drift = np.zeros(len(bank.items))
        drift[bank.items.layout.rows(pool.ids)] = pool.drift
        yield AS_OBSERVED, LinkedForm(Estimates.exact(bank.items.shifted(drift)), group)


def _choices(
    test: Test, screening: Screening, links: Links, form: Form
) -> Iterator[tuple[str, LinkedForm]]:
    if form.name not in test.linked_forms:
        yield "pre_equated", links.forms[form.name]
    else:
        for method in sorted(links.solutions, key=lambda method: method != links.official):
            if linked := links.solutions[method].forms.get(form.name):
                yield method, linked
    if form.is_adaptive:
        yield from _pool_choices(test, screening, links, form)
        return
    if links.all_anchors and (linked := links.all_anchors.forms.get(form.name)):
        yield "all_anchors", linked
    bank = screening.calibrations[test.config.base].estimates
    is_banked = all(id in bank.items for ids in form.booklets().values() for id in ids)
    if is_banked and links.official != "pre_equated":
        yield "pre_equated", LinkedForm(bank, links.forms[form.name].population)
