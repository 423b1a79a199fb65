"""Whether the site can do its work, and the figures that monitoring collects."""

from datetime import timedelta

from django.db import DatabaseError
from django.db.models import Count, Max
from django.utils import timezone

from coding.jobs.kinds import IDLE, JobQueue
from coding.jobs.queue import live_workers
from coding.models import Decision, Job, JobState, SentReport, Site, Tally


def check() -> dict[str, object]:
    try:
        workers = live_workers()
    except DatabaseError:
        return {"status": "failing", "database": False, "workers": 0}
    unserved = [queue for queue in JobQueue if not any(queue in worker.queues for worker in workers)]
    answer: dict[str, object] = {"status": "failing" if unserved else "ok", "database": True, "workers": len(workers)}
    return answer | {"queues_without_worker": unserved} if workers and unserved else answer


def metrics() -> bytes:
    """Prometheus text. All of it comes from the database, so any web process gives the same answer."""
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()
    by_state = {
        ("irma_images", "Images by state"): Tally.by_state(demo=False),
        ("irma_jobs", "Jobs by state"): dict.fromkeys(JobState.values, 0)
        | dict(Job.objects.values_list("state").annotate(Count("id"))),
    }
    for (name, meaning), counts in by_state.items():
        gauge = Gauge(name, meaning, ["state"], registry=registry)
        for state, count in counts.items():
            gauge.labels(state).set(count)
    oldest = Job.objects.filter(state=JobState.WAITING, priority__lt=IDLE).order_by("id").first()
    for name, meaning, value in (
        ("irma_workers", "Worker processes with a recent heartbeat", len(live_workers())),
        (
            "irma_oldest_job_seconds",
            "Age of the oldest waiting job",
            (timezone.now() - oldest.created if oldest else timedelta()).total_seconds(),
        ),
        (
            "irma_last_decision",
            "Number of the latest decision",
            Decision.objects.aggregate(last=Max("id"))["last"] or 0,
        ),
        (
            "irma_withdrawals_waiting",
            "Codes still to be withdrawn from a PACS",
            SentReport.objects.to_withdraw().count(),
        ),
        ("irma_last_change", "Number of the latest change to the references", Site.current().change),
    ):
        Gauge(name, meaning, registry=registry).set(value)
    return generate_latest(registry)
