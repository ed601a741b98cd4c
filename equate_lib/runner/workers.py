"""Runs a rule's script in a process of its own, forked from one that has done the importing.

Importing pandas, SciPy and WeasyPrint takes longer than most jobs do.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from multiprocessing import connection
from typing import TYPE_CHECKING, Any

from equate_lib.errors import EquateError
from equate_lib.runner import stopping
from equate_lib.runner.failures import Failure
from equate_lib.runner.layout import FAILURE, Job
from equate_lib.runner.memory import is_lack_of_memory, lack_of_memory

if TYPE_CHECKING:
    from equate_lib.runner.plan import Plan

# Starting a process also collects those that have ended. Of two threads that read one worker's
# exit status at once, the second would find nothing and take that for a failure.
_REAPING = threading.Lock()
# The fork server listens on a socket in the temporary folder, and a socket's path is limited to
# about 100 bytes.
LONGEST_TEMPORARY_FOLDER = 60


@dataclass(frozen=True)
class Order:
    """One job as Snakemake gave it. Files are named as within the run folder."""

    plan: "Plan"
    job: Job
    inputs: Mapping[str, Sequence[str]]
    outputs: Mapping[str, str]
    reads: Mapping[str, str]  # the fingerprint of each
    hashes: Mapping[str, str | None]  # of the users' files among them
    log: str
    threads: int
    # Whether only to check its inputs; and if so, the receipts that still stand.
    is_check: bool = False
    standing: Collection[str] = ()


@cache
def warm_up() -> Any:
    """Starts the importing in the background, and returns the multiprocessing context."""
    # Forking after the system's text libraries have loaded is safe only on Linux.
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver, resource_tracker

    # Each worker imports the main program again, which is slow when that is Snakemake.
    forkserver.set_forkserver_preload(
        ["equate_lib.runner.preload", *sys.modules.keys() & {"snakemake.cli"}]
    )
    usual = tempfile.gettempdir()
    if len(os.fsencode(usual)) > LONGEST_TEMPORARY_FOLDER:
        tempfile.tempdir = "/tmp"
    with _without_working_folder_on_path():
        # It would let the signals through again if it were started along with the fork server.
        resource_tracker.ensure_running()
        with stopping.held_back():
            forkserver.ensure_running()
    tempfile.tempdir = usual
    return multiprocessing.get_context("forkserver")


def run_job(order: Order) -> list[str]:
    """The job's problems; none if it succeeded."""
    root, job = order.plan.root, order.job
    (root / job.record(FAILURE)).unlink(missing_ok=True)
    status = -signal.SIGINT if stopping.received else _exit_status(order)
    if status == 0:
        return []
    if stopping.received or -status in stopping.SIGNALS:
        return ["The step did not finish."]
    if not (failure := Failure.read(root / job.record(FAILURE))):
        problem = (
            f"The step '{job}' stopped without a word (status {status}). "
            f"The disk may be full. {lack_of_memory()}"
        )
        failure = Failure(job.test, [problem], is_refusal=order.is_check)
        failure.record(root, job)
    return failure.problems


def _exit_status(order: Order) -> int:
    with _REAPING:
        worker = warm_up().Process(target=_work, args=(order,))
        try:
            with _without_working_folder_on_path():
                worker.start()
        except (EOFError, ConnectionError):  # The fork server has gone.
            return 1
    stopping.worker_ids.add(worker.pid)
    connection.wait([worker.sentinel])
    stopping.worker_ids.discard(worker.pid)
    with _REAPING:
        worker.join()
    return int(worker.exitcode)


@contextmanager
def _without_working_folder_on_path() -> Iterator[None]:
    """A new Python would otherwise import a user's own random.py in place of the library's."""
    stated = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        if not stated:
            del os.environ["PYTHONSAFEPATH"]


def _work(order: Order) -> None:
    stopping.end_on_signals()
    sys.exit(attempt(order, watch_parent=True))


def attempt(order: Order, *, watch_parent: bool = False) -> int:
    """Does the job in this process, and records a failure. Returns the exit status."""
    job, root = order.job, order.plan.root
    try:
        if watch_parent:
            threading.Thread(target=_stop_with_parent, daemon=True).start()
        (root / order.log).parent.mkdir(parents=True, exist_ok=True)
        with (root / order.log).open("w", encoding="utf-8") as log:
            try:
                with redirect_stdout(log), redirect_stderr(log):
                    _run_script(order)
            except Exception:
                # A traceback can quote a student's data, so it stays in the private log.
                traceback.print_exc(file=log)
                raise
    except Exception as error:
        is_users = isinstance(error, EquateError)
        problems = list(error.args) if is_users else [_in_words(error, order)]
        kind = type(error).__name__ if is_users else ""
        Failure(job.test, problems, kind, order.is_check).record(root, job)
        return 1
    return 0


def _in_words(error: Exception, order: Order) -> str:
    if is_lack_of_memory(error):
        return f"The step '{order.job}' ran out of memory. {lack_of_memory()}"
    if isinstance(error, OSError):
        return (
            f"The step '{order.job}' could not read or write {error.filename or order.log}: "
            f"{error.strerror or error}. Mend that and run again."
        )
    return (
        f"The step '{order.job}' met a fault in equate ({type(error).__name__}). "
        f"The details are in {order.log}."
    )


def _run_script(order: Order) -> None:
    import pyarrow

    from equate_lib.runner.checking import check_ahead
    from equate_lib.runner.task import Task

    pyarrow.set_cpu_count(order.threads)
    task = Task(order)
    # BLAS's own threads would change the last bits with the number of cores.
    with thread_pools().limit(limits=1):
        if order.is_check:
            check_ahead(task)
        else:
            task.run()


@cache
def thread_pools() -> Any:
    """Finding them takes as long as a small job, so the fork server does it once."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _stop_with_parent() -> None:
    """A killed run's workers must not go on writing under the next run."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
