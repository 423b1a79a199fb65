"""Finish a batch once its files are imported: apply its code files, save its counts, and delete its uploads."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Count
from django.utils import timezone

from coding.ingest.applying_codes import LISTS, apply_code_files
from coding.ingest.kept_tables import forget_old_tables
from coding.ingest.relabelling import apply_changed_labels
from coding.ingest.source_bytes import delete_unneeded_uploads
from coding.ingest.sources import new_source
from coding.jobs.queue import enqueue, enqueue_housekeeping, progress_of
from coding.models import Batch, Job, JobState, Source, Status
from coding.models.code_files import KeptTable, Label

ABANDONED_AFTER = timedelta(hours=24)


def schedule() -> None:
    """Periodic clean-up: close abandoned uploads, deal with failed jobs, and finish the batches that are ready."""
    long_ago = timezone.now() - ABANDONED_AFTER
    Batch.objects.filter(origin=Batch.Origin.UPLOAD, closed=False, created__lt=long_ago).update(closed=True)
    forget_old_tables()
    swept = Job.objects.filter(key="sweep_uploads").exclude(ended=None)
    if not swept.filter(ended__gt=timezone.now() - timedelta(hours=1)).exists():
        swept.delete()
        enqueue_housekeeping("sweep_uploads")
    for job in Job.objects.filter(kind__in=["ingest", "finish_batch"], state=JobState.FAILED):
        _handle_failed_job(job)
    for batch_id in Batch.objects.filter(closed=True, finished=None).values_list("pk", flat=True):
        finish_if_done(batch_id)


def _handle_failed_job(job: Job) -> None:
    """Deal with a job that failed for good, so that its batch can finish.

    A job for several files is split into one for each, so that only the file that causes the error is marked failed.
    """
    waiting = Source.objects.filter(batch=job.batch_id, status=Status.WAITING)
    with transaction.atomic():
        if job.kind == "finish_batch":
            waiting.filter(kind__in=LISTS).update(status=Status.FAILED, reason=job.error)
            if Label.objects.filter(batch=job.batch_id, is_pending=True).update(is_pending=False):
                reason = f"not every image got its label's new code; change the code again. {job.error}"
                name = f"Changed labels (job {job.pk})"
                new_source(name, kind=Source.Kind.CODE_ROW, batch=job.batch, status=Status.FAILED, reason=reason).save()
        elif len(ids := job.arguments["sources"]) == 1:
            waiting.filter(pk__in=ids).update(status=Status.FAILED, reason=job.error)
        else:
            for source_id in ids:
                enqueue("ingest", {"sources": [source_id]}, batch=job.batch, host=job.host)
        job.delete()


def finish_if_done(batch_id: int) -> None:
    if _is_ready(batch_id):
        batch = Batch.objects.get(pk=batch_id)
        enqueue("finish_batch", key=f"finish:{batch_id}", batch=batch, host=batch.host)


def _is_ready(batch_id: int) -> bool:
    waiting = Source.objects.filter(batch=batch_id, status=Status.WAITING, kind=Source.Kind.FILE)
    return Batch.objects.filter(pk=batch_id, closed=True, finished=None).exists() and not waiting.exists()


def finish_batch(job: Job) -> None:
    batch = job.batch
    if batch is None or not _is_ready(batch.pk):
        return
    interrupted = "the upload was interrupted before all the files in it were listed; send it again"
    listing = batch.sources.filter(kind=Source.Kind.LISTING, status=Status.WAITING)
    listing.update(status=Status.FAILED, reason=interrupted)
    apply_code_files(job, batch)
    apply_changed_labels(batch, progress_of(job))
    delete_unneeded_uploads(set(batch.sources.exclude(upload="").values_list("upload", flat=True).distinct()))
    with transaction.atomic():
        now = Batch.objects.select_for_update().get(pk=batch.pk)
        has_more = batch.sources.filter(status=Status.WAITING).exists() or batch.labels.filter(is_pending=True).exists()
        if not (now.erased or now.finished or has_more):
            counts = dict(batch.sources.values_list("status").annotate(Count("id")))
            counts["coded"] = Batch.objects.get(pk=batch.pk).counts.get("coded", 0)
            Batch.objects.filter(pk=batch.pk, closed=True).update(finished=timezone.now(), counts=counts)
            to_read_later = KeptTable.objects.filter(source__batch=batch).values("source__place")
            batch.code_files.exclude(digest="", place__in=to_read_later).update(place="", digest="")
            batch.labels.filter(images=0).delete()  # A mapping may list labels that this batch does not have.
