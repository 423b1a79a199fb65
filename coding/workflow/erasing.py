"""Erase images for good. A tombstone and its decisions stay, without free text."""

from collections.abc import Sequence
from uuid import uuid4

from django.core.files.storage import default_storage
from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from coding import files
from coding.errors import Retry
from coding.jobs.queue import enqueue, progress_of
from coding.models import (
    AuditEvent,
    Batch,
    Decision,
    Image,
    Job,
    JobState,
    Kind,
    ReleasedImage,
    Site,
    Skip,
    Source,
    State,
    Suspect,
    User,
    Vector,
)
from coding.models.images import ImageQuerySet
from coding.patients.ids import forget_images
from coding.workflow.ledger import append, changing_references

CHUNK = 500
DERIVED_FOLDERS = ("index", "models", "exports")
"""Whatever is in these may hold something of an erased image, and can be made again."""

_KEPT_FIELDS = {"id", "batch", "created", "demo", "state", "code", "decision", "change"}


def erase_images(admin: User | None, images: QuerySet[Image]) -> int:
    erased = 0
    while chunk := list(images.exclude(state=State.ERASED).values_list("pk", flat=True)[:CHUNK]):
        erased += _erase(admin, chunk)
    return erased


def images_of_patient(patient: int | None) -> ImageQuerySet:
    """A placeholder id is no patient, and must not stand for every image without one."""
    if patient is None:
        return Image.objects.none()
    return Image.objects.kept().filter(Q(patient=patient) | Q(patient_ids__pseudonym=patient)).distinct()


def start_erasing_batch(admin: User | None, batch: Batch) -> Job:
    return enqueue("erase", {"batch": batch.pk}, key=f"erase:{batch.pk}", user=admin)


def erase_batch_job(job: Job) -> dict[str, int]:
    batch = Batch.objects.get(pk=job.arguments["batch"])
    with changing_references():  # Stop its import first, or new images would follow.
        Batch.objects.filter(pk=batch.pk).update(
            erased=True, label="", fingerprint="", closed=True, finished=timezone.now(), counts={}
        )
        batch.jobs.all().delete()
        uploads = set(batch.sources.exclude(upload="").values_list("upload", flat=True))
        batch.sources.all().delete()
        enqueue("purge", {"uploads": sorted(uploads)})
        AuditEvent.log(job.created_by, "batch erased", batch=batch.pk)
    images, report = Image.objects.kept().filter(batch=batch), progress_of(job)
    total, erased = images.count(), 0
    while chunk := list(images.values_list("pk", flat=True)[:CHUNK]):
        erased += _erase(job.created_by, chunk)
        report(erased, total)
    return {"erased": erased}


def _erase(admin: User | None, ids: Sequence[int]) -> int:
    with changing_references() as site:
        images = list(Image.objects.kept().filter(pk__in=ids))
        step = uuid4()
        append(
            site, [Decision(image=i, reader=admin, kind=Kind.ERASURE, state=State.ERASED, step=step) for i in images]
        )
        forget_images(site, ids)
        # Every field is wiped unless it is listed as kept, so a new one cannot be forgotten here.
        blank = {f.attname: f.get_default() for f in Image._meta.concrete_fields if f.name not in _KEPT_FIELDS}
        Image.objects.filter(pk__in=ids).update(**{**blank, "screened": True})
        Decision.objects.filter(image__in=ids).update(note="")
        Suspect.objects.filter(Q(image__in=ids) | Q(twin__in=ids)).delete()
        for model in (Vector, Source, Skip):
            model.objects.filter(image__in=ids).delete()
        ReleasedImage.objects.filter(image__in=ids).forget()
        Site.write(purges=site.purges + 1)
        enqueue("purge", {"stems": [image.stem for image in images]})
        AuditEvent.log(admin, "images erased", images=[image.pk for image in images])
    return len(images)


def pending_purges() -> QuerySet[Job]:
    return Job.objects.filter(kind="purge").exclude(state=JobState.FAILED)


def purge(job: Job) -> None:
    """Delete what the database has let go of. As a job, this survives a crash between the two."""
    for stem in job.arguments.get("stems", []):
        files.delete_image(stem)
    for upload in job.arguments.get("uploads", []):
        default_storage.delete(upload)
    for folder in DERIVED_FOLDERS:
        for name in files.names_in(folder):
            default_storage.delete(name)
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        _truncate_the_log()


def _truncate_the_log() -> None:
    """This holds the write lock while it waits for readers, so it must not wait out a backup."""
    with connection.cursor() as cursor:
        (patience,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout=300")
        try:
            busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout={patience}")
    if busy:
        raise Retry("The database's log is in use, and still holds erased rows. A running worker will clear it.")
