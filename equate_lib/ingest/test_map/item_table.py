"""The rows of a test map or of scoring rules, under our names for their columns."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from equate_lib.config.item_table_source import ItemTableSource
from equate_lib.errors import Problems, listing
from equate_lib.readers.table import fold, read_table


def read_rows(
    path: Path,
    label: str,
    source: ItemTableSource | None,
    columns: Sequence[str],
    required: Collection[str],
    aliases: Mapping[str, str] = {},
    *,
    as_format_2: bool = False,
) -> dict[int, dict[str, str]]:
    """By row number, the cells of those `columns` that the file has.

    `aliases` are other headers that need no mapping, each with our name.
    """
    source, problems = source or ItemTableSource(file=label), Problems()
    mapping = {_plain(ours): theirs for ours, theirs in source.columns.items()}
    if unknown := [name for name in mapping if name not in columns]:
        problems.add(
            f"{label}: `columns` has {listing(unknown)} before a colon, where our name belongs. "
            f"Use {', '.join(columns)}, each followed by the file's header."
        )
    problems.raise_any()
    expect = ["item", *aliases, *mapping.values()]
    table = read_table(
        path, expect=expect, label=label, sheet=source.sheet, as_format_2=as_format_2
    )
    taken = set(map(fold, mapping.values()))
    free = {_plain(name): name for name in table.names if fold(name) not in taken}
    headers = {aliases[x]: name for x, name in free.items() if x in aliases} | free | mapping
    if absent := [theirs for theirs in mapping.values() if not table.find(theirs)]:
        problems.add(f"{label} has no column {listing(absent)}. Correct it under columns.")
    problems.found += _misspelt(headers, columns, label)
    if not problems.found and (lacking := [name for name in required if name not in headers]):
        problems.add(
            f"{label} has no column {listing(lacking)}. Add it, or give its header under columns."
        )
    problems.raise_any()
    cells = {name: table.text(headers[name]).to_pylist() for name in columns if name in headers}
    return {
        table.row_number(index): {name: texts[index] for name, texts in cells.items()}
        for index in range(len(table))
    }


def is_dash(text: str) -> bool:
    """As people fill a cell that does not apply."""
    return bool(re.fullmatch("[-‐‑‒–—−]+", text))


def _plain(header: str) -> str:
    return re.sub(r"[ .-]", "_", fold(header))


def _misspelt(names: Collection[str], columns: Sequence[str], label: str) -> Iterator[str]:
    """Other columns are the program's own, but a misspelt one would be lost in silence."""
    for name in names:
        near = difflib.get_close_matches(name, set(columns) - set(names), n=1, cutoff=0.85)
        # State and modules are likelier a program's own columns than slips for ours.
        if near and name not in columns and near[0] not in ("stage", "module"):
            yield (
                f"{label}: the column '{name}' looks like '{near[0]}'. "
                "Correct it, or rename it to something unlike that."
            )
