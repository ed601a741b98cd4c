"""Text with commas, semicolons, tabs or pipes between its cells."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from equate_lib.errors import Problems
from equate_lib.readers import limits
from equate_lib.readers.columns import Column, Integers
from equate_lib.readers.files import empty_file, load_text, reading
from equate_lib.readers.header import (
    HEAD_ROWS,
    Grid,
    find_header,
    matches,
    no_header,
    no_rows,
    reach,
    typical,
)

_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(rb'"?sep=([\t -~])"?[,;\t]*[\r\n]', re.IGNORECASE)
_FILLED = re.compile(rb"[^\s,;|]")
_RAGGED_ROWS_SHOWN = 10


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]  # as wide as the rows below it
    header_row: int
    header_lines: int  # from the top of the file to the end of the header
    merit: tuple[int, ...]  # how well this separator explains the first rows


def read_delimited(path: Path, label: str, expect: Collection[str]) -> Grid:
    content = load_text(path, label).encode()
    if not _FILLED.search(content):
        raise empty_file(label)
    layout = _find_layout(content, label, expect)
    content = _without_empty_tail(content, layout.separator)
    start = sum(len(line.encode()) for line in islice(_lines(content, label), layout.header_lines))
    line_count = _count_lines(content, start)
    limits.require_shape(line_count, reach(layout.header), label)
    if not _FILLED.search(content, start):
        raise no_rows(label)

    columns = _read_regular(content, start, line_count, layout)
    if columns is not None:
        return Grid(layout.header, columns, np.arange(line_count) + layout.header_row + 1)
    body, row_numbers = _make_regular(content[start:], layout, label)
    header = layout.header[: reach(layout.header)]
    with reading(label, "a table", pa.ArrowInvalid):
        return Grid(header, _parse(pa.py_buffer(body), layout.separator, len(header)), row_numbers)


def _lines(content: bytes, label: str) -> Iterator[str]:
    stream = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    while line := stream.readline(limits.MAX_LINE_BYTES + 1):
        limits.require_within(len(line), limits.MAX_LINE_BYTES, "characters in one line", label)
        yield line


def _without_empty_tail(content: bytes, separator: str) -> bytes:
    """Empty rows at the end are common, and need not send a large file the slow way."""
    tail = content[-limits.MAX_LINE_BYTES :]
    unfilled = tail[len(tail.rstrip(b" \t\r\n" + separator.encode())) :]
    surplus = sum(map(len, unfilled.splitlines(keepends=True)[1:]))
    return content[: len(content) - surplus]


def _count_lines(content: bytes, start: int) -> int:
    # In blocks that stay in cache, this is several times faster than bytes.count.
    blocks = np.array_split(np.frombuffer(content, np.uint8)[start:], len(content) // 2**18 + 1)
    breaks = max(sum(int(np.count_nonzero(block == end)) for block in blocks) for end in b"\n\r")
    return breaks + (not content.endswith((b"\n", b"\r")))


def _find_layout(content: bytes, label: str, expect: Collection[str]) -> _Layout:
    declared = _DECLARED_SEPARATOR.match(content)
    lines = list(islice(_lines(content, label), HEAD_ROWS))
    if declared:
        lines[0] = ""
    separators = declared[1].decode() if declared else _SEPARATORS
    layouts = [found for each in separators if (found := _try_separator(lines, each, expect))]
    if not layouts:
        raise no_header(label, expect)
    return max(layouts, key=lambda layout: layout.merit)


def _try_separator(lines: list[str], separator: str, expect: Collection[str]) -> _Layout | None:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    head, ends = [], []
    # A row that cannot be split is reported later, once the right separator is known.
    with suppress(csv.Error):
        for row in reader:
            head.append(row)
            ends.append(reader.line_num)
    at = find_header(head, expect)
    if at is None:
        return None
    width = reach(head[at])
    below = [row for row in head[at + 1 :] if reach(row)]
    agreeing = sum(reach(row) <= width <= len(row) for row in below)
    spare = typical(map(len, below)) - width if below else 0
    merit = (matches(head[at], expect), width > 1, agreeing, width)
    return _Layout(separator, head[at][:width] + [""] * spare, at + 1, ends[at], merit)


def _parse(body: pa.Buffer, separator: str, width: int) -> list[Column]:
    names = [str(position) for position in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    return list(table.columns)


def _read_regular(
    content: bytes, start: int, line_count: int, layout: _Layout
) -> list[Column] | None:
    """The columns, if every line is one row of the same width and its quotes are plain."""
    width = len(layout.header)
    # Arrow fills out empty lines, which would take much memory if there were little else.
    if width > limits.MAX_COLUMNS or line_count * width > 4 * len(content):
        return None
    if content.find(b'"', start) >= 0:
        # Arrow keeps quotes that follow a space, and lets the file's end close a quote.
        tail = content[max(start, len(content) - limits.MAX_LINE_BYTES) :]
        if tail.splitlines()[-1].count(b'"') % 2 or (b" " in content and b' "' in content):
            return None
    try:
        columns = _parse(pa.py_buffer(content)[start:], layout.separator, width)
    except pa.ArrowInvalid:
        return None
    return columns if len(columns[0]) == line_count else None


def _make_regular(body: bytes, layout: _Layout, label: str) -> tuple[bytes, Integers]:
    """Go row by row, to even out harmless differences and to name the rows that are at fault."""
    edge = re.escape(layout.separator.encode()) + rb"\r\n"
    body = re.sub(rb'(?<![^%b]) *+("(?:[^"]++|"")*+") *+(?![^%b])' % (edge, edge), rb"\1", body)
    width = reach(layout.header)
    regular = io.StringIO()
    writer = csv.writer(regular, delimiter=layout.separator)
    problems = Problems()
    row_numbers = []
    number = layout.header_row
    try:
        for row in csv.reader(_lines(body, label), delimiter=layout.separator, strict=True):
            number += 1
            filled = reach(row)
            if filled and filled <= width <= len(row):
                writer.writerow(row[:width])
                row_numbers.append(number)
            elif filled and len(problems.found) == _RAGGED_ROWS_SHOWN:
                problems.add(f"{label} has more such rows, from row {number} on.")
                break
            elif filled:
                problems.add(_ragged(f"{label}, row {number}", len(row), width))
    except csv.Error:
        problems.add(
            f"{label}, row {number + 1}: a quote is not closed at the end of its cell, or the "
            "cell is far too long. Close or remove the quote."
        )
    problems.raise_any()
    if not row_numbers:
        raise no_rows(label)
    return regular.getvalue().encode(), np.array(row_numbers)


def _ragged(place: str, found: int, width: int) -> str:
    remedy = (
        "Complete or remove the row, and check that the file was not cut off."
        if found < width
        else "Give every column a header, and put quotes around cells that hold the separator."
    )
    return f"{place}: {found} {'cell' if found == 1 else 'cells'} under {width} headers. {remedy}"
