"""Parquet, SPSS and SAS files, which name their own columns."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from equate_lib.errors import InputError, Problems
from equate_lib.readers import limits
from equate_lib.readers.cells import as_text
from equate_lib.readers.columns import Column, from_texts, whole
from equate_lib.readers.files import reading, require_file
from equate_lib.readers.header import Grid

_PANDAS_ROW_NUMBERS = "__index_level_0__"


def read_parquet(path: Path, label: str) -> Grid:
    import pyarrow.parquet

    require_file(path, label)
    with reading(label, "Parquet", pa.ArrowException), pyarrow.parquet.ParquetFile(path) as file:
        about = file.metadata
        _require_size(about.num_rows, about.num_columns, label)
        unpacked = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        limits.require_expansion(unpacked, path.stat().st_size, label)
        table = file.read()
    problems = Problems()
    header, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name == _PANDAS_ROW_NUMBERS:
            continue
        try:
            columns.append(_text_column(column))
            header.append(name)
        except pa.ArrowException:
            problems.add(
                f"{label}, column {name}: values of type {column.type} are neither text nor "
                "numbers. Export the file without this column."
            )
    problems.raise_any()
    return Grid(header, columns, np.arange(table.num_rows) + 1)


def read_spss_or_sas(path: Path, label: str) -> Grid:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"{label} is an SPSS or SAS file. Install the extra spss-sas "
            "(pip install 'equate[spss-sas]'), or export the file as CSV."
        ) from None

    require_file(path, label)
    # Without user_missing, codes declared as missing, such as omits, would turn into blanks.
    read, options = {
        ".sav": (pyreadstat.read_sav, {"user_missing": True}),
        ".sas7bdat": (pyreadstat.read_sas7bdat, {"user_missing": True}),
        ".xpt": (pyreadstat.read_xport, {}),
    }[path.suffix.lower()]
    faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)
    with reading(label, "an SPSS or SAS file", *faults):
        _, about = read(path, metadataonly=True, output_format="dict")
        _require_size(about.number_rows or 0, about.number_columns, label)
        values, _ = read(path, output_format="dict", **options)
    columns = [from_texts([as_text(cell) for cell in column]) for column in values.values()]
    return Grid(list(values), columns, np.arange(len(columns[0]) if columns else 0) + 1)


def _require_size(rows: int, columns: int, label: str) -> None:
    limits.require_shape(rows, columns, label)
    # As text, a cell and its separator would take two bytes.
    limits.require_within(rows * columns, limits.MAX_TEXT_BYTES // 2, "cells", label)


def _text_column(column: Column) -> Column:
    if pa.types.is_floating(column.type):
        # Arrow would write a long id with an exponent.
        encoded = whole(column).dictionary_encode()
        labels = encoded.dictionary.cast(pa.string()).to_pylist()
        column = from_texts([as_text(float(label)) for label in labels]).take(encoded.indices)
    return column.cast(pa.string()).fill_null("")
