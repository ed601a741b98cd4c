"""Every screen as a table of statistics, and as a verdict on each anchor."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from equate_lib.arrays import Array
from equate_lib.config.choices import HoldSlope
from equate_lib.linking.anchors import Anchors
from equate_lib.linking.estimate import LinkEstimate
from equate_lib.models.estimates import Estimates
from equate_lib.scales import Link, Population
from equate_lib.screening import drift
from equate_lib.screening.curve_drift import CurveDrift, Gaps, curve_drift
from equate_lib.screening.delta_plot import delta_plot
from equate_lib.screening.paired_errors import PairedErrors


@dataclass(frozen=True)
class Limits:
    shift: float = 0.15
    p: float = 0.002
    robust_z: float = 2.576
    displacement: float = 0.3
    rmsd: Sequence[float] = (0.1, 0.15, 0.225, 0.3, 0.375)
    distance: float = 3


@dataclass(frozen=True)
class Screens:
    """The anchors on offer, each side on its own scale."""

    base: Estimates
    new: Estimates
    population: Population  # of the new form, on its own scale
    limits: Limits
    # (2, item): each anchor's mean as a share of its points, on the base form and on the new.
    p_values: Array | None = None
    hold_slope: HoldSlope = "all_unit"
    # By the anchors that were kept. The rule's last round is also the one that is reported.
    _drift: dict[tuple[str, ...], CurveDrift] = field(default_factory=dict, init=False)

    @property
    def anchors(self) -> Anchors:
        return Anchors(self.base.items, self.new.items)

    @cached_property
    def _errors(self) -> PairedErrors:
        return PairedErrors.of(self.base, self.new)

    def default(self, kept: Anchors) -> pd.DataFrame:
        if kept.ids not in self._drift:
            self._drift[kept.ids] = curve_drift(
                self._errors, self.population, kept, self.limits.shift, self.hold_slope
            )
        found = self._drift[kept.ids]
        return pd.DataFrame({"change": found.size, "change_p": found.p}, index=self.anchors.ids)

    def customary(self, link: Link) -> pd.DataFrame:
        """The other screens' statistics under `link`."""
        linked = LinkEstimate.exact(link).apply(self.new)
        anchors = Anchors(self.base.items, linked.items)
        (a_base, b_base), (a_new, b_new) = map(
            drift.slopes_and_difficulties, (anchors.base, anchors.new)
        )
        shift = link.slope * Gaps.of(self.anchors, link, self.population).shift
        displacement = np.where(np.isnan(b_new - b_base), shift, b_new - b_base)
        columns: dict[str, Array] = {
            "displacement": displacement,
            "robust_z_a": drift.robust_z(np.log(np.abs(a_new / a_base))),
            "robust_z_b": drift.robust_z(displacement),
            "rmsd": drift.weighted_rmsd(anchors, self.population.rescale(link)),
        }
        for names, values in (
            (("distance_a", "distance"), drift.identity_distances(anchors)),
            (("lord_chi2", "lord_p"), drift.lord_chi_square(self.base, linked)),
            (
                ("signed_area", "signed_area_z", "unsigned_area", "unsigned_area_z"),
                drift.raju_areas(self.base, linked),
            ),
        ):
            columns |= dict(zip(names, values, strict=True))
        table = pd.DataFrame(columns, index=anchors.ids)
        deltas = np.full((3, len(table)), np.nan)
        if self.p_values is not None and (known := ~np.isnan(self.p_values).any(axis=0)).any():
            plot = delta_plot(*self.p_values[:, known])
            deltas[:, known] = plot.base_delta, plot.new_delta, plot.distance
        table[["delta_base", "delta_new", "delta_distance"]] = deltas.T
        return table

    def verdicts(self, rule: str, kept: Anchors, link: Link) -> pd.DataFrame:
        """For each anchor the rule's `statistic`, and its `excess`: over 1 means flagged."""
        limits = self.limits
        if rule == "default":
            table = self.default(kept)
            excess = (table["change"] / limits.shift).where(table["change_p"] < limits.p, 0)
            return pd.DataFrame({"statistic": table["change"], "excess": excess})
        table = self.customary(link)

        def larger(first: Array, second: Array) -> Array:
            return np.where(np.isnan(first) | (np.abs(second) > np.abs(first)), second, first)

        def column(name: str) -> Array:
            return table[name].to_numpy(float)

        def in_sds(name: str) -> Array:
            return drift.in_standard_deviations(column(name))

        points = np.ptp(self.new.items.layout.points, axis=1).astype(int)
        statistic, limit = {
            "robust_z": (larger(column("robust_z_a"), column("robust_z_b")), limits.robust_z),
            "displacement": (column("displacement"), limits.displacement),
            "rmsd": (column("rmsd"), np.take(limits.rmsd, points - 1, mode="clip")),
            "identity_line": (larger(in_sds("distance_a"), in_sds("distance")), limits.distance),
            "delta_plot": (in_sds("delta_distance"), limits.distance),
            "lord": (column("lord_chi2"), np.where(column("lord_p") < limits.p, 1, np.inf)),
            "raju": (column("unsigned_area_z"), -special.ndtri(limits.p / 2)),
        }[rule]
        return pd.DataFrame(
            {"statistic": statistic, "excess": np.abs(statistic) / limit}, index=table.index
        )
