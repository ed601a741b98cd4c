"""Which values are the options of a test's items, where the config does not list them."""

import string
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, groupby, pairwise

import numpy as np

from equate_lib.arrays import Integers, Mask
from equate_lib.design import recode
from equate_lib.ingest.responses.response_file import Cells
from equate_lib.ingest.test_map.spelling import code_of
from equate_lib.models.base import MAX_CATEGORIES

PAIRS = (["t", "f"], ["y", "n"], ["true", "false"], ["yes", "no"])
LETTERS = list(string.ascii_lowercase)
DIGITS = [str(option) for option in range(MAX_CATEGORIES)]
# Items with more options are rare, and the digits from 6 up are the usual missing-data codes.
MOST_WITHOUT_A_KEY = 5
FEWEST_WRONG_ANSWERS = 50
# What a distractor draws, as a multiple of an equal share of the wrong answers.
FAIR_SHARE = (0.5, 2.5)
# How far its share may be higher among able students: as a ratio, and in standard errors.
ABLE_RATIO, ABLE_ERRORS = 1.25, 3.5


@dataclass(frozen=True)
class Choices:
    """The column of an item on one form whose answers are options."""

    form: str
    cells: Cells | None  # None on a form without responses
    keys: Collection[str]
    given: Collection[str]  # apart from blanks and codes

    def chose(self, options: Collection[str]) -> Mask:
        assert self.cells is not None
        table = np.array([code_of(label) in options for label in self.cells.labels], np.int8)
        return recode(self.cells.codes, table).view(bool)

    def missed(self) -> Mask:
        return self.chose(set(self.given) - set(self.keys))


def pair_of(answers: Collection[str]) -> list[str] | None:
    """True and false, or yes and no, if the answers are nothing else."""
    if not answers or set(answers) == {"f"}:
        return None
    return next((pair for pair in PAIRS if set(answers) <= set(pair)), None)


def options_in_use(symbols: list[str], columns: Sequence[Choices]) -> list[str]:
    """LETTERS or DIGITS as far as they are options. Any other value must be declared.

    A key vouches for the options up to it, as do the answers to a nominal item without a key.
    One item with many options does not vouch for the others' digits from 6 up.
    """
    vouched = {x for column in columns for x in column.keys or column.given}
    used = vouched.union(*(column.given for column in columns))
    is_zero_or_one = vouched.intersection(symbols) <= {"0", "1"}
    if symbols[0] == "0" and "0" not in (used if is_zero_or_one else vouched):
        symbols = symbols[1:]
    run = unbroken_run(symbols, used)
    keyed = up_to_the_highest(run, vouched)
    options = run[:2]
    for value in run[2:]:
        if value not in keyed:
            is_option = len(options) < MOST_WITHOUT_A_KEY and _is_distractor(
                value, len(options), columns
            )
        elif value.isdecimal() and int(value) > MOST_WITHOUT_A_KEY:
            lower = [x for x in columns if x.keys and value not in up_to_the_highest(run, x.keys)]
            is_option = _is_distractor(value, len(options), lower)
        else:
            is_option = True
        if not is_option:
            break
        options.append(value)
    return options


def unbroken_run(symbols: list[str], used: Collection[str]) -> list[str]:
    """An option that nobody chose may leave a gap of one; a wider gap marks an undeclared code."""
    for at in range(len(symbols)):
        if not any(symbol in used for symbol in symbols[at : at + 2]):
            return symbols[:at]
    return symbols


def up_to_the_highest(symbols: list[str], keys: Collection[str]) -> list[str]:
    return symbols[: max((symbols.index(key) + 1 for key in keys if key in symbols), default=0)]


def _is_distractor(value: str, distractors: int, columns: Sequence[Choices]) -> bool:
    """Whether it draws a fair share of the wrong answers, item by item and as the others do.

    A code for an omit is rarer. One for not reached or not presented runs on from item to item,
    or takes no heed of ability.
    """
    having = [column for column in columns if value in column.given]
    chose = [column.chose([value]) for column in having]
    wrong = _count(column.missed() for column in having)
    if wrong < FEWEST_WRONG_ANSWERS:
        return True
    times_its_share = distractors * _count(chose) / wrong
    # Letters so near the options seldom serve as codes, so a rare one is a weak distractor.
    is_rare = times_its_share < FAIR_SHARE[0] and not value.isalpha()
    if is_rare or times_its_share > FAIR_SHARE[1]:
        return False
    # An adaptive form's columns hold different students, and its file has no items unpresented.
    is_full = [x.cells is not None and x.cells.persons is None for x in having]
    having, chose = list(compress(having, is_full)), list(compress(chose, is_full))
    neighbours = [
        masks
        for masks, (one, other) in zip(pairwise(chose), pairwise(having), strict=True)
        if one.form == other.form
    ]
    again = _count(first & second for first, second in neighbours)
    if 2 * again > _count(first for first, _ in neighbours):
        return False
    keyed = (column for column in having if column.keys)
    by_form = groupby(keyed, key=lambda column: column.form)
    return not any(_ignores_ability(value, list(items)) for _, items in by_form)


def _ignores_ability(value: str, columns: Sequence[Choices]) -> bool:
    """Whether it makes up clearly more of the able students' wrong answers than of the others'.

    Ability is judged on every other item, and the shares on the rest.
    """
    judged, counted = columns[::2], columns[1::2]
    if not counted:
        return False
    right = _per_student(x.chose(x.keys) for x in judged)
    tried = _per_student(x.chose(set(x.given) - {value}) for x in judged)
    ability = right / tried.clip(1)
    is_able = ability > np.median(ability)
    chose = _per_student(x.chose([value]) for x in counted)
    wrong = _per_student(x.missed() for x in counted)
    able_wrong, other_wrong = wrong[is_able].sum(), wrong[~is_able].sum()
    if min(able_wrong, other_wrong) < FEWEST_WRONG_ANSWERS:
        return False
    able_share, other_share = chose[is_able].sum() / able_wrong, chose[~is_able].sum() / other_wrong
    share = chose.sum() / wrong.sum()
    error = np.sqrt(share * (1 - share) * (1 / able_wrong + 1 / other_wrong))
    return bool(able_share > max(ABLE_RATIO * other_share, other_share + ABLE_ERRORS * error))


def _per_student(masks: Iterable[Mask]) -> Integers:
    counts: Integers = np.sum(list(masks), axis=0)
    return counts


def _count(masks: Iterable[Mask]) -> int:
    return sum(int(np.count_nonzero(mask)) for mask in masks)
