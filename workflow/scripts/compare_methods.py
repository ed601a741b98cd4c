"""Gathers the methods, and tables their results."""

from equate_lib.linking.methods import gather_links
from equate_lib.linking.tables import link_tables
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    test, screening = task.test(), task.read("screening")["screening"]
    all_anchors = task.read("all_anchors")["all_anchors"]
    links = gather_links(dict(task.read("solutions")), screening.official, all_anchors)
    task.save("links", {"links": links})
    task.save_tables(link_tables(test, screening, links))
