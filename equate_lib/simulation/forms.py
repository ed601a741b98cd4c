"""The true items of a planned test, year by year, and the students who take them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from equate_lib.arrays import Array
from equate_lib.errors import Problems
from equate_lib.models.base import MAX_CATEGORIES
from equate_lib.models.catalogue import model_named
from equate_lib.models.items import Item, ItemSet
from equate_lib.models.simulation import draw_item, draw_responses
from equate_lib.scales import Link, Population

# Each group column: its groups, the reference first, and their shares.
GROUPS = {
    "sex": {"M": 0.51, "F": 0.49},
    "ell": {"N": 0.88, "Y": 0.12},
    "region": {"North": 0.45, "South": 0.3, "East": 0.2, "West": 0.047, "Islands": 0.003},
    "iep": {"N": 0.86, "Y": 0.14},
}
CONTENT = ("Area 1", "Area 2", "Area 3", "Area 4")
OPTIONS = np.array(list("ABCD"))
MAX_RESPONSES = 500_000_000


@dataclass(frozen=True)
class Design:
    model: str = "2pl"
    items: int = 40
    polytomous: int = 0
    polytomous_model: str = "gpcm"
    categories: int = 4
    anchors: int = 16
    students: int = 2000
    years: int = 2
    mean: float = 0.2
    sd: float = 1.0
    skewness: float = 0.0  # of the last group, which is then a gamma distribution
    quitters: float = 0.0  # its share who answer up to five items and leave the rest blank
    drift: int = 0
    drift_size: float = -0.5
    drift_slope: float = 1.0
    dif: int = 0
    dif_size: float = 0.7
    groups: int = 1
    versions: int = 0
    field_test: int = 5
    options: bool = False  # write the chosen options of 0/1 items, to be scored by a key

    def checked(self) -> "Design":
        problems = Problems()
        model_named(self.model, "--model")
        if model_named(self.polytomous_model, "--polytomous-model").dichotomous:
            problems.add("--polytomous-model is pcm, gpcm, grm or nrm.")
        for name, low, high in (
            ("items", 3, 1000),
            ("anchors", 1, self.items),
            ("polytomous", 0, self.items),
            ("categories", 2, MAX_CATEGORIES),
            ("years", 1, 50),
            ("mean", -5, 5),
            ("sd", 0.1, 5),
            ("skewness", -2, 2),
            ("quitters", 0, 0.5),
            ("drift", 0, self.anchors),
            ("drift_size", -5, 5),
            ("drift_slope", 0.1, 10),
            ("dif", 0, self.items * (self.groups > 0)),
            ("dif_size", -5, 5),
            ("groups", 0, len(GROUPS)),
            ("versions", 0, 1000 // self.field_test),
            (
                "students",
                1,
                MAX_RESPONSES // max(self.items + self.versions * self.field_test, 100),
            ),
        ):
            if not low <= getattr(self, name) <= high:
                problems.add(
                    f"--{name.replace('_', '-')} is {getattr(self, name)}. "
                    f"With the other options it must lie from {low} to {high:,}."
                )
        problems.raise_any()
        return self

    def population(self, year: int) -> Population:
        share = year / max(self.years - 1, 1)
        return Population(share * self.mean, 1 + share * (self.sd - 1))

    def abilities(self, year: int, rng: np.random.Generator) -> Array:
        population = self.population(year)
        if not self.skewness or year < self.years - 1:
            return rng.normal(population.mean, population.sd, self.students)
        shape = 4 / self.skewness**2
        z = np.sign(self.skewness) * (rng.gamma(shape, size=self.students) - shape) / shape**0.5
        result: Array = population.mean + population.sd * z
        return result


@dataclass(frozen=True)
class TrueForm:
    items: ItemSet
    anchors: tuple[str, ...] = ()
    drifted: tuple[str, ...] = ()
    biased: tuple[str, ...] = ()  # harder for the first column's focal group
    field_test: tuple[ItemSet, ...] = ()  # one set for each version


def true_forms(design: Design, rng: np.random.Generator) -> list[TrueForm]:
    """Each form takes its anchors from the year before, and each anchor keeps its position."""
    numbers = iter(range(1, 10**6))

    def fresh(position: int) -> tuple[Item, Array]:
        polytomous = position >= design.items - design.polytomous
        model = model_named(design.polytomous_model if polytomous else design.model, "model")
        return draw_item(
            f"I{next(numbers):04d}", model, 2 if model.dichotomous else design.categories, rng
        )

    forms = [TrueForm(ItemSet.of(map(fresh, range(design.items))))]
    for _ in range(1, design.years):
        before = forms[-1].items
        spread = (
            np.arange(design.anchors) * design.items + rng.integers(design.items)
        ) // design.anchors
        anchors = tuple(before.ids[position] for position in spread)
        drifted = tuple(rng.permutation(anchors)[: design.drift].tolist())
        items = ItemSet.of(
            before[id] if id in anchors else fresh(position)
            for position, id in enumerate(before.ids)
        )
        forms.append(
            TrueForm(
                shifted(items, drifted, design.drift_size, design.drift_slope), anchors, drifted
            )
        )
    last = forms[-1]
    trial = tuple(
        ItemSet.of(fresh(-1) for _ in range(design.field_test)) for _ in range(design.versions)
    )
    return [
        *forms[:-1],
        replace(
            last,
            biased=tuple(rng.permutation(last.items.ids)[: design.dif].tolist()),
            field_test=trial,
        ),
    ]


def shifted(items: ItemSet, ids: tuple[str, ...], size: float, slope: float = 1) -> ItemSet:
    """These items made harder by `size`, and `slope` times as steep about their own difficulty."""

    def moved(item: Item, params: Array) -> tuple[Item, Array]:
        centre = (
            item.model.to_table(params[None], 1)[0, 1 : item.categories].mean()
            if item.model.ordered
            else 0
        )
        factor = slope if item.model.slope == "free" else 1
        return item, item.model.rescale(
            params[None], Link(1 / factor, centre * (1 - 1 / factor) + size)
        )[0]

    return ItemSet.of(moved(*items[id]) if id in ids else items[id] for id in items.ids)


def key_of(item: Item) -> int:
    return int(item.id[1:]) ** 2 % 7 % len(OPTIONS)


def administer(
    design: Design, form: TrueForm, year: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, Array]:
    """The response file without its ids, and each student's true ability."""
    n, last = design.students, year == design.years - 1
    theta = design.abilities(year, rng)
    columns: dict[str, object] = {
        name: rng.choice(list(shares), n, p=list(shares.values()))
        for name, shares in list(GROUPS.items())[: design.groups]
    }
    scores = draw_responses(form.items, theta, rng).categories
    if form.biased:
        focal = np.flatnonzero(columns["sex"] == np.array("F"))
        harder = shifted(form.items, form.biased, design.dif_size).select(form.biased)
        scores[np.ix_(focal, form.items.layout.rows(form.biased))] = draw_responses(
            harder, theta[focal], rng
        ).categories
    given = list(zip(form.items.items, scores.T, strict=True))
    if form.field_test:
        columns["version"] = np.arange(n) % len(form.field_test) + 1
    for version, items in enumerate(form.field_test):
        took = slice(version, None, len(form.field_test))
        trial = np.full((len(items), n), -1, np.int8)
        trial[:, took] = draw_responses(items, theta[took], rng).categories.T
        given += zip(items.items, trial, strict=True)
    if last and design.quitters:
        answered = np.where(rng.random(n) < design.quitters, rng.integers(1, 6, n), len(given))
        given = [
            (item, np.where(position < answered, column, np.int8(-1)))
            for position, (item, column) in enumerate(given)
        ]
    for item, column in given:
        if design.options and item.model.dichotomous:
            chosen = (key_of(item) + (column == 0) * rng.integers(1, len(OPTIONS), n)) % len(
                OPTIONS
            )
            columns[item.id] = pd.Categorical.from_codes(
                np.where(column < 0, -1, chosen), pd.Index(OPTIONS)
            )
        else:
            columns[item.id] = pd.arrays.IntegerArray(np.ascontiguousarray(column), column < 0)
    return pd.DataFrame(columns), theta
