"""Parquet, SPSS and SAS files, which name their own columns."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from equate_lib.errors import InputError, Problems
from equate_lib.readers import limits
from equate_lib.readers.cells import as_text, fold
from equate_lib.readers.columns import Column, from_texts, whole
from equate_lib.readers.files import reading, require_file
from equate_lib.readers.header import Grid
from equate_lib.readers.typed_cells import text_column

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
# SAS's Z6. and SPSS's N6 show a number with leading zeros.
_PADDED_FORMAT = re.compile(r"[ZN](\d+)(\.0?)?")
_SPECIAL_MISSING = np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ_", np.uint8)
_XPORT_RECORD_BYTES = 80


def read_parquet(path: Path, label: str, index_as: str) -> Grid:
    import pyarrow.parquet

    require_file(path, label)
    with reading(label, "Parquet", pa.ArrowException), pyarrow.parquet.ParquetFile(path) as file:
        about = file.metadata
        _require_size(about.num_rows, about.num_columns, label)
        unpacked = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        limits.require_expansion(unpacked, path.stat().st_size, label)
        table = file.read()
    with reading(label, "Parquet", pa.ArrowException, ValueError, KeyError, TypeError):
        table = _with_index(table, index_as)
    problems = Problems()
    header, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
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


def _with_index(table: pa.Table, index_as: str) -> pa.Table:
    """With the index that pandas wrote as a column, unless it only numbers the rows."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        # Evenly spaced ids are stored as their range alone.
        if isinstance(index, dict) and index["name"] and index["name"] not in table.column_names:
            ids = index["start"] + index["step"] * np.arange(table.num_rows)
            if len(range(index["start"], index["stop"], index["step"])) == table.num_rows:
                table = table.append_column(str(index["name"]), pa.array(ids))
    unnamed = list(filter(_UNNAMED_INDEX.fullmatch, table.column_names))
    rest = table.drop_columns(unnamed)
    if len(unnamed) != 1 or fold(index_as) in map(fold, rest.column_names):
        return rest
    index = table[unnamed[0]]
    # Whole numbers may be the row numbers that a filter left, with the ids in a column.
    if pa.types.is_integer(index.type) and any(len(x.unique()) == len(x) for x in rest.columns):
        return rest
    return rest.add_column(0, index_as, index)


def read_spss_or_sas(path: Path, label: str, *, as_format_2: bool) -> Grid:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"{label} is an SPSS or SAS file. Install the extra spss-sas "
            "(pip install 'equate[spss-sas]'), or export the file as CSV."
        ) from None

    require_file(path, label)
    suffix = path.suffix.lower()
    # Without user_missing, codes declared as missing, such as omits, would turn into blanks.
    read, options = {
        ".sav": (pyreadstat.read_sav, {"user_missing": True}),
        ".zsav": (pyreadstat.read_sav, {"user_missing": True}),
        ".sas7bdat": (pyreadstat.read_sas7bdat, {"user_missing": True}),
        ".xpt": (pyreadstat.read_xport, {}),
    }[suffix]
    faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)
    with reading(label, "an SPSS or SAS file", *faults):
        _, about = read(path, metadataonly=True, output_format="dict")
        _require_size(about.number_rows or 0, about.number_columns, label)
        values, about = read(path, output_format="dict", **options)
        if suffix == ".xpt" and not as_format_2:
            _restore_special_missing(path, values, about)
    formats = {} if as_format_2 else about.original_variable_types
    columns = [_as_shown(cells, formats.get(name) or "") for name, cells in values.items()]
    return Grid(list(values), columns, np.arange(len(columns[0]) if columns else 0) + 1)


def _restore_special_missing(path: Path, values: dict[str, list[object]], about: Any) -> None:
    """pyreadstat reads .A to .Z and ._ in a transport file as blanks.

    Such a number is stored as its letter followed by zeros (SAS technical note TS-140).
    """
    content = path.read_bytes()
    start = content.index(b"HEADER RECORD*******OBS") + _XPORT_RECORD_BYTES
    widths = [about.variable_storage_width[name] for name in values]
    rows = len(next(iter(values.values()), ()))
    records = np.frombuffer(content, np.uint8, rows * sum(widths), start).reshape(rows, sum(widths))
    for name, end, width in zip(values, np.cumsum(widths), widths, strict=True):
        if about.readstat_variable_types[name] != "string":
            stored = records[:, end - width : end]
            special = np.isin(stored[:, 0], _SPECIAL_MISSING) & ~stored[:, 1:].any(axis=1)
            for row in np.flatnonzero(special).tolist():
                values[name][row] = chr(stored[row, 0])


def _as_shown(cells: Sequence[object], shown_as: str) -> Column:
    padded = _PADDED_FORMAT.fullmatch(shown_as)

    def with_zeros(cell: object) -> str:
        text = as_text(cell)
        return text.zfill(int(padded[1])) if padded and text.isdecimal() else text

    return text_column(cells, with_zeros)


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
