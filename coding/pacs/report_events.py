"""What the audit trail says about sending reports: that it was asked for, and later what came of it."""

from coding.models import AuditEvent, Job

REQUESTED, SENT, NONE_SENT = "reports requested", "reports sent", "no reports sent"


def log_request(job: Job) -> None:
    _log_once(job, REQUESTED, [REQUESTED])


def log_outcome(job: Job) -> None:
    """Call this when the job has ended, whether it finished, failed or was stopped."""
    counts = {outcome: count for outcome, count in job.arguments.get("counts", {}).items() if count}
    _log_once(job, SENT if {"sent", "corrected"} & set(counts) else NONE_SENT, [SENT, NONE_SENT], **counts)


def _log_once(job: Job, action: str, same_as: list[str], **counts: int) -> None:
    if not AuditEvent.objects.filter(action__in=same_as, facts__job=job.pk, at__gte=job.created).exists():
        AuditEvent.log(job.created_by, action, server=job.arguments["server"], job=job.pk, **counts)
