"""Writes next year's bank and the files for a replicator."""

from equate_lib.bank.exports import replicator_files
from equate_lib.bank.updating import updated_bank
from equate_lib.runner.task import Task


def main(task: Task) -> None:
    test, screening = task.test(), task.read("screening")["screening"]
    links = task.read("links")["links"]
    linking = task.read("comparison")["linking"]
    task.save_tables({"bank": updated_bank(test, screening, links, linking)})
    for name, content in replicator_files(test, screening, links):
        task.open_also(f"{task.job.test}/export/{name}").write_bytes(content)
