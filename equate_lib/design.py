"""A test as ingestion leaves it: forms, the items on them, and the students' answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from equate_lib.arrays import Array, Integers, Mask
from equate_lib.config.choices import Delivery
from equate_lib.models.items import Item, ItemSet
from equate_lib.responses import MISSING, AnyResponses, Responses, SparseResponses
from equate_lib.sparse import Column, SparseColumns

ANCHOR_ROLES = ("anchor", "external_anchor")
ROLES = ("operational", *ANCHOR_ROLES, "field_test", "unscored")
# With fewer, there is no majority for an anchor to differ from.
FEWEST_TO_SCREEN = 3
NOT_REPORTED = "Not reported"
# Parts the modules in the name of a multistage path. A spreadsheet would take 1-2-5 for a date.
THEN = ">"

# (item, person): an index into the entry's answers, or a Code. An adaptive form's are sparse.
Answers = Integers | SparseColumns


class Code(IntEnum):
    """Answers that are neither a score nor an option."""

    NOT_PRESENTED = MISSING
    OMITTED = -2
    NOT_REACHED = -3
    MULTIPLE = -4
    CONDITION = -5


@dataclass(frozen=True)
class FormItem:
    """An item as it stands on one form. Its points are not yet weighted."""

    item: Item
    answers: tuple[str, ...]  # the scores or options that a student can give
    category_of: tuple[int, ...]  # the model's category for each of them
    has_options: bool = False
    role: str = "operational"
    weight: float = 1.0
    position: int | None = None
    content: str = ""
    passage: str = ""
    key: str = ""
    versions: frozenset[str] | None = None  # None: every version
    modules: frozenset[str] = frozenset()  # on a multistage form, whose versions are its paths

    @property
    def counts(self) -> bool:
        """Whether it adds to the raw score."""
        return self.role in ("operational", "anchor") and self.item.points is not None

    @property
    def sets_scale(self) -> bool:
        """Whether it is calibrated with the form, rather than afterwards or not at all."""
        return self.role in ("operational", "anchor", "external_anchor")

    @property
    def content_areas(self) -> list[str]:
        """Its reporting categories, which a bar parts in the map."""
        return [name for part in self.content.split("|") if (name := part.strip())]

    def weighted(self) -> Item:
        return replace(self.item, points=tuple(self.weight * x for x in self.item.points or ()))


def by_content(entries: Iterable[FormItem]) -> dict[str, list[str]]:
    """The ids in each content area, under its first spelling."""
    ids: dict[str, list[str]] = {}
    spelling: dict[str, str] = {}
    for entry in entries:
        for name in entry.content_areas:
            ids.setdefault(spelling.setdefault(name.casefold(), name), []).append(entry.item.id)
    return ids


@dataclass(frozen=True)
class Form:
    name: str
    entries: Mapping[str, FormItem]
    versions: tuple[str, ...] = ("",)
    has_responses: bool = False
    given: ItemSet | None = None  # from its parameter file
    table: pd.DataFrame | None = None  # that file, whole
    # A bank that does not say which of its items made up a form has no raw score.
    is_pool: bool = False
    is_special: bool = False  # scored from another form, whatever responses it has
    delivery: Delivery = "fixed"
    # An adaptive form whose items stay as the base has them, so that it needs no link.
    keeps_bank: bool = False

    @property
    def is_adaptive(self) -> bool:
        return self.delivery == "adaptive"

    def items_in(self, modules: Iterable[str]) -> list[str]:
        """The scored items of these modules."""
        wanted = set(modules)
        return [id for id, entry in self.entries.items() if entry.counts and entry.modules & wanted]

    @property
    def is_tailored(self) -> bool:
        """Whether abler students got harder items, so that raw scores do not compare students."""
        return self.delivery != "fixed"

    @property
    def pre_equated(self) -> bool:
        """Whether it is never calibrated, and takes the parameters of the form that it links to."""
        return self.is_special or (not self.has_responses and self.given is None)

    def booklets(self) -> dict[str, tuple[str, ...]]:
        """Each version's scored items; under "" alone if all versions score the same ones."""
        scored = [entry for entry in self.entries.values() if entry.counts]
        if self.is_pool or self.is_adaptive or not scored:
            return {}
        booklets = {
            version: tuple(e.item.id for e in scored if e.versions is None or version in e.versions)
            for version in self.versions
        }
        distinct = set(booklets.values())
        return booklets if len(distinct) > 1 else {"": distinct.pop()}

    def first_booklet(self) -> tuple[str, ...]:
        """The scored items of the first version; none if the form has no raw score."""
        return next(iter(self.booklets().values()), ())

    def scored_items(self, ids: Sequence[str], items: ItemSet) -> ItemSet:
        """These items with the curves of `items` and this form's weighted points."""
        return ItemSet.of(
            (replace(items[id][0], points=self.entries[id].weighted().points), items[id][1])
            for id in ids
        )


@dataclass(frozen=True)
class Labelled:
    """A column of few distinct values."""

    labels: tuple[str, ...]
    codes: Integers


def group_codes(group: Labelled) -> tuple[list[str], Integers]:
    """The groups that occur, with a blank as a last group of its own so that totals add up."""
    labels = np.array([*group.labels, NOT_REPORTED])
    codes = group.codes.astype(np.intp) % (len(group.labels) + 1)
    present = np.bincount(codes, minlength=len(labels)) > 0
    return labels[present].tolist(), (present.cumsum() - 1)[codes]


@dataclass(frozen=True)
class Students:
    """The scored population of one form. Student ids are kept apart from it."""

    items: tuple[str, ...]
    answers: Answers
    version: Integers  # an index into the form's versions
    raw: Array
    in_sample: Mask
    groups: Mapping[str, Labelled] = field(default_factory=dict)
    # Each rule's name, how many it took out, and whether they are still scored.
    exclusions: tuple[tuple[str, int, bool], ...] = ()
    # By item, the commonest answers that neither a key nor a rule lists, and how many gave each.
    unlisted: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.raw)

    def sample(self) -> "Students":
        if self.in_sample.all():
            return self
        kept = np.flatnonzero(self.in_sample)
        return replace(
            self,
            answers=of_persons(self.answers, kept),
            version=self.version[kept],
            raw=self.raw[kept],
            in_sample=self.in_sample[kept],
            groups={name: Labelled(g.labels, g.codes[kept]) for name, g in self.groups.items()},
        )

    @cached_property
    def _row(self) -> dict[str, int]:
        return {item: number for number, item in enumerate(self.items)}

    def answers_to(self, id: str) -> Integers:
        """(person,)."""
        if not isinstance(self.answers, SparseColumns):
            column: Integers = self.answers[self._row[id]]
            return column
        persons, answers = self.given(id)
        column = np.full(len(self), Code.NOT_PRESENTED, np.int8)
        column[persons] = answers
        return column

    def given(self, id: str) -> Column:
        """Who was presented with the item, and their answers."""
        if isinstance(self.answers, SparseColumns):
            return self.answers[self._row[id]]
        persons = np.flatnonzero((column := self.answers_to(id)) != Code.NOT_PRESENTED.value)
        return persons, column[persons]

    def exposures(self) -> dict[str, int]:
        """How many were presented with each item."""
        columns = (answers != Code.NOT_PRESENTED.value for _, answers in each_column(self.answers))
        return dict(zip(self.items, map(np.count_nonzero, columns), strict=True))

    def presented(self, ids: Iterable[str]) -> Integers:
        """(person,): how many of these items each was presented with."""
        counts = np.zeros(len(self), np.int16)
        for id in ids:
            counts[self.given(id)[0]] += 1
        return counts

    def lengths(self, form: Form) -> Integers:
        """The same for the form's scored items."""
        return self.presented(id for id, entry in form.entries.items() if entry.counts)

    def without(self, ids: Sequence[str]) -> "Students":
        """As if nobody had been presented with these items. Raw scores stay."""
        rows = {self._row[id] for id in ids}
        if isinstance(self.answers, SparseColumns):
            nobody = np.empty(0, np.int32), np.empty(0, np.int8)
            columns = [nobody if row in rows else x for row, x in enumerate(self.answers)]
            return replace(self, answers=SparseColumns.of(columns, len(self)))
        answers = self.answers.copy()
        answers[list(rows)] = Code.NOT_PRESENTED
        return replace(self, answers=answers)

    def categories(
        self, entries: Sequence[FormItem], *, skip_unreached: bool = False
    ) -> AnyResponses:
        """For the item models. No option stands for an omit, so it is missing in a nominal item."""
        tables = []
        for entry in entries:
            wrong = 0 if entry.item.model.ordered else MISSING
            tables.append(
                answer_table(entry.category_of, wrong, MISSING if skip_unreached else wrong)
            )
        return self._recoded(entries, tables)

    def scores(self, entries: Sequence[FormItem]) -> AnyResponses:
        """Unweighted points. Everything presented and not answered earns the lowest score."""
        return self._recoded(entries, [score_table(entry) for entry in entries])

    def _recoded(self, entries: Sequence[FormItem], tables: Sequence[Integers]) -> AnyResponses:
        ids = tuple(entry.item.id for entry in entries)
        if isinstance(self.answers, SparseColumns):
            columns = []
            for (persons, answers), table in zip(map(self.given, ids), tables, strict=True):
                values = recode(answers, table)
                kept = values != MISSING if values.min(initial=0) == MISSING else slice(None)
                columns.append((persons[kept], values[kept]))
            return SparseResponses(ids, SparseColumns.of(columns, len(self)))
        result = np.empty((len(entries), len(self)), np.int8)
        for target, id, table in zip(result, ids, tables, strict=True):
            target[:] = recode(self.answers_to(id), table)
        return Responses(ids, result.T)


def each_column(answers: Answers) -> Iterator[tuple[Integers | slice, Integers]]:
    """For each item, an index of persons and their answers. It covers all who were presented."""
    if isinstance(answers, SparseColumns):
        return iter(answers)
    return ((slice(None), column) for column in answers)


def of_persons(answers: Answers, persons: Integers) -> Answers:
    if isinstance(answers, SparseColumns):
        return answers.take(persons)
    return answers.take(persons, axis=1)


def answer_table(
    values: Sequence[int], wrong: int, unreached: int, unseen: int = MISSING
) -> Integers:
    """What each answer becomes. Codes are negative and so index from the end."""
    table = np.full(256, wrong, np.int8)
    table[: len(values)] = values
    table[[Code.NOT_REACHED, Code.NOT_PRESENTED]] = unreached, unseen
    return table


def score_table(entry: FormItem, unseen: int = MISSING) -> Integers:
    points = [int(x) for x in entry.item.points or [0] * entry.item.categories]
    return answer_table([points[k] for k in entry.category_of], min(points), min(points), unseen)


def recode(codes: Integers, table: Integers) -> Integers:
    """`table[codes]` for an int8 table. Translating bytes is several times faster than indexing."""
    if codes.itemsize > 1:
        return table[codes]
    # Scores that are all there, and need no change, are the commonest case.
    used = np.arange(int(codes.view(np.uint8).max(initial=0)) + 1)
    if np.array_equal(table[: len(used)], used):
        return codes.view(np.int8)
    return np.frombuffer(codes.tobytes().translate(table[:256].tobytes().ljust(256)), np.int8)
