"""Images that more than one batch brought. Each is stored once, and belongs to the batch that brought it first."""

from collections import Counter
from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet

from coding.ledger import stored_predictions
from coding.models import Batch, Image, ReleasedImage, SentReport, Source, Status

_UIDS = ("study_uid", "series_uid", "sop_uid", "sop_class_uid")


def _files() -> QuerySet[Source]:
    return Source.objects.filter(kind=Source.Kind.FILE, image__isnull=False)


def duplicates_in(batch: Batch) -> QuerySet[Image]:
    """The images that this batch brought after another batch had brought them."""
    as_files = _files().filter(batch=batch, status=Status.DUPLICATE).values("image")
    as_released = ReleasedImage.objects.filter(release__batch=batch, image__isnull=False).values("image")
    brought = as_released if batch.origin == Batch.Origin.RELEASE else as_files
    return Image.objects.kept().filter(pk__in=brought).exclude(batch=batch)


def own_images(batch: Batch) -> QuerySet[Image]:
    return Image.objects.kept().filter(batch=batch)


def shared_images(batch: Batch) -> list[int]:
    """The ids of its images that another batch, which is not erased, brought too."""
    files, released = _brought_by_others(batch)
    again = Q(Exists(files.filter(image=OuterRef("pk")))) | Q(Exists(released.filter(image=OuterRef("pk"))))
    parts = own_images(batch).filter(again), duplicates_in(batch).filter(batch__erased=False)
    return sorted(image for images in parts for image in images.values_list("pk", flat=True))


def other_batches(batch: Batch, image_ids: Collection[int]) -> set[tuple[int, int]]:
    """Pairs of one of these images and another batch that brought it."""
    files, released = _brought_by_others(batch)
    owned = Image.objects.filter(pk__in=image_ids, batch__erased=False).exclude(batch=batch)
    return {
        *owned.values_list("pk", "batch"),
        *files.filter(image__in=image_ids).values_list("image", "batch"),
        *released.filter(image__in=image_ids).values_list("image", "release__batch"),
    }


def hand_over(batch: Batch, image_ids: Collection[int]) -> set[int]:
    """Move each shared image to the next batch that brought it, and return their ids. Needs `changing_references`."""
    new_batches = dict(sorted(other_batches(batch, image_ids), reverse=True))
    for image_id, new_batch in new_batches.items():
        Image.objects.filter(pk=image_id).update(batch=new_batch, **stored_predictions.OUTDATED)
        sources = _files().filter(image=image_id).order_by("pk")
        if new := sources.filter(batch=new_batch).first():
            new.status, new.reason = Status.IMPORTED, ""
            if old := sources.filter(batch=batch).exclude(sop_uid="").first():
                _pass_on_original(old, new)
            new.save()
    for new_batch, images in Counter(new_batches.values()).items():
        counts = Batch.objects.get(pk=new_batch).counts
        if counts.get(Status.DUPLICATE, 0) >= images:
            counts[Status.DUPLICATE] -= images
            counts[Status.IMPORTED] = counts.get(Status.IMPORTED, 0) + images
            Batch.objects.filter(pk=new_batch).update(counts=counts)
    return set(new_batches)


def _pass_on_original(old: Source, new: Source) -> None:
    """Copy the UIDs that PACS reports need. A byte-identical duplicate was never read, so it has none."""
    if not new.sop_uid:
        for uid in _UIDS:
            setattr(new, uid, getattr(old, uid))
    if (new.study_uid, new.sop_uid) == (old.study_uid, old.sop_uid) and not new.reports.exists():
        SentReport.objects.filter(source=old).update(source=new)


def _brought_by_others(batch: Batch) -> tuple[QuerySet[Source], QuerySet[ReleasedImage]]:
    files = _files().filter(batch__erased=False).exclude(batch=batch)
    return files, ReleasedImage.objects.filter(release__batch__erased=False).exclude(release__batch=batch)
