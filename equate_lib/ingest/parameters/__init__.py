"""Item parameter files, ours and other programs', read into the parameter table."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from equate_lib.errors import InputError, Problems, listing
from equate_lib.ingest.parameters import flexmirt, mirt, parscale, plain, winsteps
from equate_lib.ingest.parameters.assembly import assemble
from equate_lib.ingest.parameters.recognition import recognise, refuse_look_alikes
from equate_lib.ingest.parameters.source import Source
from equate_lib.readers.table import fold

FORMATS = {
    "table": plain.read,
    "flexmirt": flexmirt.read,
    "parscale": parscale.read,
    "winsteps": winsteps.read,
    "mirt": mirt.read,
}
_ALWAYS_LOGISTIC = ("flexmirt", "winsteps", "mirt")


def read_parameters(
    path: Path,
    *,
    label: str,
    format: str | None = None,
    D: float | None = None,
    default_D: float | None = None,
    steps: Path | None = None,
    sheet: str | None = None,
    models: Mapping[str, str] = {},
    names: Mapping[str, str] = {},
) -> pd.DataFrame:
    """The checked parameter table, with each item's `row` in the file and its `min_score`.

    `D` and `models` (by folded item id) apply where the file does not say, and `D` must agree with
    it where it does. `default_D` stands in for `D` but need not agree. `names` turns the file's
    labels into item ids, and `steps` is the SFILE or SAFILE that goes with a Winsteps file.
    """
    renamed = {fold(old): new for old, new in names.items()}
    source = Source(path, label, D, D or default_D, steps, sheet, models, renamed, Problems())
    if format is not None and fold(format) not in FORMATS:
        raise InputError(f"{label}: `format: {format}` is not known. Use {listing(FORMATS)}.")
    refuse_look_alikes(source)
    format = recognise(source) if format is None else fold(format)
    if steps is not None and format != "winsteps":
        source.problems.add(
            f"{label} is read as {format}, and only Winsteps has a file of steps. Remove `steps`."
        )
    if D not in (None, 1) and format in _ALWAYS_LOGISTIC:
        source.problems.add(
            f"{label}: the config says `D: {D:g}`, but a {format} file has D = 1. Remove `D`."
        )
    with source.problems.gather():
        table = assemble(FORMATS[format](source), source)
    source.problems.raise_any()
    return table
