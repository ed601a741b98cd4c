"""How large a table may be. Each limit lies well above what a large state brings."""

from equate_lib.errors import InputError

MAX_ROWS = 200_000_000  # 5,000,000 students with 40 responses each, in a long file
MAX_COLUMNS = 5_000
MAX_ROW_CELLS = 16_384  # filled or not: the width of a spreadsheet
MAX_TEXT_BYTES = 4_000_000_000
MAX_LINE_BYTES = 1_000_000
MAX_SMALL_FILE_BYTES = 50_000_000
# Every cell of a sheet, filled or not, is held in memory at once. Calamine stops here too.
MAX_SHEET_CELLS = 100_000_000
# Even sparse response files shrink less than 100 times. Small files may shrink at will.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE_BYTES = 16_000_000


def require_within(found: int, limit: int, unit: str, label: str) -> None:
    if found > limit:
        raise InputError(
            f"{label} has at least {found:,} {unit}, and the limit is {limit:,}. "
            "Check that it is the right file, and remove what is not needed."
        )


def require_shape(rows: int, columns: int, label: str) -> None:
    require_within(rows, MAX_ROWS, "rows", label)
    require_within(columns, MAX_COLUMNS, "columns", label)


def require_padding(cells: int, text_bytes: int, label: str) -> None:
    """Refuse text whose empty or short rows would fill the memory once they are padded."""
    most = max(MAX_SHEET_CELLS, 4 * text_bytes)
    require_within(cells, most, "cells, counting those of empty rows", label)


def require_expansion(unpacked: int, packed: int, label: str) -> None:
    """Refuse compressed content that is too large, or that grows as no real table does."""
    require_within(unpacked, MAX_TEXT_BYTES, "bytes of content", label)
    if unpacked > max(EXPANSION_ALLOWANCE_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{label} expands to more than {MAX_EXPANSION} times its size, which is the limit. "
            "Check that it is the right file. If it is, supply it as uncompressed text."
        )
