"""Text with commas, semicolons, tabs or bars between its cells.

CleverCSV finds the separator, and Arrow parses every row.
"""

import io
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from pyarrow.csv import InvalidRow

from equate_lib.arrays import Integers, Mask
from equate_lib.errors import InputError, Problems
from equate_lib.readers import limits
from equate_lib.readers.columns import lengths, trimmed
from equate_lib.readers.files import empty_file, load_text, reading
from equate_lib.readers.header import HEAD_ROWS, Grid, filled_width, find_header, no_header, typical

_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=([\t -~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_FILLED = re.compile(r"[^\s,;|]")
# CleverCSV takes about a second for a megabyte.
_SAMPLE_CHARACTERS = 12_000
_UNEVEN_ROWS_SHOWN = 10


@dataclass(frozen=True)
class _Source:
    label: str
    content: bytes  # UTF-8 that ends in a line break
    separator: str


def read_delimited(path: Path, label: str, expect: Collection[str], *, as_format_2: bool) -> Grid:
    source = _load(path, label, as_format_2=as_format_2)
    with reading(label, "a table", pa.ArrowInvalid):
        head = _parse_head(source)
        at = find_header(head, expect)
        if at is None:
            raise no_header(label, expect, source.separator)
        header = head[at][: filled_width(head[at])]
        limits.require_shape(0, len(header), label)
        # Spreadsheets often save empty columns to the right of a table.
        width = max(len(header), typical(len(row) for row in head[at:] if filled_width(row)))
        table, row_numbers = _parse_body(source, at + 1, len(header), width)
    return Grid(header + [""] * (width - len(header)), table.columns, row_numbers)


def _load(path: Path, label: str, *, as_format_2: bool) -> _Source:
    text = load_text(path, label, as_format_2=as_format_2)
    if not _FILLED.search(text):
        raise empty_file(label)
    declared = _DECLARED_SEPARATOR.match(text)
    if declared:
        text = text[declared.end() :]
    if not text.endswith(("\n", "\r")):
        text += "\n"
    content = text.encode()
    separator = declared[1] if declared else _find_separator(content, label)
    if b'"' in content and b" " in content and b' "' in content and separator != " ":
        # Arrow would keep quotes that follow a space as part of the cell.
        content = _quoted_cell(separator).sub(rb"\1", content)
    return _Source(label, content, separator)


def _find_separator(content: bytes, label: str) -> str:
    # Slow to import, and a rerun with nothing changed reads no table.
    import clevercsv

    sample = ""
    for line in _first_lines(content, 2 * HEAD_ROWS, label):
        if _FILLED.search(line) and len(sample) < _SAMPLE_CHARACTERS:
            sample += line
    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS, method="consistency")
    if dialect is None:
        raise InputError(
            f"{label}: the first rows do not show whether commas, semicolons, tabs or bars part "
            "the cells. Name the separator in a first line of its own, such as 'sep=;'."
        )
    # A table of one column has no separator.
    return dialect.delimiter or ","


def _first_lines(content: bytes, count: int, label: str) -> list[str]:
    stream = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    lines = [stream.readline(limits.MAX_LINE_BYTES + 1) for _ in range(count)]
    longest = max(map(len, lines))
    limits.require_within(longest, limits.MAX_LINE_BYTES, "characters in one line", label)
    return lines


def _parse(
    source: _Source, width: int, skip: int = 0, uneven: list[InvalidRow] | None = None
) -> pa.Table:
    """The rows of `width` cells. Any other row is added to `uneven`, or else is an ArrowInvalid."""

    def set_aside(row: InvalidRow) -> str:
        assert uneven is not None
        uneven.append(row)
        return "skip"

    limits.require_within(width, limits.MAX_ROW_CELLS, "cells in one row", source.label)
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(source.content),
        pyarrow.csv.ReadOptions(
            column_names=names,
            skip_rows_after_names=skip,
            # Arrow knows the numbers of the rows only when it works on one thread.
            use_threads=uneven is None,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=source.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=None if uneven is None else set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )


def _parse_padded(source: _Source, rows: Sequence[InvalidRow], width: int) -> pa.Table:
    """Rows of uneven length, filled out with empty cells to `width` or to the longest of them."""
    width = max(width, *(row.actual_columns for row in rows))
    limits.require_padding(len(rows) * width, len(source.content), source.label)
    lines = (row.text + source.separator * (width - row.actual_columns) + "\n" for row in rows)
    return _parse(_Source(source.label, "".join(lines).encode(), source.separator), width)


def _parse_head(source: _Source) -> list[list[str]]:
    """The first rows, each with as many cells as it has."""

    lines = _first_lines(source.content, HEAD_ROWS, source.label)
    # This closes a quote that is still open, and is otherwise an empty row.
    content = "".join([*lines, '"\n']).encode()
    longer: list[InvalidRow] = []
    single = _parse(_Source(source.label, content, source.separator), 1, uneven=longer)
    head = [[cell] for cell in single.column(0).to_pylist()]
    if longer:
        columns = _parse_padded(source, longer, 1).to_pydict().values()
        for row, cells in zip(longer, zip(*columns, strict=True), strict=True):
            head.insert(row.number - 1, list(cells[: row.actual_columns]))
    return head


def _parse_body(
    source: _Source, header_row: int, headers: int, width: int
) -> tuple[pa.Table, Integers]:
    """The rows below the header, with their numbers in the file."""
    line_count = _count_lines(source.content) - header_row
    limits.require_shape(line_count, 0, source.label)
    limits.require_padding(line_count * width, len(source.content), source.label)
    with suppress(pa.ArrowInvalid):
        table = _parse(source, width, header_row)
        if len(table) == line_count and not _may_end_in_quote(source.content):
            return table, np.arange(header_row + 1, header_row + 1 + line_count, dtype=np.int32)

    # Some row is uneven, or a quote runs over a line break.
    _require_closed_quotes(source, header_row)
    uneven: list[InvalidRow] = []
    table = _parse(source, width, header_row, uneven)
    row_numbers = np.arange(len(table) + len(uneven)) + header_row + 1
    if not uneven:
        return table, row_numbers
    padded = _parse_padded(source, uneven, width)
    _require_whole_rows(uneven, padded, headers, source.label)
    uneven_numbers = np.array([row.number for row in uneven])
    order = np.argsort(np.concatenate([np.setdiff1d(row_numbers, uneven_numbers), uneven_numbers]))
    return pa.concat_tables([table, padded.select(range(width))]).take(order), row_numbers


def _count_lines(content: bytes) -> int:
    # In blocks that stay in cache, this is several times faster than bytes.count.
    blocks = np.array_split(np.frombuffer(content, np.uint8), len(content) // 2**18 + 1)
    return sum(int(np.count_nonzero(block == content[-1])) for block in blocks)


def _may_end_in_quote(content: bytes) -> bool:
    return content[-limits.MAX_LINE_BYTES :].splitlines()[-1].count(b'"') % 2 == 1


def _quoted_cell(separator: str) -> re.Pattern[bytes]:
    """Matches a whole cell in quotes, and captures it without the spaces around it."""
    edge = re.escape(separator.encode()) + rb"\r\n"
    return re.compile(rb'(?<![^%b]) *+("(?:[^"]++|"")*+") *+(?![^%b])' % (edge, edge))


def _require_closed_quotes(source: _Source, header_row: int) -> None:
    """Arrow lets an open quote run on, which would swallow the rows after it."""
    if b'"' not in source.content:
        return
    lines = _quoted_cell(source.separator).sub(b"_", source.content).splitlines()
    opening = source.separator.encode() + b'"'
    for number, line in enumerate(lines[header_row:], header_row + 1):
        if line.startswith(b'"') or opening in line:
            raise InputError(
                f"{source.label}, row {number}: a quote is not closed at the end of its cell. "
                "Close or remove the quote."
            )


def _require_whole_rows(
    rows: Sequence[InvalidRow], padded: pa.Table, headers: int, label: str
) -> None:
    """Refuse rows that stop before the last header, or that have something in a cell past it."""
    filled: Mask = np.array([lengths(trimmed(column)) > 0 for column in padded.columns])
    short = np.array([row.actual_columns < headers for row in rows]) & filled.any(axis=0)
    overlong = filled[headers:].any(axis=0)
    faulty = [rows[index] for index in np.flatnonzero(short | overlong).tolist()]
    problems = Problems()
    for row in faulty[:_UNEVEN_ROWS_SHOWN]:
        if row.actual_columns < headers:
            remedy = "Complete or remove the row, and check that the file was not cut off."
        else:
            remedy = "Give every column a header, and put quotes around cells with the separator."
        cells = "1 cell" if row.actual_columns == 1 else f"{row.actual_columns} cells"
        problems.add(f"{label}, row {row.number}: {cells} under {headers} headers. {remedy}")
    if len(faulty) > _UNEVEN_ROWS_SHOWN:
        problems.add(
            f"{label} has more such rows, from row {faulty[_UNEVEN_ROWS_SHOWN].number} on."
        )
    problems.raise_any()
