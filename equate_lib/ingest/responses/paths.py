"""The path that each student took through a multistage form, where the file does not say."""

import numpy as np

from equate_lib.arrays import Integers
from equate_lib.config.schema import TestConfig
from equate_lib.design import Code, Form
from equate_lib.errors import InputError
from equate_lib.ingest.responses.response_file import ResponseFile
from equate_lib.ingest.test_map.spelling import code_of, declared_codes
from equate_lib.readers.table import fold


def paths_taken(responses: ResponseFile, form: Form, config: TestConfig) -> Integers:
    """(person,): the first of the form's paths that has every item with a response or a code.

    A student who left a whole stage blank fits several, and so gets that stage's first module.
    """
    unseen = {text for text, code in declared_codes(config).items() if code == Code.NOT_PRESENTED}
    fits = np.ones((len(form.versions), len(responses)), bool)
    for id, entry in form.entries.items():
        if entry.versions and (cells := responses.items.get(fold(id))):
            seen = cells.where([code_of(label) not in {"", *unseen} for label in cells.labels])
            fits[[path not in entry.versions for path in form.versions]] &= ~seen
    if (astray := fits.sum(axis=0) == 0).any():
        raise InputError(
            f"{responses.place(astray)}: no path of form {form.name} has all the items that the "
            "student answered. Correct the modules in the map, or the routing."
        )
    paths: Integers = fits.argmax(axis=0).astype(np.int16)
    return paths
