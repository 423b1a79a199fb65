"""Queue, claim and take back jobs. The database is the record; the broker only wakes workers."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from coding.jobs.kinds import IDLE, IMPORT, KINDS
from coding.models import Batch, Job, JobState, User, Worker
from coding.storage.scratch import HOST, has_died, process_name

log = logging.getLogger(__name__)

LEASE = timedelta(seconds=30)
Progress = Callable[[int, int], None]
"""Called with how much is done, and of how much."""


def enqueue(
    kind: str,
    arguments: dict[str, Any] | None = None,
    *,
    key: str = "",
    batch: Batch | None = None,
    host: str = "",
    user: User | None = None,
) -> Job:
    """With a `key`, an unfinished job that has the same key is returned instead of a new one."""
    while True:
        if key and (job := Job.objects.filter(key=key, ended=None).first()):
            return job
        try:
            with transaction.atomic():
                job = Job.objects.create(
                    kind=kind,
                    arguments=arguments or {},
                    key=key,
                    priority=KINDS[kind].priority,
                    batch=batch,
                    host=host,
                    created_by=user,
                )
        except IntegrityError:
            if not key or not Job.objects.filter(key=key).exists():
                raise
        else:
            transaction.on_commit(wake_a_worker)
            return job


def enqueue_housekeeping(kind: str) -> None:
    """Queue housekeeping, unless it has just failed and would only fail again."""
    lately = timezone.now() - timedelta(minutes=10)
    if not Job.objects.filter(key=kind, state=JobState.FAILED, ended__gt=lately).exists():
        enqueue(kind, key=kind)


def wake_a_worker() -> None:
    if not settings.CELERY_BROKER_URL:
        return
    from kombu.exceptions import OperationalError

    from irma_site.celery import WAKE, app

    try:
        app.send_task(WAKE, expires=60)
    except OperationalError as error:
        cause = type(error.__cause__ or error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            cause = "its certificate is not trusted or is for another host; see ssl_ca_certs in docs/deployment.md"
        log.warning("The broker cannot be used (%s); workers will find the job by themselves", cause)


def due_jobs() -> QuerySet[Job]:
    return Job.objects.filter(state=JobState.WAITING, not_before__lte=timezone.now(), host__in=["", HOST])


def claim(jobs: QuerySet[Job]) -> Job | None:
    for job in jobs.order_by("priority", "not_before")[:8]:
        if job.priority == IDLE and Job.objects.filter(state=JobState.RUNNING, priority=IMPORT).exists():
            return None
        taken = Job.objects.filter(pk=job.pk, state=JobState.WAITING).update(
            state=JobState.RUNNING, worker=process_name(), lease=timezone.now() + LEASE, attempts=F("attempts") + 1
        )
        if taken:
            job.refresh_from_db()
            return job
    return None


def take_back_lost_jobs() -> None:
    now = timezone.now()
    for job in Job.objects.filter(state=JobState.RUNNING).only("worker", "lease"):
        if (job.lease and job.lease < now) or has_died(job.worker):
            Job.objects.filter(pk=job.pk, state=JobState.RUNNING, lease=job.lease).update(state=JobState.WAITING)
    gone = [worker.name for worker in Worker.objects.all() if worker.seen < now - LEASE or has_died(worker.name)]
    if gone:
        Worker.objects.filter(name__in=gone).delete()


def live_workers() -> list[Worker]:
    return [w for w in Worker.objects.filter(seen__gt=timezone.now() - LEASE) if not has_died(w.name)]


def progress_of(job: Job) -> Progress:
    """Writes progress to the job's row, twice a second at most."""
    last = 0.0

    def report(done: int, total: int) -> None:
        nonlocal last
        if done >= total or time.monotonic() - last > 0.5:
            last = time.monotonic()
            Job.objects.filter(pk=job.pk).update(done=done, total=total)

    return report


def jobs_visible_to(user: User) -> QuerySet[Job]:
    shared = Q(kind__in=["evaluate", "compare", "suspects"])
    return Job.objects.all() if user.is_admin else Job.objects.filter(Q(created_by=user) | shared)
