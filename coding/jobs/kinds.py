"""The kinds of job. Each package registers its own, in its `registrations.py`.

Functions are registered by name, so that starting a command does not import every one of them.
"""

from dataclasses import dataclass

URGENT, ASKED_FOR, IMPORT, BACKFILL, IDLE = range(5)
"""Priorities. Idle jobs wait while anything is being imported."""

CONTINUE = object()
"""What a handler returns to have its arguments saved, and to be called again after more urgent work."""


@dataclass(frozen=True)
class JobKind:
    handler: str
    priority: int
    title: str
    kept: bool = False
    """Whether the finished job stays, for the sake of its result."""


KINDS: dict[str, JobKind] = {}
PERIODIC_CHECKS: list[str] = []


def register_job(name: str, handler: str, priority: int, title: str, *, kept: bool = False) -> None:
    """The handler takes the job, may run twice, and returns its result or CONTINUE. `name` is stored in job rows."""
    KINDS[name] = JobKind(handler, priority, title, kept)


def register_periodic(check: str) -> None:
    """The check is called every few seconds. It looks cheaply for work that has come due, and queues it."""
    PERIODIC_CHECKS.append(check)
