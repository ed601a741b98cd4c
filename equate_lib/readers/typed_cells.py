"""A column of typed cells, as a workbook or a statistics package gives them, as text."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from equate_lib.readers.columns import Column, from_texts


def text_column(cells: Sequence[object], text_of: Callable[[object], str]) -> Column:
    """Scores take few distinct values, so each number is turned into text once."""
    if not set(map(type, cells)) <= {float, type(None)}:
        return from_texts([text_of(cell) for cell in cells])
    numbers = pa.array(cells, pa.float64()).dictionary_encode(null_encoding="encode")
    return from_texts([text_of(x) for x in numbers.dictionary.to_pylist()]).take(numbers.indices)
