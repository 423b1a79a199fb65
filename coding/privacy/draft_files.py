"""Drafts: an image's files that are already in storage, while the database does not refer to them yet.

A crash between the two would leave files that no erasure knows of. So a job that deletes them is queued before they
are written, and is cancelled in the transaction that records them.
"""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import QuerySet

from coding.jobs.queue import enqueue
from coding.models import Image, Job, JobState
from coding.storage import files

TIME_TO_STORE = timedelta(minutes=30)


def note(stem: str, file_digest: str, batch_id: int | None = None) -> Job:
    """Call this outside any transaction, before writing files under `stem` for the image with this `file_digest`.

    A new image gives its `batch_id`, so that erasing the batch finds the files.
    """
    return enqueue("discard_draft", {"stem": stem, "file_digest": file_digest, "batch": batch_id}, delay=TIME_TO_STORE)


def keep(draft: Job) -> bool:
    """Cancel the deletion, in the transaction that records the files. False if they may have been deleted already."""
    return Job.objects.filter(pk=draft.pk, state=JobState.WAITING, attempts=0).delete()[0] > 0


def is_in_use(stem: str, file_digest: str) -> bool:
    return Image.objects.of_file(file_digest).filter(stem=stem).exists()


def discard(job: Job) -> None:
    if not is_in_use(job.arguments["stem"], job.arguments["file_digest"]):
        files.delete_image(job.arguments["stem"])


def stems_of(images: Iterable[Image]) -> list[str]:
    """The drafts of these images, which must go when the images are erased or blacked out."""
    digests = {image.file_digest for image in images}
    return [draft["stem"] for draft in drafts() if draft["file_digest"] in digests]


def unused_stems_in(batch_id: int) -> list[str]:
    """The drafts of images that never made it into this batch, which must go when the batch is erased."""
    of_batch = drafts().filter(arguments__batch=batch_id)
    return [draft["stem"] for draft in of_batch if not is_in_use(draft["stem"], draft["file_digest"])]


def drafts() -> QuerySet[Job, dict[str, str]]:
    return Job.objects.filter(kind="discard_draft").values_list("arguments", flat=True)
