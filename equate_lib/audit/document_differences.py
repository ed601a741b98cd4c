"""Whether a run's workbook and PDFs, whose bytes may vary, say what its tables and pages do."""

import csv
import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from markupsafe import Markup
from python_calamine import CalamineError, CalamineWorkbook

from equate_lib.audit.manifest import pinned_versions
from equate_lib.audit.run_folder import FinishedRun, final_name, is_table
from equate_lib.bank.history import COLUMN as HISTORY
from equate_lib.errors import InputError
from equate_lib.readers.cells import unguarded
from equate_lib.report.pdf import render_pdf
from equate_lib.runner.layout import VERSIONS, owner_of

WORKBOOK = "results.xlsx"
GUIDE = "Guide"
WORD = re.compile(r"\w+(?:\.\d+)?")
# What WeasyPrint repeats wherever a page happens to break.
TABLE_HEAD = re.compile(r"<thead.*?</thead>", re.DOTALL)


def own_faults(run: FinishedRun, name: str) -> list[str]:
    """Of an output that only restates others of its run, where it does not."""
    path = run.root / name
    if name == WORKBOOK:
        tables = {
            (owner_of(table), _table_of(PurePosixPath(table).stem)): run.root / table
            for table in run.outputs
            if is_table(table)
        }
        return list(workbook_faults(path, tables))
    if name.endswith(".pdf") and not is_pdf_of(path, path.with_suffix(".html")):
        return ["it does not say what its HTML page does"]
    if name == VERSIONS and path.read_bytes() != pinned_versions(run.manifest["versions"]):
        return ["it does not list the manifest's versions"]
    return []


def outline_of(workbook: Path) -> list[Any]:
    """The names of its sheets, and the rows of its guide."""
    try:
        sheets = read_sheets(workbook)
    except CalamineError:
        return []
    return [*sheets, *sheets.get(GUIDE, ())]


def workbook_faults(workbook: Path, tables: Mapping[tuple[str, str], Path]) -> Iterator[str]:
    """`tables` has the CSV file of each test and table."""
    try:
        sheets = read_sheets(workbook)
    except CalamineError:
        yield "it is not a workbook"
        return
    found: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for name, (header, *rows) in sheets.items():
        for row in rows if name != GUIDE else ():
            cells = dict(zip(header, row, strict=True))
            found[str(cells.pop("test", "")), _table_of(name)].append(cells)
    for test, table in sorted(found.keys() | tables.keys()):
        ours, theirs = found[test, table], _read_csv(tables.get((test, table)))
        if len(ours) != len(theirs) or not all(map(_same_row, ours, theirs)):
            yield f"its sheet {table} is not the table of {test}"


def _table_of(sheet: str) -> str:
    """A long table goes on in "NAME 2". Not every release has named a provisional sheet apart."""
    return final_name(f"{sheet.split(' ')[0]}.csv").removesuffix(".csv")


def read_sheets(workbook: Path) -> dict[str, list[list[Any]]]:
    with CalamineWorkbook.from_path(workbook) as book:
        sheets = (book.get_sheet_by_name(x, load_merged_cells=False) for x in book.sheet_names)
        return {sheet.name: sheet.to_python() or [[]] for sheet in sheets}


def _read_csv(path: Path | None) -> list[dict[str, str]]:
    text = path.read_bytes().decode(errors="replace") if path else ""
    return list(csv.DictReader(io.StringIO(text, newline=""), restval=""))


def _same_row(cells: Mapping[str, Any], texts: Mapping[str, str]) -> bool:
    # The bank's history is too long for a cell.
    columns = (cells.keys() | texts.keys()) - (set() if cells.get(HISTORY) else {HISTORY})
    return all(_same_cell(cells.get(name, ""), str(texts.get(name, ""))) for name in columns)


def _same_cell(cell: Any, text: str) -> bool:
    if isinstance(cell, str):
        # A workbook has no infinity.
        return cell == unguarded(text) or (not cell and text in ("inf", "-inf"))
    try:
        return math.isclose(cell, float({"true": "1", "false": "0"}.get(text, text)), rel_tol=1e-9)
    except (TypeError, ValueError):
        return False


def is_pdf_of(pdf: Path, page: Path) -> bool:
    """Whether it has the words and numbers of the HTML page, however the lines and pages break."""
    from pypdf.errors import PyPdfError

    try:
        html = page.read_bytes().decode(errors="replace")
        fresh = render_pdf(html)
        if fresh == pdf.read_bytes():
            return True
        stored, expected = _words_by_page(pdf.read_bytes()), _words_by_page(fresh)
    except (FileNotFoundError, InputError, PyPdfError):
        return False
    repeated = set(
        WORD.findall(Markup(" ".join(TABLE_HEAD.findall(html)).replace("<", " <")).striptags())
    )
    if len(expected) > 1:
        repeated |= set.intersection(*map(set, expected[1:]))
    repeated |= {str(number) for number in range(1, max(len(stored), len(expected)) + 1)}
    if len(stored) == len(expected) == 1:
        repeated = set()
    counts = [
        Counter(word for words in pages for word in words if word not in repeated)
        for pages in (stored, expected)
    ]
    return counts[0] == counts[1]


def _words_by_page(pdf: bytes) -> list[list[str]]:
    from pypdf import PdfReader

    return [WORD.findall(page.extract_text()) for page in PdfReader(io.BytesIO(pdf)).pages]
