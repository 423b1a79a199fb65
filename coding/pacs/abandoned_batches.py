"""Finish the batches that a killed receiver or a failed pull left open."""

from django.utils import timezone

from coding.ingest import batches
from coding.models import Batch, Job, JobState, Status
from coding.models.pacs import Reception
from coding.storage.scratch import has_died


def schedule() -> None:
    """A periodic check: close each batch whose receiver has died, or whose pull has failed."""
    for reception in Reception.objects.select_related("batch"):
        if reception.lease < timezone.now() or has_died(reception.process):
            batches.close(reception.batch)
            reception.delete()
    for job in Job.objects.filter(kind="pull", state=JobState.FAILED, batch__finished=None).select_related("batch"):
        if job.batch:
            give_up(job.batch, job.error)


def give_up(batch: Batch, reason: str) -> None:
    """Mark the batch's waiting sources as failed, and close it."""
    batch.sources.filter(status=Status.WAITING).update(status=Status.FAILED, reason=reason)
    batches.close(batch)
