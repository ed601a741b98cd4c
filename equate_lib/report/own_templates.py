"""Refuses a file in an agency's templates that would be passed over without a word."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from jinja2 import Environment, FileSystemLoader, TemplateSyntaxError
from jinja2.meta import find_referenced_templates

from equate_lib import bundled
from equate_lib.errors import InputError, Problems

TEMPLATE_SUFFIXES = {".j2", ".jinja", ".jinja2", ".html", ".htm", ".css"}


def require_known_sections(own_folders: Sequence[Path], built_in: Path) -> None:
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


def require_used(folder: Path, label: str, environment: Environment) -> None:
    """Each template either replaces a built-in one, or is included by another of the agency's."""
    built_in = FileSystemLoader(bundled.TEMPLATES).list_templates()
    own = [name for name in environment.list_templates() if _is_template(name)]
    included = {other for name in own for other in _included_by(folder / name, environment)}
    by_file_name = {PurePosixPath(name).name: name for name in built_in}
    problems = Problems()
    for name in own:
        if name in built_in or name in included:
            continue
        close = get_close_matches(PurePosixPath(name).name.lower(), by_file_name, 1, cutoff=0.75)
        # A template that works out the name of what it includes may mean this one.
        if close or None not in included:
            remedy = f"Rename it {label}/{by_file_name[close[0]]}" if close else "Rename it"
            problems.add(
                f"Report template {label}/{name} would not be used: no built-in template has that "
                f"name, and none of yours includes it. {remedy}, or move it out of the folder. "
                "docs/templates.md lists the names."
            )
    problems.raise_any()


def _is_template(name: str) -> bool:
    path = PurePosixPath(name.lower())
    hidden = any(part.startswith(".") for part in path.parts) or name.endswith("~")
    return not hidden and not TEMPLATE_SUFFIXES.isdisjoint(path.suffixes)


def _included_by(path: Path, environment: Environment) -> list[str | None]:
    """None stands for a name that is only known when the template is filled."""
    try:
        tree = environment.parse(path.read_text("utf-8-sig", errors="replace"))
    except TemplateSyntaxError:
        return []
    return [name and PurePosixPath(name).as_posix() for name in find_referenced_templates(tree)]
