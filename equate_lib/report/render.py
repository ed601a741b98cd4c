"""Templates to one self-contained HTML page."""

import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import FileSystemLoader, StrictUndefined, TemplateError, TemplateSyntaxError
from jinja2.environment import TemplateModule
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from equate_lib import bundled
from equate_lib.errors import InputError, Problems
from equate_lib.report import formats
from equate_lib.report.charts import typeface
from equate_lib.report.charts.layout import columns_for, lay_out_figure
from equate_lib.report.charts.marks import Band, Chart, Figure, Intervals, Line, Points, Rule
from equate_lib.report.compiled import CompiledTemplates
from equate_lib.report.own_templates import require_known_sections, require_used
from equate_lib.report.pdf import SCREEN_FONTS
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
TEMPLATE_FAULTS = (
    TemplateError,
    TypeError,
    ValueError,
    LookupError,
    ArithmeticError,
    RecursionError,
)
HEADING = re.compile(r"<h2\b([^>]*)>(.*?)</h2>", re.DOTALL)


_COMPILED = CompiledTemplates()


def compile_built_in() -> None:
    """So that the workers are forked with it done."""
    environment = _environment([bundled.TEMPLATES])
    for name in environment.list_templates(extensions=["j2", "css", "js"]):
        environment.get_template(name)


def render_html(template: str, context: Mapping[str, object], folders: Sequence[Path]) -> str:
    """Fill a template. Each comes from the first folder that has it; the built-in one is last."""
    *own_folders, built_in = folders
    require_known_sections(own_folders, built_in)
    try:
        page = _environment(folders).get_template(template).render(context)
    except TEMPLATE_FAULTS as error:
        raise InputError(_template_fault(error, template, own_folders, built_in)) from error
    return LINE_BREAK.sub(_unfolded, page)


def require_sound_templates(folder: Path, label: str) -> None:
    """Each of an agency's templates compiles. Only a report can show that its names exist."""
    require_known_sections([folder], bundled.TEMPLATES)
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
    require_used(folder, label, environment)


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
        Figure=Figure, embedded_fonts=SCREEN_FONTS, font_family=typeface.FAMILY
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
