"""Run one claimed job, and record how it ended."""

import logging
import re
import time
from datetime import timedelta
from typing import Any

from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from coding.errors import Refused, Retry
from coding.jobs.kinds import CONTINUE, KINDS
from coding.jobs.queue import claim, due_jobs
from coding.models import Job, JobState
from retrieval.descriptors.model_store import ModelUnavailable

log = logging.getLogger(__name__)

ATTEMPTS_AFTER_A_BUG = 3
LONGEST_WAIT_SECONDS = 30

running_jobs: set[int] = set()
"""The jobs that this process is running. Only their leases are renewed."""


def run_next(jobs: QuerySet[Job] | None = None) -> bool:
    """False if nothing was due."""
    job = claim(due_jobs() if jobs is None else jobs)
    if job is None:
        return False
    running_jobs.add(job.pk)
    try:
        _run(job)
    finally:
        running_jobs.discard(job.pk)
    return True


def _run(job: Job) -> None:
    started = time.monotonic()
    kind = KINDS[job.kind]
    ours = Job.objects.filter(pk=job.pk, state=JobState.RUNNING, worker=job.worker)
    try:
        result = import_string(kind.handler)(job)
    except Exception as error:
        if not connection.in_atomic_block:
            connection.close_if_unusable_or_obsolete()
        ours.update(**_after_error(job, error))
        return
    if result is CONTINUE:
        ours.update(state=JobState.WAITING, arguments=job.arguments, attempts=0, error="", not_before=timezone.now())
    elif kind.kept:
        ours.update(state=JobState.DONE, result=result or {}, error="", ended=timezone.now())
    else:
        ours.delete()
    seconds = round(time.monotonic() - started, 3)
    log.info("Job ran", extra={"fields": {"job": job.pk, "kind": job.kind, "seconds": seconds}})


def _after_error(job: Job, error: Exception) -> dict[str, Any]:
    fields = {"job": job.pk, "kind": job.kind, "attempt": job.attempts}
    if isinstance(error, Refused):
        return {"state": JobState.FAILED, "error": str(error), "ended": timezone.now()}
    reason = transient_cause(error)
    log.log(
        logging.WARNING if reason else logging.ERROR, reason or "Job failed", exc_info=error, extra={"fields": fields}
    )
    if reason is None:
        reason = f"An internal error ({type(error).__name__}); the log has its place."
        if job.attempts >= ATTEMPTS_AFTER_A_BUG:
            return {"state": JobState.FAILED, "error": reason, "ended": timezone.now()}
    wait = timedelta(seconds=min(2 ** min(job.attempts - 1, 10), LONGEST_WAIT_SECONDS))
    return {"state": JobState.WAITING, "error": reason, "not_before": timezone.now() + wait}


def transient_cause(error: BaseException) -> str | None:
    """The cause, if this is a fault of the surroundings that can be mended while the work waits."""
    if isinstance(error, Retry | ModelUnavailable):
        return str(error)
    if isinstance(error, OperationalError | InterfaceError):
        return "The disk is full." if "full" in str(error) else "The database cannot be reached."
    if isinstance(error, DatabaseError) and re.match("database disk image is malformed|file is not a data", str(error)):
        return "The database's file is damaged. Restore a backup."
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        return f"Storage cannot be used: {error.strerror or type(error).__name__}."
    if type(error).__module__.startswith(("botocore", "boto3")):
        return f"The file store cannot be used ({type(error).__name__})."
    return None
