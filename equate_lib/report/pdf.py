"""A report's HTML page to a tagged PDF."""

import gc
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from markupsafe import Markup

from equate_lib.errors import InputError
from equate_lib.report.charts import typeface

FACES = (
    (typeface.REGULAR, "normal", 400),
    (typeface.BOLD, "normal", 700),
    (typeface.ITALIC, "italic", 400),
)
# A browser uses a font of its own machine, narrowed to the widths that the charts allow for.
SCREEN_FONTS = Markup().join(
    Markup(
        f'@font-face {{ font-family: "{typeface.FAMILY}"; {descriptor}; size-adjust: {size}%; '
        f'src: local("Arial{face}"), local("Liberation Sans{face}"), local("Roboto{face}") }}\n'
    )
    for descriptor, face, size in (
        ("font-weight: 400", "", 92),
        ("font-weight: 700", " Bold", 90),
        ("font-style: italic", " Italic", 92),
    )
)
NO_PANGO = (
    "PDF reports need the Pango library, which could not be loaded. Install it with "
    "`sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0` on Debian or "
    "Ubuntu, `brew install pango` on macOS, or `pacman -S mingw-w64-ucrt-x86_64-pango` in MSYS2 "
    "on Windows."
)


def render_pdf(html: str) -> bytes:
    """PDF/UA-1 whose bytes depend only on the page and on the installed libraries."""
    with _collector_paused(), _fixed_date():
        _require_pango()
        from weasyprint.urls import FatalURLFetchingError

        try:
            return bytes(lay_out_pages(html).write_pdf(pdf_variant="pdf/ua-1"))
        except FatalURLFetchingError as error:
            raise InputError(
                f"A report may not load anything from outside itself ({str(error)[:200]}). "
                "Remove the reference from the template, or embed it as a data: URI."
            ) from error


def lay_out_pages(html: str) -> Any:
    """WeasyPrint's document, set in the bundled typeface."""
    from weasyprint import CSS, HTML
    from weasyprint.text.fonts import FontConfiguration
    from weasyprint.urls import URLFetcher

    fonts = FontConfiguration()
    own_files = URLFetcher(allowed_protocols={"file"})
    CSS(string=_font_faces(), font_config=fonts, url_fetcher=own_files)
    data_only = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    page = HTML(string=html.replace(SCREEN_FONTS, ""), url_fetcher=data_only)
    return page.render(font_config=fonts, pdf_variant="pdf/ua-1")


def _require_pango() -> None:
    try:
        # WeasyPrint prints advice of its own before it raises.
        with redirect_stdout(io.StringIO()):
            import weasyprint  # noqa: F401
    except OSError as error:
        raise InputError(NO_PANGO) from error


def _font_faces() -> str:
    return "".join(
        f'@font-face {{ font-family: "{typeface.FAMILY}"; font-style: {style}; '
        f'font-weight: {weight}; src: url("{path.as_uri()}") }}\n'
        for path, style, weight in FACES
    )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Layout keeps nearly every box it makes, so looking for garbage meanwhile only costs time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def _fixed_date() -> Iterator[None]:
    """Without HarfBuzz's subsetter, fontTools stamps each embedded font with this date or now."""
    before = os.environ.get("SOURCE_DATE_EPOCH")
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    try:
        yield
    finally:
        if before is None:
            del os.environ["SOURCE_DATE_EPOCH"]
        else:
            os.environ["SOURCE_DATE_EPOCH"] = before
