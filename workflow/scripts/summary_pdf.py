"""Sets the program's summary as a PDF."""

from equate_lib.report.render import render_pdf
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    task.open("pdf").write_bytes(render_pdf(task.path("html").read_bytes().decode()))
