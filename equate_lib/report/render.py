"""Templates to one self-contained HTML page, and that page to a tagged PDF."""

import base64
import gc
import io
import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path

from jinja2 import FileSystemLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from equate_lib import bundled
from equate_lib.errors import InputError
from equate_lib.report import typeface
from equate_lib.report.charts.layout import lay_out_figure
from equate_lib.report.decisions import Decisions
from equate_lib.report.results import counted, joined
from equate_lib.report.tables import format_number, lay_out_table

FACES = (
    (typeface.REGULAR, "normal", 400),
    (typeface.BOLD, "normal", 700),
    (typeface.ITALIC, "italic", 400),
)
HEADING = re.compile(r"<h2\b([^>]*)>(.*?)</h2>", re.DOTALL)
NO_PANGO = (
    "PDF reports need the Pango library, which could not be loaded. Install it with "
    "`sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0` on Debian or "
    "Ubuntu, `brew install pango` on macOS, or `pacman -S mingw-w64-ucrt-x86_64-pango` in MSYS2 "
    "on Windows."
)


def render_html(template: str, context: Mapping[str, object], folders: Sequence[Path]) -> str:
    """Fill a template. Each template is taken from the first of the folders that has it."""
    environment = SandboxedEnvironment(
        loader=FileSystemLoader(folders, encoding="utf-8-sig"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=format_number,
        outline=_outline,
        lay_out_table=lay_out_table,
        lay_out_figure=lay_out_figure,
    )
    environment.globals.update(embedded_fonts=_embedded_fonts(), font_family=typeface.FAMILY)
    try:
        return environment.get_template(template).render(context)
    except TemplateError as error:
        places = [
            f"{frame.filename}, line {frame.lineno}"
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.endswith(".py")
        ]
        place = places[-1] if places else template
        raise InputError(f"Report template {place}: {error.message}") from error


def decision_sentences(decisions: Decisions) -> list[str]:
    """Plain text, in the built-in wording."""
    environment = SandboxedEnvironment(
        loader=FileSystemLoader(bundled.TEMPLATES), autoescape=True, extensions=["jinja2.ext.do"]
    )
    environment.filters.update(counted=counted, joined=joined)
    phrases = vars(environment.get_template("sections/decision_phrases.html.j2").module)
    return [phrases["to_decide"](question).striptags() for question in decisions.questions]


def render_pdf(html: str) -> bytes:
    """PDF/UA-1 whose bytes depend only on the page and on the installed libraries."""
    with _collector_paused(), _fixed_date():
        try:
            # WeasyPrint prints advice of its own before it raises.
            with redirect_stdout(io.StringIO()):
                from weasyprint import CSS, HTML
        except OSError as error:
            raise InputError(NO_PANGO) from error
        from weasyprint.text.fonts import FontConfiguration
        from weasyprint.urls import FatalURLFetchingError, URLFetcher

        # Reading the fonts from their files is much quicker than parsing them out of the page.
        fonts = FontConfiguration()
        own_files = URLFetcher(allowed_protocols={"file"})
        CSS(string=_font_faces(Path.as_uri), font_config=fonts, url_fetcher=own_files)
        data_only = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
        page = HTML(string=html.replace(_embedded_fonts(), ""), url_fetcher=data_only)
        try:
            return bytes(page.write_pdf(font_config=fonts, pdf_variant="pdf/ua-1"))
        except FatalURLFetchingError as error:
            raise InputError(
                f"A report may not load anything from outside itself ({str(error)[:200]}). "
                "Remove the reference from the template, or embed it as a data: URI."
            ) from error


def _outline(body: str) -> tuple[Markup, list[tuple[str, str]]]:
    """Rendered HTML with an id on every h2, and the id and text of each."""
    sections: list[tuple[str, str]] = []

    def anchor(heading: re.Match[str]) -> str:
        attributes, content = heading.groups()
        given = re.search(r"""\sid=["'](.*?)["']""", attributes)
        name = Markup(given[1]).unescape() if given else f"section-{len(sections) + 1}"
        sections.append((name, Markup(content).striptags()))
        return heading[0] if given else f'<h2 id="{name}"{attributes}>{content}</h2>'

    return Markup(HEADING.sub(anchor, str(Markup.escape(body)))), sections


def _font_faces(address: Callable[[Path], str]) -> str:
    return "".join(
        f'@font-face {{ font-family: "{typeface.FAMILY}"; font-style: {style}; '
        f'font-weight: {weight}; src: url("{address(path)}") }}\n'
        for path, style, weight in FACES
    )


@cache
def _embedded_fonts() -> Markup:
    def data_uri(path: Path) -> str:
        return f"data:font/ttf;base64,{base64.b64encode(path.read_bytes()).decode()}"

    return Markup(_font_faces(data_uri))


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
