"""Operations on Arrow columns of text."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from equate_lib.arrays import Integers, Mask

Column: TypeAlias = Any  # a pyarrow Array or ChunkedArray of text, without nulls

_MOST_STRING_BYTES = 2**31


def from_texts(texts: Sequence[str]) -> Column:
    return pa.array(texts, pa.string())


def whole(column: Column) -> Column:
    """The column as a single array."""
    if isinstance(column, pa.Array):
        return column
    if column.get_total_buffer_size() >= _MOST_STRING_BYTES:
        column = column.cast(pa.large_string())
    return column.combine_chunks()


def trimmed(column: Column) -> Column:
    return pc.utf8_trim_whitespace(whole(column))


def lengths(column: Column) -> Integers:
    """The number of characters in each cell."""
    counts: Integers = pc.utf8_length(column).to_numpy()
    return counts


def blanks(column: Column) -> Mask:
    """The cells that hold nothing but white space."""
    is_blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))
    return np.asarray(is_blank, bool)


def take(column: Column, rows: Integers) -> Column:
    """The cells of the given rows, which are in rising order."""
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        return column.slice(int(rows[0]), len(rows))
    return whole(column).take(rows)


def encode(column: Column) -> tuple[list[str], Integers]:
    """The trimmed labels that occur, and each row's index into them."""
    array = whole(column)
    sizes = pc.min_max(pc.binary_length(array)).as_py()
    if sizes["max"] == 1:
        return _encode_bytes(pc.ascii_rpad(array, 1) if sizes["min"] == 0 else array)
    encoded = array.dictionary_encode()
    labels = [label.strip() for label in encoded.dictionary.to_pylist()]
    return labels, encoded.indices.to_numpy().astype(np.min_scalar_type(len(labels)))


def _encode_bytes(array: Column) -> tuple[list[str], Integers]:
    """Most columns of scores have a byte to a cell. Hashing them would double ingestion's time."""
    cells = _bytes(array)
    distinct = bytes(pc.unique(cells).to_pylist())
    indices = cells.tobytes().translate(bytes.maketrans(distinct, bytes(range(len(distinct)))))
    return [chr(byte).strip() for byte in distinct], np.frombuffer(indices, np.uint8)


def characters(column: Column, count: int) -> list[Column]:
    """One column for each of the first positions in the cells, with spaces past their ends."""
    strings = pc.utf8_rpad(pc.utf8_slice_codeunits(whole(column), 0, count), count)
    if not pc.all(pc.string_is_ascii(strings)).as_py():
        return [pc.utf8_slice_codeunits(strings, at, at + 1) for at in range(count)]
    # With a byte to a character, the strings are the rows of a matrix, which is far quicker to cut.
    matrix = _bytes(strings).reshape(len(strings), count)
    offsets = pa.py_buffer(np.arange(len(strings) + 1, dtype=np.int32))
    return [
        pa.StringArray.from_buffers(len(strings), offsets, pa.py_buffer(position.tobytes()))
        for position in matrix.T
    ]


def _bytes(array: Column) -> Integers:
    """The bytes of all the cells, one after another."""
    # The copy starts at the first cell, even if the array is a slice.
    return np.frombuffer(pa.concat_arrays([array]).buffers()[2], np.uint8)
