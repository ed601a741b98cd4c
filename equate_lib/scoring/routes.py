"""A multistage form's scores over all its routes, by recursion from stage to stage.

Routing depends only on the score so far. So the distribution of raw scores on a path is that on
the path before it, cut down to the scores that lead there, with the next module's items added.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.calibration.forms import fewest_to_estimate
from equate_lib.design import THEN, Form, Students, recode, score_table
from equate_lib.equating import Test
from equate_lib.linking.linked_forms import LinkedForm
from equate_lib.models.items import ItemSet
from equate_lib.readers.cells import code_of, fold
from equate_lib.scales import Population, Quadrature
from equate_lib.scoring import score_table as tables
from equate_lib.scoring.booklets import Booklet
from equate_lib.scoring.classification import quality_of
from equate_lib.scoring.standards import Standards
from equate_lib.scoring.summed import RawScale, lord_wingersky
from equate_lib.tables import stacked

Path = tuple[str, ...]
# For a path so far and its raw scores: by module, the chance that it comes next at each score.
Routing = Callable[[Path, Array], Mapping[str, Array]]


@dataclass(frozen=True)
class Routes:
    form: Form
    items: ItemSet  # the scored ones, with weighted points
    booklets: list[Booklet]
    routing: Routing
    table: pd.DataFrame  # routing.csv; empty unless the config states the routing

    @classmethod
    def of(
        cls,
        test: Test,
        form: Form,
        linked: LinkedForm,
        booklets: list[Booklet],
        standards: Standards,
    ) -> "Routes | None":
        """None unless the form is multistage, and the config or its students show the routing."""
        if form.delivery != "multistage" or not booklets:
            return None
        ids = [id for id, entry in form.entries.items() if entry.counts]
        items = form.scored_items(ids, linked.estimates.items)
        table, students = routing_table(test, form, linked, standards), test.students.get(form.name)
        if students is not None and students.in_sample.sum() >= fewest_to_estimate(test):
            return cls(form, items, booklets, _as_observed(form, students.sample()), table)
        return None if table.empty else cls(form, items, booklets, _by_table(table), table)

    def final_scores(self, theta: Array) -> tuple[Array, Array]:
        """The tabled theta of each path's raw scores, and their (score, node) probabilities."""
        scale, curves = RawScale.of(self.items.layout), self.items.probabilities(theta)
        least = np.array([min(item.points or [0]) for item in self.items.items])
        paths = [tuple(version.split(THEN)) for version in self.form.versions]
        table_of = {version: x for x in self.booklets for version in x.versions}
        # Items outside the modules count in the score, but not in the routing.
        common = np.flatnonzero([not self.form.entries[id].modules for id in self.items.ids])
        scores, chances = [], []

        def go_on(path: Path, so_far: Array, lowest: float) -> None:
            rows = self.items.layout.rows(self.form.items_in(path[-1:]))
            rows = np.append(rows, common) if path in paths else rows
            so_far = lord_wingersky(so_far, curves[rows], scale.steps[rows])
            lowest += least[rows].sum()
            raw = lowest + scale.unit * np.arange(len(so_far))
            if path in paths:
                scores.append(table_of.get(THEN.join(path), self.booklets[0]).look_up("theta", raw))
                chances.append(so_far)
                return
            for module, chance in self.routing(path, raw).items():
                go_on((*path, module), so_far * chance[:, None], lowest)

        for module, chance in self.routing((), np.zeros(1)).items():
            go_on((module,), np.full((1, len(theta)), chance[0]), 0.0)
        return np.concatenate(scores), np.vstack(chances)

    def precision(self, theta: Array) -> Array:
        """(2, node): the bias and the SD of the tabled theta, at each true theta."""
        scores, chances = self.final_scores(theta)
        mean = scores @ chances
        return np.stack(
            [mean - theta, np.sqrt((np.square(scores[:, None] - mean) * chances).sum(0))]
        )

    def decision_quality(self, population: Population, standards: Standards) -> Array:
        """(2, cut) accuracy and consistency."""
        grid = population.place(Quadrature.standard_normal(0.02, 5))
        scores, chances = self.final_scores(grid.nodes)
        reaches = standards.level_numbers(scores) > np.arange(len(standards.cuts))[:, None]
        return quality_of(reaches @ chances, grid, standards.theta_cuts)


def routing_table(test: Test, form: Form, linked: LinkedForm, standards: Standards) -> pd.DataFrame:
    """A row for each path so far and raw score. First modules, with no score yet, come first."""
    if not (stated := test.config.forms[form.name].routing):
        return pd.DataFrame()
    routes = {code_of(after): route for after, route in stated.items()}
    paths = [tuple(version.split(THEN)) for version in form.versions]
    frames = [
        pd.DataFrame({"path": "", "next": [x.upper() for x in dict.fromkeys(p[0] for p in paths)]})
    ]
    plain = Standards(standards.scale, rules=standards.rules)
    for path in dict.fromkeys(p[:length] for length in range(1, len(paths[0])) for p in paths):
        route = routes.get(THEN.join(path)) or routes[path[-1]]
        own = form.scored_items(form.items_in(path), linked.estimates.items)
        table = tables.score_table(own, linked.population, plain, standards.rules.theta_limits)
        measure = table["theta"] if route.theta_cuts else table["raw"]
        chosen = np.searchsorted(route.theta_cuts or route.raw_cuts, measure, side="right")
        following = np.array([code_of(module).upper() for module in route.to])[chosen]
        frames.append(table[["raw", "theta"]].assign(path=THEN.join(path).upper(), next=following))
    return stacked(frames)


def misrouted(form: Form, sample: Students, table: pd.DataFrame) -> Mask:
    """(person,): who went on to another module than the routing table gives their score."""
    astray = np.zeros(len(sample), bool)
    for name, rows in table.dropna(subset="raw").groupby("path"):
        persons, so_far, modules = _next_steps(form, sample, tuple(fold(str(name)).split(THEN)))
        astray[persons] |= _stated_next(rows, so_far) != modules
    return astray


def _stated_next(rows: pd.DataFrame, raw: Array) -> np.ndarray:
    """The module that follows each raw score, by one path's rows of the routing table."""
    return rows["next"].map(fold).to_numpy()[_nearest(rows["raw"].to_numpy(), raw)]


def _by_table(table: pd.DataFrame) -> Routing:
    def routing(path: Path, raw: Array) -> dict[str, Array]:
        rows = table[table["path"] == THEN.join(path).upper()]
        if not path:
            return {fold(module): np.full(1, 1 / len(rows)) for module in rows["next"]}
        following = _stated_next(rows, raw)
        return {module: 1.0 * (following == module) for module in dict.fromkeys(following)}

    return routing


def _as_observed(form: Form, sample: Students) -> Routing:
    """The shares that went each way. A raw score that nobody had is routed like the nearest."""

    @cache
    def observed(path: Path) -> tuple[Array, dict[str, Array]]:
        _, so_far, following = _next_steps(form, sample, path)
        scores, score = np.unique(so_far.round(6), return_inverse=True)
        students = np.bincount(score)
        return scores, {
            str(module): np.bincount(score, following == module) / students
            for module in sorted(pd.unique(following))
        }

    def routing(path: Path, raw: Array) -> dict[str, Array]:
        scores, shares = observed(path)
        return {module: own[_nearest(scores, raw)] for module, own in shares.items()}

    return routing


def _next_steps(form: Form, sample: Students, path: Path) -> tuple[Integers, Array, np.ndarray]:
    """Those who went on from this path so far, their raw scores on it, and their next modules."""
    paths = np.array([version.split(THEN) for version in form.versions])
    is_on_it = (paths[:, : len(path)] == path).all(axis=1)[sample.version]
    went_on = sample.presented(form.items_in(paths[:, len(path)])) > 0
    persons, so_far = np.flatnonzero(is_on_it & went_on), np.zeros(len(sample))
    for id in form.items_in(path):
        table = score_table(form.entries[id], unseen=0)
        so_far += form.entries[id].weight * recode(sample.answers_to(id), table)
    return persons, so_far[persons], paths[sample.version[persons], len(path)]


def _nearest(rising: Array, values: Array) -> Integers:
    return np.searchsorted((rising[:-1] + rising[1:]) / 2, values)
