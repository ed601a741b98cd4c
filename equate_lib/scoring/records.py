"""scores.csv: a row for each student. It is the one table that belongs under private/."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from equate_lib.results.schema import FORMULA_START


def write_records(
    path: Path, records: Mapping[str, pd.DataFrame], ids: Mapping[str, pa.Array]
) -> None:
    with path.open("wb") as stream:
        if not records:
            stream.write(b"form,id\n")
        for number, (form, frame) in enumerate(records.items()):
            columns = {"form": pa.repeat(form, len(frame)), "id": _as_text(ids[form])}
            for name, column in frame.round(6).items():
                values = pa.array(column)
                if pa.types.is_dictionary(values.type):
                    values = _as_text(values.dictionary.cast(pa.string())).take(values.indices)
                columns[str(name)] = values
            csv.write_csv(
                pa.table(columns),
                stream,
                csv.WriteOptions(include_header=not number, quoting_header="none"),
            )


def _as_text(values: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(values, FORMULA_START, r"'\1")
