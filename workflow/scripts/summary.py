"""Renders the program's summary."""

from equate_lib.audit.documents import finished_results, publish
from equate_lib.audit.task import Task
from equate_lib.report.summary import closing_lines, status_table, summary_context
from equate_lib.results.schema import as_csv


def main(task: Task) -> None:
    config, results = task.plan.config, finished_results(task)
    status = status_table(config, results, task.failures)
    publish(task, "summary.html.j2", summary_context(config, results, task.failures), "summary")
    task.open("status.csv").write_bytes(as_csv(status))
    task.save(
        {
            "status": dict(zip(status["test"], status["status"], strict=True)),
            "lines": closing_lines(results),
        }
    )
