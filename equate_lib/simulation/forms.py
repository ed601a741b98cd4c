"""The true items of a planned test, year by year, and the students who take them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from equate_lib.arrays import Array, Integers
from equate_lib.config.choices import Delivery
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
# A multistage panel's modules, each with its stage and how much harder its items are than usual.
MODULES = {1: (1, 0), 2: (2, -1), 3: (2, 0), 4: (2, 1), 5: (3, -1), 6: (3, 0), 7: (3, 1)}
STAGES = 3


@dataclass(frozen=True)
class Design:
    delivery: str = "fixed"
    model: str = "2pl"
    items: int = 40  # for each student
    pool: int = 400  # of an adaptive test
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
        if self.delivery not in get_args(Delivery):
            problems.add(f"--delivery is {self.delivery}. Give fixed, adaptive or multistage.")
        elif self.delivery != "fixed" and "nrm" in (self.model, self.polytomous_model):
            problems.add(f"A simulated {self.delivery} test has no nrm items. Give another model.")
        is_adaptive = self.delivery == "adaptive"
        for name, low, high in (
            ("items", 3, 1000 if self.delivery == "fixed" else 300),
            ("pool", 3 * self.items * is_adaptive, 4000),
            ("anchors", 1, 1000 if is_adaptive else self.form_length),
            ("polytomous", 0, self.items),
            ("categories", 2, MAX_CATEGORIES),
            ("years", 1, 50),
            ("mean", -5, 5),
            ("sd", 0.1, 5),
            ("skewness", -2, 2),
            ("quitters", 0, 0 if self.delivery == "multistage" else 0.5),
            ("drift", 0, self.pool if is_adaptive else self.anchors),
            ("drift_size", -5, 5),
            ("drift_slope", 0.1, 10),
            ("dif", 0, self.items * (self.groups > 0)),
            ("dif_size", -5, 5),
            ("groups", 0, len(GROUPS)),
            ("versions", 0, 0 if self.delivery == "multistage" else 1000 // self.field_test),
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

    @property
    def form_length(self) -> int:
        """The operational items that a form or pool holds."""
        if self.delivery == "multistage":
            return len(MODULES) * (self.items // STAGES)
        return self.pool if self.delivery == "adaptive" else self.items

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
    numbers, length = iter(range(1, 10**6)), design.form_length

    def fresh(position: int) -> tuple[Item, Array]:
        polytomous = position >= length - design.polytomous * length // design.items
        model = model_named(design.polytomous_model if polytomous else design.model, "model")
        item, params = draw_item(
            f"I{next(numbers):04d}", model, 2 if model.dichotomous else design.categories, rng
        )
        if design.delivery == "multistage" and position >= 0:
            params = model.rescale(params[None], Link(1, MODULES[module_at(position)][1]))[0]
        return item, params

    forms = [TrueForm(ItemSet.of(map(fresh, range(length))))]
    for year in range(1, design.years):
        before = forms[-1].items
        if design.delivery == "adaptive":
            anchors, drift = before.ids, design.drift * (year == design.years - 1)
        else:
            spread = (np.arange(design.anchors) * length + rng.integers(length)) // design.anchors
            anchors, drift = tuple(before.ids[position] for position in spread), design.drift
        drifted = tuple(rng.permutation(anchors)[:drift].tolist())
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


def module_at(position: int) -> int:
    """The items of a multistage form, counted from 0, are dealt out to its modules in turn."""
    return position % len(MODULES) + 1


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


def draw_groups(design: Design, rng: np.random.Generator) -> dict[str, np.ndarray]:
    return {
        name: rng.choice(list(shares), design.students, p=list(shares.values()))
        for name, shares in list(GROUPS.items())[: design.groups]
    }


def trial_scores(
    form: TrueForm, theta: Array, rng: np.random.Generator
) -> Iterator[tuple[ItemSet, slice, Integers]]:
    """Each set of field-test items, the students who get it, and their (person, item) scores."""
    for version, items in enumerate(form.field_test):
        took = slice(version, None, len(form.field_test))
        yield items, took, draw_responses(items, theta[took], rng).categories


def chosen_options(keys: Integers | int, scores: Integers, rng: np.random.Generator) -> Integers:
    """Indices into OPTIONS: the key for a right answer, and any other for a wrong one."""
    away: Integers = (scores == 0) * rng.integers(1, len(OPTIONS), len(scores))
    return (keys + away) % len(OPTIONS)
