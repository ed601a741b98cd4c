"""What the stages share: the shape of their tables, and settings in the library's terms."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from equate_lib.calibration.fitting import Options
from equate_lib.calibration.priors import Priors
from equate_lib.config.schema import TestConfig
from equate_lib.design import Form, FormItem, Students
from equate_lib.linking.curves import Criterion
from equate_lib.linking.separate import Calibration
from equate_lib.readers.table import fold
from equate_lib.responses import Responses
from equate_lib.scales import Quadrature
from equate_lib.scoring.score_table import Scale, Standards, round_half_up

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Test:
    """One test's settings and ingested data."""

    __test__ = False

    config: TestConfig
    forms: Mapping[str, Form]  # the base first, and each form after the one it links to
    students: Mapping[str, Students]
    years: Mapping[str, int | None]
    threads: int = 1

    @property
    def linked_forms(self) -> list[str]:
        return [
            n for n, form in self.forms.items() if n != self.config.base and not form.pre_equated
        ]

    def sample(self, form: str, entries: Sequence[FormItem]) -> Responses:
        """The calibration sample's responses to these entries."""
        skip = self.config.sample.not_reached == "missing"
        return self.students[form].sample().categories(entries, skip_unreached=skip)

    def options(self, *forms: str) -> Options:
        settings, grid = self.config.calibration, self.config.calibration.grid
        ids = {fold(id): id for form in forms for id in self.forms[form].entries}
        return Options(
            settings.estimator,
            Priors(settings.priors.chosen(), self.config.D),
            settings.tolerance,
            settings.max_cycles,
            Quadrature.standard_normal(grid.spacing, grid.reach) if grid else None,
            {
                ids[fold(x.item)]: x.value
                for x in self.config.interventions
                if x.value is not None and x.form in (None, *forms) and fold(x.item) in ids
            },
            self.threads,
            settings.population,
        )

    def criterion(self, base: Calibration, new: Calibration, anchors: Sequence[str]) -> Criterion:
        students = base.students_for(anchors), new.students_for(anchors)
        criterion = self.config.linking.criterion(*students)
        return replace(criterion, category_weights=self.category_weights())

    def category_weights(self) -> dict[str, list[float]]:
        """Under the ids as the forms spell them."""
        ids = {fold(id): id for form in self.forms.values() for id in form.entries}
        return {ids.get(fold(id), id): x for id, x in self.config.linking.category_weights.items()}


def standards(config: TestConfig) -> Standards:
    scale = Scale(**config.scale.model_dump()) if config.scale else None
    cuts = config.cuts or config.theta_cuts
    if scale and config.theta_cuts:
        cuts = {
            level: float(round_half_up(np.array(scale.slope * x + scale.intercept)))
            for level, x in cuts.items()
        }
    first = next(iter(cuts), "")
    lowest = re.sub(r"\b2$", "1", first) if re.search(r"\b2$", first) else f"Below {first}"
    scoring = config.scoring
    return Standards(
        scale,
        cuts,
        config.lowest_level or lowest,
        scoring.table_theta == "summed_eap",
        scoring.extreme_adjustment,
    )


def labelled(frame: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """The frame with these constant columns in front."""
    return frame.assign(**labels)[[*labels, *(name for name in frame if name not in labels)]]


def stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    filled = [frame for frame in frames if len(frame)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()


def gathered(parts: Iterable[Tables]) -> Tables:
    """Tables of the same name, one below another."""
    each = list(parts)
    names = dict.fromkeys(name for tables in each for name in tables)
    return {name: stacked(tables[name] for tables in each if name in tables) for name in names}
