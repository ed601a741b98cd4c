"""Operations on Arrow columns of text.

They go through buffers because `pyarrow.array` and `to_numpy` import pandas, which takes longer
than reading most files.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Column: TypeAlias = Any  # a pyarrow Array or ChunkedArray of text, without nulls
Integers: TypeAlias = NDArray[np.integer[Any]]

_SHORT_OFFSET_LIMIT = 2**31
# No cell of one byte holds it, since it never occurs in UTF-8.
_EMPTY = 0xFF


def from_offsets(content: bytes, offsets: Integers) -> Column:
    """The cells that lie between successive offsets into UTF-8 content."""
    short = len(content) < _SHORT_OFFSET_LIMIT
    kind, width = (pa.string(), np.int32) if short else (pa.large_string(), np.int64)
    buffers = [None, pa.py_buffer(offsets.astype(width, copy=False)), pa.py_buffer(content)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)


def from_texts(texts: Sequence[str]) -> Column:
    encoded = [text.encode() for text in texts]
    return from_offsets(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def whole(column: Column) -> Column:
    """The column as a single array."""
    if isinstance(column, pa.Array):
        return column
    if column.get_total_buffer_size() >= _SHORT_OFFSET_LIMIT:
        column = column.cast(pa.large_string())
    return column.combine_chunks()


def trimmed(column: Column) -> Column:
    return pc.utf8_trim_whitespace(whole(column))


def lengths(column: Column) -> Integers:
    """The number of characters in each cell."""
    return _integers(pc.utf8_length(whole(column)))


def take(column: Column, rows: Integers) -> Column:
    """The cells of the given rows, which are in rising order."""
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        return column.slice(int(rows[0]), len(rows))
    buffers = [None, pa.py_buffer(rows.astype(np.int64, copy=False))]
    return whole(column).take(pa.Array.from_buffers(pa.int64(), len(rows), buffers))


def encode(column: Column) -> tuple[list[str], Integers]:
    """The untrimmed labels that occur, and each row's index into them."""
    array = whole(column)
    content, offsets = _content(array)
    if len(content) <= len(array):
        sizes = np.diff(offsets)
        if sizes.max() <= 1:
            return _encode_bytes(content, sizes)
    encoded = array.dictionary_encode()
    return encoded.dictionary.to_pylist(), _integers(encoded.indices)


def characters(column: Column, count: int) -> list[Column]:
    """One column for each of the first positions in the cells, with spaces past their ends."""
    strings = pc.utf8_rpad(pc.utf8_slice_codeunits(whole(column), 0, count), count)
    content, _ = _content(strings)
    if not content.isascii():
        return [pc.utf8_slice_codeunits(strings, at, at + 1) for at in range(count)]
    offsets = np.arange(len(strings) + 1, dtype=np.int32)
    matrix = np.frombuffer(content, np.uint8).reshape(len(strings), count)
    return [from_offsets(position.tobytes(), offsets) for position in matrix.T]


def _encode_bytes(content: bytes, sizes: Integers) -> tuple[list[str], Integers]:
    """Cells of at most one byte need no hashing: the byte itself tells the label."""
    if len(content) < len(sizes):
        cells = np.full(len(sizes), _EMPTY, np.uint8)
        cells[sizes == 1] = np.frombuffer(content, np.uint8)
        content = cells.tobytes()
    values = np.frombuffer(content, np.uint8)
    span = range(values.min(), int(values.max()) + 1)
    present = bytes(byte for byte in span if byte in content)
    labels = ["" if byte == _EMPTY else chr(byte) for byte in present]
    if len(present) == len(span):
        return labels, values - span.start
    indices = content.translate(bytes.maketrans(present, bytes(range(len(present)))))
    return labels, np.frombuffer(indices, np.uint8)


def _content(array: Column) -> tuple[bytes, Integers]:
    _, offset_buffer, content = array.buffers()
    width = np.int32 if array.type == pa.string() else np.int64
    offsets: Integers = np.frombuffer(offset_buffer, width, array.offset + len(array) + 1)
    offsets = offsets[array.offset :]
    return content[int(offsets[0]) : int(offsets[-1])].to_pybytes(), offsets


def _integers(array: Any) -> Integers:
    values = np.frombuffer(array.buffers()[1], str(array.type), array.offset + len(array))
    return values[array.offset :]
