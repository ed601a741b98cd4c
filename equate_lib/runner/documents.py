"""Hands a job's results to the report code, and writes the documents that come back."""

import base64
from collections.abc import Mapping
from pathlib import Path

from equate_lib import bundled
from equate_lib.config.schema import ReportSettings
from equate_lib.errors import Problems
from equate_lib.report.missing_fonts import characters_without_a_font, lack_of_font
from equate_lib.report.pdf import render_pdf
from equate_lib.report.render import render_html, require_sound_templates
from equate_lib.report.results import Results
from equate_lib.runner.layout import NOTE
from equate_lib.runner.places import Inputs
from equate_lib.runner.task import Task

IMAGES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".svg": "image/svg+xml"}
MAX_LOGO_BYTES = 5_000_000


def results_of(task: Task, test: str) -> Results:
    plan = task.plan
    hashes = plan.hashes([*plan.files("data_files", test), *plan.files("history_files", test)])
    shown = {name: found or "" for name, found in hashes.items()}
    return Results(test, plan.config, task.tables(test), shown, plan.run_id(test))


def finished_results(task: Task) -> dict[str, Results]:
    return {test: results_of(task, test) for test in task.plan.finished_tests}


def publish(task: Task, template: str, context: Mapping[str, object]) -> None:
    """Writes the HTML page, in the agency's look."""
    look, locate = task.plan.config.report, task.plan.locate
    _check_files(look, locate)
    folders = [locate(look.templates)] if look.templates else []
    frame = {
        "agency": look.agency,
        "logo": _embedded(locate(look.logo)) if look.logo else "",
        "run_id": task.plan.run_id(task.job.test),
    }
    html = render_html(template, {**frame, **context}, [*folders, bundled.TEMPLATES])
    task.open("html").write_bytes(html.encode())


def set_as_pdf(task: Task) -> None:
    """Writes the input `html` as the output `pdf`. The command repeats the log's notes."""
    with characters_without_a_font() as missing:
        task.open("pdf").write_bytes(render_pdf(task.path("html").read_bytes().decode()))
    if missing:
        print(NOTE + lack_of_font(task.order.outputs["pdf"], missing))


def check_look(look: ReportSettings, locate: Inputs) -> None:
    _check_files(look, locate)
    if look.templates:
        require_sound_templates(locate(look.templates), look.templates)


def _check_files(look: ReportSettings, locate: Inputs) -> None:
    problems = Problems()
    if look.templates and not locate(look.templates).is_dir():
        problems.add(f"report.templates: {look.templates} is not a folder. Correct the path.")
    if look.logo and not (
        (path := locate(look.logo)).suffix.lower() in IMAGES
        and path.is_file()
        and path.stat().st_size <= MAX_LOGO_BYTES
    ):
        problems.add(
            f"report.logo: {look.logo} is not a PNG, JPEG or SVG file of up to 5 MB. "
            "Correct the path."
        )
    problems.raise_any()


def _embedded(path: Path) -> str:
    return (
        f"data:{IMAGES[path.suffix.lower()]};base64,{base64.b64encode(path.read_bytes()).decode()}"
    )
