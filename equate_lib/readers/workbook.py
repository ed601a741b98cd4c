"""Excel and OpenDocument workbooks."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
)

from equate_lib.errors import InputError, listing
from equate_lib.readers import limits
from equate_lib.readers.cells import as_text, fold
from equate_lib.readers.columns import from_texts
from equate_lib.readers.files import reading, require_file
from equate_lib.readers.header import HEAD_ROWS, Grid, find_header, no_header

_FAULTS = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def read_workbook(path: Path, label: str, expect: Collection[str], sheet: str | None) -> Grid:
    require_file(path, label)
    with reading(label, "a workbook", *_FAULTS):
        if zipfile.is_zipfile(path):
            _require_modest_archive(path, label)
        with _open(path, label) as workbook:
            found = {}
            for name in _sheet_names(workbook, label, sheet):
                cells = _load_sheet(workbook, name, label)
                at = _header_index(cells, label, expect)
                if at is not None:
                    found[name] = cells, at
    if not found:
        raise no_header(label, expect)
    if len(found) > 1:
        raise InputError(
            f"{label} has several sheets that could hold the table: {listing(found)}. "
            "Name the sheet to read."
        )
    [(cells, at)] = found.values()
    rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
    kept = [index for index in range(at, len(rows)) if rows[index].count("") < len(rows[index])]
    header, columns = [], []
    for column in zip(*(rows[index] for index in kept), strict=True):
        header.append(_text(column[0]))
        columns.append(from_texts([_text(cell) for cell in column[1:]]))
    return Grid(header, columns, np.array(kept)[1:] + 1)


def _text(cell: object) -> str:
    # A failed formula keeps its text, such as #REF!, so that it cannot pass for a blank.
    return cell.value if isinstance(cell, CellError) else as_text(cell)


def _open(path: Path, label: str) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_path(path)
    except PasswordError:
        raise InputError(f"{label} is protected by a password. Save a copy without it.") from None


def _sheet_names(workbook: CalamineWorkbook, label: str, sheet: str | None) -> list[str]:
    names = [each.name for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    chosen = [name for name in names if sheet is None or fold(name) == fold(sheet)]
    if sheet is not None and not chosen:
        raise InputError(f"{label} has no sheet {sheet}. Name one of these: {listing(names)}.")
    return chosen


def _load_sheet(workbook: CalamineWorkbook, name: str, label: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        if "limit exceeded" not in str(error):
            raise
        raise InputError(
            f"{label}, sheet {name}: the filled cells span more than the limit of "
            f"{limits.MAX_SHEET_CELLS:,}. Delete stray cells far from the table, or save it as CSV."
        ) from None


def _header_index(cells: CalamineSheet, label: str, expect: Collection[str]) -> int | None:
    if cells.end is None:
        return None
    rows, columns = cells.end[0] + 1, cells.end[1] + 1
    limits.require_shape(rows, columns, label)
    limits.require_within(rows * columns, limits.MAX_SHEET_CELLS, "cells in one sheet", label)
    head = cells.to_python(skip_empty_area=False, nrows=HEAD_ROWS)
    return find_header([[as_text(cell) for cell in row] for row in head], expect)


def _require_modest_archive(path: Path, label: str) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.require_expansion(unpacked, path.stat().st_size, label)
        # The sizes above are only claims until the checksums bear them out.
        if archive.testzip() is not None:
            raise zipfile.BadZipFile
