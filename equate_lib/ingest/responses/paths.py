"""The path that each student took through a multistage form, and what blanks on it mean."""

from collections.abc import Mapping

import numpy as np

from equate_lib.arrays import Integers, Mask
from equate_lib.config.schema import TestConfig
from equate_lib.design import Code, Form, FormItem
from equate_lib.errors import InputError
from equate_lib.ingest.responses.meanings import BLANK
from equate_lib.ingest.responses.response_file import Cells, ResponseFile
from equate_lib.ingest.test_map.spelling import code_of, declared_codes
from equate_lib.readers.table import fold


def paths_taken(responses: ResponseFile, form: Form, config: TestConfig) -> Integers:
    """(person,): the first of the form's paths that has every item with a response or a code.

    A student who left a whole stage blank fits several. None of that stage then counts.
    """
    fits = np.ones((len(form.versions), len(responses)), bool)
    for id, entry in form.entries.items():
        if entry.versions and (cells := responses.items.get(fold(id))):
            fits[[path not in entry.versions for path in form.versions]] &= ~_seen(cells, config)
    if (astray := fits.sum(axis=0) == 0).any():
        raise InputError(
            f"{responses.place(astray)}: no path of form {form.name} has all the items that the "
            "student answered. Correct the modules in the map, or the routing."
        )
    paths: Integers = fits.argmax(axis=0).astype(np.int16)
    return paths


def blank_modules(responses: ResponseFile, form: Form, config: TestConfig) -> dict[str, Integers]:
    """By module, (person,): what a blank in it means, or BLANK where the student began it.

    A module is not reached if the file names the path, and otherwise not known to be presented.
    """
    begun: dict[str, Mask] = {}
    for id, entry in form.entries.items():
        for module in entry.modules:
            begun[module] = begun.get(module, False) | _seen(responses.items[fold(id)], config)
    names_paths = fold(config.version_column) in responses.others
    left = Code.NOT_REACHED if names_paths else Code.NOT_PRESENTED
    return {module: np.where(mask, BLANK, left).astype(np.int8) for module, mask in begun.items()}


def explain_blanks(column: Integers, entry: FormItem, by_module: Mapping[str, Integers]) -> None:
    """Replaces the blanks that are not omits. Items on trial are dealt out beyond the paths."""
    blanks = np.flatnonzero(column == BLANK)
    if entry.role == "field_test":
        column[blanks] = Code.NOT_PRESENTED
    elif entry.modules:
        meanings = np.array([by_module[module][blanks] for module in entry.modules])
        column[blanks] = np.where((meanings == BLANK).any(axis=0), BLANK, meanings[0])


def _seen(cells: Cells, config: TestConfig) -> Mask:
    unseen = {text for text, code in declared_codes(config).items() if code == Code.NOT_PRESENTED}
    return cells.where([code_of(label) not in {"", *unseen} for label in cells.labels])
