"""Links by every method, and writes the bank and the files for a replicator."""

from equate_lib.audit.task import Task
from equate_lib.bank.exports import replicator_files
from equate_lib.bank.updating import updated_bank
from equate_lib.linking.methods import gather_links, link_by, link_with_all_anchors
from equate_lib.linking.tables import link_tables
from equate_lib.screening.anchor_tables import anchor_tables


def main(task: Task) -> None:
    test, screening = task.test(), task.load("anchor_drift")
    solutions = {str(x): link_by(x, test, screening) for x in test.config.linking.methods}
    links = gather_links(solutions, screening.official, link_with_all_anchors(test, screening))
    tables = link_tables(test, screening, links) | anchor_tables(
        test, screening, links, task.load("dif", "tables")["dif"]
    )
    task.save(links)
    task.save_tables(tables | {"bank": updated_bank(test, screening, links, tables["linking"])})
    for name, content in replicator_files(test, screening, links):
        task.open(f"{task.job.test}/export/{name}").write_bytes(content)
