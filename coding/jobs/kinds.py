"""The kinds of job. Each package registers its own, in its `registrations.py`.

Functions are registered by their dotted names, so that starting a command does not import every one of them.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

PRIORITIES = range(5)
URGENT, ASKED_FOR, IMPORT, BACKFILL, IDLE = PRIORITIES
"""The most urgent comes first. Idle jobs wait while anything is being imported."""

CONTINUE = object()
"""A handler returns this to have the job's arguments saved, and to be called again after more urgent jobs."""


class JobQueue(StrEnum):
    """A worker takes the jobs of all queues, or of those that `irma worker --queues` names."""

    GENERAL = "general"
    DESCRIBING = "describing"
    SCREENING = "screening"
    LONG = "long"
    """For jobs that may run for hours in one call. A worker always keeps a thread free of them."""


@dataclass(frozen=True)
class JobKind:
    handler: str
    priority: int
    title: str
    kept: bool = False
    """Whether the row stays when the job is done, so that its result can be read."""
    queue: JobQueue = JobQueue.GENERAL
    holds_idle_jobs: bool = False
    """Whether no idle job starts while this one runs, because a reader may be waiting for it."""


KINDS: dict[str, JobKind] = {}
PERIODIC_CHECKS: list[str] = []


def register_job(
    name: str,
    handler: str,
    priority: int,
    title: str,
    *,
    kept: bool = False,
    queue: JobQueue = JobQueue.GENERAL,
    holds_idle_jobs: bool = False,
) -> None:
    """The handler takes the job, may run twice, and returns its result or CONTINUE.

    `name` is stored in job rows, and is the name of the Celery task.
    """
    KINDS[name] = JobKind(handler, priority, title, kept, queue, holds_idle_jobs)


def register_periodic(check: str) -> None:
    """The check is called every few seconds. It looks cheaply for work that has come due, and queues it."""
    PERIODIC_CHECKS.append(check)


def kinds_in(queues: Collection[JobQueue]) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.queue in queues]
