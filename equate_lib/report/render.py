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
from typing import Any

import pandas as pd
from jinja2 import FileSystemLoader, StrictUndefined, TemplateError, TemplateSyntaxError
from jinja2.bccache import Bucket, BytecodeCache
from jinja2.environment import TemplateModule
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from equate_lib import bundled
from equate_lib.errors import InputError, Problems
from equate_lib.report import formats
from equate_lib.report.charts import typeface
from equate_lib.report.charts.layout import columns_for, lay_out_figure
from equate_lib.report.charts.marks import Band, Chart, Figure, Intervals, Line, Points, Rule
from equate_lib.report.tables import Column, at_most, format_cells

FILTERS: dict[str, Callable[..., Any]] = {
    "number": formats.format_number,
    "plain": formats.plain,
    "signed": formats.signed,
    "p_value": formats.p_value,
    "percent": formats.percent,
    "counted": formats.counted,
    "joined": formats.joined,
    "named": formats.named,
    "capitalised": formats.capitalised,
    "raw_digits": formats.raw_digits,
    "across": columns_for,
    "at_most": at_most,
}
# What templates build their tables and figures from.
PARTS = (Column, Chart, Line, Points, Band, Rule, Intervals)
LINE_BREAK = re.compile(r"<(?P<verbatim>pre|style|script)\b.*?</\1>| *\n\s*", re.DOTALL)
FACES = (
    (typeface.REGULAR, "normal", 400),
    (typeface.BOLD, "normal", 700),
    (typeface.ITALIC, "italic", 400),
)
TEMPLATE_FAULTS = (
    TemplateError,
    TypeError,
    ValueError,
    LookupError,
    ArithmeticError,
    RecursionError,
)
HEADING = re.compile(r"<h2\b([^>]*)>(.*?)</h2>", re.DOTALL)
NO_PANGO = (
    "PDF reports need the Pango library, which could not be loaded. Install it with "
    "`sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0` on Debian or "
    "Ubuntu, `brew install pango` on macOS, or `pacman -S mingw-w64-ucrt-x86_64-pango` in MSYS2 "
    "on Windows."
)


class CompiledTemplates(BytecodeCache):
    """In memory, by each template's file and content."""

    def __init__(self) -> None:
        self._compiled: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._compiled.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._compiled[bucket.key] = bucket.bytecode_to_string()


_COMPILED = CompiledTemplates()


def compile_built_in() -> None:
    """Compiling takes longer than filling, so the workers are forked with it done."""
    environment = _environment([bundled.TEMPLATES])
    for name in environment.list_templates(extensions=["j2", "css"]):
        environment.get_template(name)


def render_html(template: str, context: Mapping[str, object], folders: Sequence[Path]) -> str:
    """Fill a template. Each comes from the first folder that has it; the built-in one is last."""
    *own_folders, built_in = folders
    _require_known_sections(own_folders, built_in)
    try:
        page = _environment(folders).get_template(template).render(context)
    except TEMPLATE_FAULTS as error:
        raise InputError(_template_fault(error, template, own_folders, built_in)) from error
    return LINE_BREAK.sub(_unfolded, page)


def require_sound_templates(folder: Path, label: str) -> None:
    """Each of an agency's templates compiles. Only a report can show that its names exist."""
    _require_known_sections([folder], bundled.TEMPLATES)
    environment, problems = _environment([folder]), Problems()
    for name in environment.list_templates(extensions=["j2", "css"]):
        if any(part.startswith(".") for part in name.split("/")):
            continue
        try:
            environment.get_template(name)
        except TemplateSyntaxError as error:
            fault = str(error.message).rstrip(".")
            problems.add(
                f"Report template {label}/{name}, line {error.lineno}: {fault}. Correct it."
            )
        except UnicodeDecodeError:
            problems.add(f"Report template {label}/{name} is not in UTF-8. Save it as that.")
    problems.raise_any()


def phrase(template: str, macro: str, *arguments: object) -> str:
    """What a macro of a built-in template says, as plain text."""
    return Markup(getattr(_built_in(template), macro)(*arguments)).striptags()


@cache
def _built_in(template: str) -> TemplateModule:
    return _environment([bundled.TEMPLATES]).get_template(template).module


def _environment(folders: Sequence[Path]) -> SandboxedEnvironment:
    environment = SandboxedEnvironment(
        loader=FileSystemLoader(folders, encoding="utf-8-sig"),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
        bytecode_cache=_COMPILED,
        optimized=False,  # a template is used once, so folding its constants only costs time
    )
    environment.filters.update(
        FILTERS, outline=_outline, format_cells=format_cells, lay_out_figure=lay_out_figure
    )
    environment.tests["known"] = _is_known
    environment.globals.update({part.__name__: part for part in PARTS})
    environment.globals.update(
        Figure=Figure, embedded_fonts=_embedded_fonts(), font_family=typeface.FAMILY
    )
    return environment


def _is_known(value: Any) -> bool:
    """Not missing: neither none nor NaN, which alone differs from itself."""
    return value is not None and value is not pd.NA and value == value


def _unfolded(match: re.Match[str]) -> str:
    """A sentence that a template spreads over lines is one line of the page, for searching."""
    if match["verbatim"]:
        return match[0]
    return "\n" if match.string.startswith("<", match.end()) else " "


def _require_known_sections(own_folders: Sequence[Path], built_in: Path) -> None:
    """A misspelt name would leave the built-in section in place without a word."""
    known = sorted(path.name for path in built_in.glob("sections/*.j2"))
    own = sorted(path for folder in own_folders for path in folder.glob("sections/[!.]*"))
    unknown = [
        f"sections/{path.name}" for path in own if path.name not in known and ".j2" in path.name
    ]
    if unknown:
        raise InputError(
            f"report.templates: no built-in section has the name of {', '.join(unknown)}. Use one "
            f"of {', '.join(known)}, and keep other files outside sections/."
        )


def _template_fault(
    error: Exception, template: str, own_folders: Sequence[Path], built_in: Path
) -> str:
    """Placed at the agency's own line where one is involved, even if a built-in macro failed."""
    frames = traceback.extract_tb(error.__traceback__)
    in_templates = [frame for frame in frames if frame.filename.endswith((".j2", ".css"))]
    in_own = [
        frame
        for frame in in_templates
        if any(map(Path(frame.filename).is_relative_to, own_folders))
    ]
    places = [
        f"{Path(frame.filename).relative_to(folder).as_posix()}, line {frame.lineno}"
        for frame in in_own or in_templates
        for folder in (built_in, *own_folders)
        if Path(frame.filename).is_relative_to(folder)
    ]
    fault = f"there is no column or name {error}" if isinstance(error, KeyError) else str(error)
    message = f"Report template {places[-1] if places else template}: {fault.rstrip('.')}."
    own = [
        path.relative_to(folder).as_posix()
        for folder in own_folders
        for path in sorted(folder.rglob("*.j2"))
    ]
    if own:
        message += (
            f" Your own templates are {', '.join(own)}. docs/templates.md lists the names that "
            "they may use; if one was copied from an earlier version, copy it afresh."
        )
    return message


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
