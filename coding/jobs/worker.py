"""A worker: threads that run jobs, and a heartbeat that renews their leases and finds housekeeping.

Threads suffice, since decoding runs in child processes and the model releases the interpreter's lock.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from coding.jobs.kinds import PERIODIC_CHECKS
from coding.jobs.queue import LEASE, take_back_lost_jobs
from coding.jobs.running import run_next, running_jobs
from coding.models import Job, JobState, Worker
from coding.storage.scratch import HOST, process_name, sweep_scratch

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 2
POLL_SECONDS = 0.1

wake_event = threading.Event()
"""Set when the broker says that there is work. Threads that wait for it still look by themselves, only less often."""


def keep_leases() -> None:
    if held := list(running_jobs):
        Job.objects.filter(pk__in=held, state=JobState.RUNNING, worker=process_name()).update(
            lease=timezone.now() + LEASE
        )
    take_back_lost_jobs()
    sweep_scratch()


def heartbeat(threads: int) -> None:
    keep_leases()
    Worker.objects.update_or_create(
        name=process_name(), defaults={"host": HOST, "threads": threads, "seen": timezone.now()}
    )
    run_periodic_checks()


def run_or_await_a_knock() -> bool:
    if not run_next():
        wake_event.wait(HEARTBEAT_SECONDS)
        wake_event.clear()
    return True


def run_periodic_checks() -> None:
    for chore in PERIODIC_CHECKS:
        import_string(chore)()


@contextmanager
def repeating(step: Callable[[], object], pause: float, threads: int = 1) -> Iterator[None]:
    """Call `step` over and over in the background, pausing whenever it has nothing to do."""
    stop = threading.Event()

    def loop() -> None:
        while not stop.is_set():
            try:
                busy = step()
            except Exception:  # The database is away, or the disk full: a worker outlives that.
                log.exception("Worker step failed")
                connection.close()
                stop.wait(1)
            else:
                stop.wait(0 if busy else pause)
        connection.close()

    started = [threading.Thread(target=loop, daemon=True) for _ in range(threads)]
    for thread in started:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in started:
            thread.join(1)  # A job still in hand is taken back once we are gone.


@contextmanager
def working_on(jobs: Callable[[], QuerySet[Job]], threads: int) -> Iterator[None]:
    """Lend this process to some jobs for a while, as a command does for its own."""
    with repeating(keep_leases, HEARTBEAT_SECONDS), repeating(lambda: run_next(jobs()), POLL_SECONDS, threads):
        yield
