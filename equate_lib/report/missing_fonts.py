"""Characters that no font of this machine has, and that a PDF therefore shows as boxes."""

import html
import logging
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from equate_lib.errors import listing
from equate_lib.report.charts.typeface import beyond_typeface
from equate_lib.report.pdf import render_pdf


@contextmanager
def characters_without_a_font() -> Iterator[set[str]]:
    """Those that WeasyPrint warns of while the block sets a PDF."""
    missing: set[str] = set()

    def note(record: logging.LogRecord) -> bool:
        if ".notdef" in str(record.msg) and isinstance(record.args, tuple):
            missing.add(str(record.args[0]))
        return True

    logger = logging.getLogger("weasyprint")
    logger.addFilter(note)
    try:
        yield missing
    finally:
        logger.removeFilter(note)


def unprintable(text: str) -> set[str]:
    """Found by setting the doubtful characters, since the machine's fonts may supply them."""
    with characters_without_a_font() as missing:
        if doubtful := beyond_typeface(text):
            render_pdf(f"<title>Fonts</title><p>{html.escape(' '.join(sorted(doubtful)))}")
    return missing


def lack_of_font(document: str, missing: Collection[str]) -> str:
    named = (unicodedata.name(x, f"U+{ord(x):04X}") for x in sorted(missing))
    return (
        f"{document} shows a box for each character that no font here has: {listing(named, 3)}. "
        "The HTML page and the tables have the text. Install a font for that script, such as one "
        "of the Noto family, then delete the PDF and run again."
    )
