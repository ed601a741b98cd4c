"""Excel and OpenDocument workbooks."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from equate_lib.errors import InputError, listing
from equate_lib.readers import limits
from equate_lib.readers.cells import as_text, fold
from equate_lib.readers.files import reading, require_file
from equate_lib.readers.header import HEAD_ROWS, Grid, find_header, no_header
from equate_lib.readers.sheet_markup import Markup, as_shown, read_markup
from equate_lib.readers.typed_cells import text_column

_FAULTS = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ParseError)


def read_workbook(
    path: Path, label: str, expect: Collection[str], sheet: str | None, *, as_format_2: bool
) -> Grid:
    require_file(path, label)
    with reading(label, "a workbook", *_FAULTS):
        is_archive = zipfile.is_zipfile(path)
        if is_archive:
            _require_modest_archive(path, label)
        with _open(path, label) as workbook:
            shown, hidden = _sheet_names(workbook, label, sheet)
            if as_format_2:
                shown, hidden = [*shown, *hidden], []
            cells, at = _find_table(workbook, label, expect, shown, hidden)
        markup = Markup()
        if is_archive and not as_format_2:
            with zipfile.ZipFile(path) as archive:
                markup = read_markup(archive, cells.name)
    rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
    for (row, column), pattern in markup.padded.items():
        if row < len(rows) and column < len(rows[row]) and _is_number(rows[row][column]):
            rows[row][column] = as_shown(as_text(rows[row][column]), pattern)
    blank = [""] * len(rows[at])
    kept = [index for index in range(at, len(rows)) if rows[index] != blank]
    header, columns = [], []
    for texts in zip(*(rows[index] for index in kept), strict=True):
        header.append(_text(texts[0]))
        columns.append(text_column(texts[1:], _text))
    return Grid(header, columns, np.array(kept)[1:] + 1, _unusable(markup, at, label))


def _find_table(
    workbook: CalamineWorkbook,
    label: str,
    expect: Collection[str],
    shown: list[str],
    hidden: list[str],
) -> tuple[CalamineSheet, int]:
    """The one sheet that holds the table, and its header's index."""

    def with_table(names: list[str]) -> dict[str, tuple[CalamineSheet, int]]:
        sheets = (_load_sheet(workbook, name, label) for name in names)
        headed = ((cells, _header_index(cells, label, expect)) for cells in sheets)
        return {cells.name: (cells, at) for cells, at in headed if at is not None}

    found = with_table(shown)
    if len(found) > 1:
        raise InputError(
            f"{label} has several sheets that could hold the table: {listing(found)}. "
            "Name the sheet to read."
        )
    if found:
        return next(iter(found.values()))
    if unseen := with_table(hidden):
        raise InputError(
            f"{label}: only the hidden sheet {listing(unseen)} has a header with the expected "
            "names, and it may be out of date. Correct the header of the sheet that you see, or "
            "name the hidden one under sheet."
        )
    raise no_header(label, expect)


def _unusable(markup: Markup, header_row: int, label: str) -> dict[int, str]:
    """A formula without a value matters only in a column that is read."""
    faults: dict[int, str] = {}
    for row, column in markup.uncalculated:
        if row >= header_row and column not in faults:
            faults[column] = (
                f"{label}, row {row + 1}: a formula has no stored value, as when a script wrote "
                "the workbook. Open it in a spreadsheet program and save it."
            )
            if row == header_row:
                raise InputError(faults[column])
    return faults


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float)


def _text(cell: object) -> str:
    # A failed formula keeps its text, such as #REF!, so that it cannot pass for a blank.
    return cell.value if isinstance(cell, CellError) else as_text(cell)


def _open(path: Path, label: str) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_path(path)
    except PasswordError:
        raise InputError(f"{label} is protected by a password. Save a copy without it.") from None


def _sheet_names(
    workbook: CalamineWorkbook, label: str, sheet: str | None
) -> tuple[list[str], list[str]]:
    """The sheets to read, and the hidden ones that are passed over."""
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if sheet is None:
        shown = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        return shown, [name for name in names if name not in shown]
    if chosen := [name for name in names if fold(name) == fold(sheet)]:
        return chosen, []
    raise InputError(f"{label} has no sheet {sheet}. Name one of these: {listing(names)}.")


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
