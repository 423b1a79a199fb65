"""The background threads of a worker: its heartbeat, and the periodic checks.

Jobs run in threads, because decoding runs in child processes and the model releases the interpreter's lock.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from coding.jobs.kinds import PERIODIC_CHECKS
from coding.jobs.leases import correct_future_times, renew_leases, take_back_lost_jobs
from coding.jobs.running import run_next
from coding.jobs.slots import Slots
from coding.models import Job, Worker
from coding.storage.scratch import HOST, process_name, sweep_scratch

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 2
POLL_SECONDS = 0.1

Step = Callable[[], object]
_RECOVERY: list[Step] = [take_back_lost_jobs, correct_future_times, sweep_scratch]


@contextmanager
def running_as_worker(slots: Slots) -> Iterator[None]:
    """Send heartbeats and run the periodic checks. The heartbeat has its own thread, so no check can delay it."""
    checks: list[Step] = [*_RECOVERY, *(partial(_run_check, name) for name in PERIODIC_CHECKS)]
    try:
        with repeating(partial(_heartbeat, slots), HEARTBEAT_SECONDS), repeating_each(checks, HEARTBEAT_SECONDS):
            yield
    finally:
        sign_off()


@contextmanager
def working_on(jobs: Callable[[], QuerySet[Job]], threads: int) -> Iterator[None]:
    """Run these jobs in the background of this process, as a command does with its own."""
    with (
        repeating(renew_leases, HEARTBEAT_SECONDS),
        repeating_each(_RECOVERY, HEARTBEAT_SECONDS),
        repeating(lambda: run_next(jobs()), POLL_SECONDS, threads),
    ):
        yield


def keep_leases() -> None:
    """Renew this process's leases, and clear up after dead processes."""
    for step in (renew_leases, *_RECOVERY):
        step()


def run_periodic_checks() -> None:
    """Run each check once, in this thread."""
    for name in PERIODIC_CHECKS:
        _run_check(name)


def sign_off() -> None:
    with suppress(DatabaseError):  # Other workers remove the row when its heartbeat is old.
        Worker.objects.filter(name=process_name()).delete()


@contextmanager
def repeating(step: Step, pause: float, threads: int = 1) -> Iterator[None]:
    """Call `step` over and over in the background, pausing whenever it returns a false value."""
    stop = threading.Event()

    def loop() -> None:
        while not stop.is_set():
            try:
                busy = step()
            except Exception:  # A worker must outlive a database that is away, or a full disk.
                _report_failure()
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
            thread.join(1)  # A job that is still running is taken back once this process has ended.


@contextmanager
def repeating_each(steps: Iterable[Step], pause: float) -> Iterator[None]:
    """Call the steps in turn, over and over. One that fails or is slow does not hold up the others.

    A slow step is left running in its thread. The rest share a thread, and so a database connection.
    """
    calls: dict[Step, Future[None] | None] = dict.fromkeys(steps)
    pool = ThreadPoolExecutor(len(calls), "checks")

    def call_safely(step: Step) -> None:
        try:
            step()
        except Exception:
            _report_failure()

    def one_round() -> None:
        for step, last in calls.items():
            if last is None or last.done():
                with suppress(RuntimeError):  # The pool has been shut down.
                    calls[step] = call = pool.submit(call_safely, step)
                    wait([call], pause / 2)

    try:
        with repeating(one_round, pause):
            yield
    finally:
        pool.shutdown(wait=False)


def _heartbeat(slots: Slots) -> None:
    renew_leases()
    facts = {"host": HOST, "threads": slots.threads, "queues": list(slots.queues), "seen": timezone.now()}
    Worker.objects.update_or_create(name=process_name(), defaults=facts)


def _run_check(name: str) -> None:
    import_string(name)()


def _report_failure() -> None:
    log.exception("Worker step failed")
    connection.close()  # It may be broken; the next query opens a new one.
