import threading

from snakemake.scheduling.job_scheduler import JobScheduler

from equate_lib.runner.workflow import cancel_scheduler_timers


def test_only_the_schedulers_timers_are_cancelled():
    before = set(threading.enumerate())
    JobScheduler._schedule_reevalutation(None, 60)
    (schedulers,) = set(threading.enumerate()) - before
    users = threading.Timer(60, print)
    users.start()
    cancel_scheduler_timers()
    cancelled = schedulers.finished.is_set(), users.finished.is_set()
    schedulers.cancel()
    users.cancel()
    assert cancelled == (True, False)
