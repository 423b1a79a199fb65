"""Names in the pixels: look for them, raise and clear the flag, and black them out."""

import secrets
from collections.abc import Sequence

from django.db.models import QuerySet

from coding import files
from coding.errors import Conflict, Refused
from coding.imaging.errors import Unreadable
from coding.job_kinds import MORE
from coding.jobs.queue import enqueue, schedule_chore
from coding.models import AuditEvent, Flag, Image, Job, Site, User, Vector
from coding.scratch import scratch_file
from coding.search.vectors import default_features, store_vectors
from coding.workflow.ledger import announce, changing_references

Box = tuple[float, float, float, float]


def unscreened() -> QuerySet[Image]:
    return Image.objects.filter(screened=False).order_by("id")


def schedule() -> None:
    if unscreened().exists():
        schedule_chore("screen")


def screen_some(job: Job) -> object:
    image = unscreened().first()
    if image is None:
        return None
    screen(image)
    return MORE


def may_leave(image: Image) -> bool:
    """Whether its pixels may go to a client or an export. An image that has not been screened is screened first."""
    if not image.screened and not image.flag:
        screen(image)
    return not image.flag


def screen(image: Image) -> None:
    from coding.imaging.text_screening import LONG_SIDE, find_text

    try:
        with files.open_scan(image.stem) as scan:
            # Text is mostly the same in every frame, but a cine loop may open or close with a title card.
            frames = sorted({0, scan.frames // 2, scan.frames - 1})
            boxes = sorted({box for frame in frames for box in find_text(scan.picture(frame, LONG_SIDE))})
        found = bool(boxes)
    except (Unreadable, FileNotFoundError):  # What cannot be looked at cannot be let out.
        boxes, found = [], True
    with changing_references() as site:
        if unscreened().filter(pk=image.pk, stem=image.stem).update(screened=True, text_boxes=boxes) and found:
            _flag(site, image, Flag.TEXT)
    image.refresh_from_db(fields=["screened", "flag", "text_boxes", "stem"])


def raise_flag(reader: User, image: Image) -> None:
    with changing_references() as site:
        _flag(site, image, Flag.READER)
        AuditEvent.log(reader, "flag raised", image=image.pk)


def _flag(site: Site, image: Image, reason: Flag) -> None:
    if Image.objects.kept().filter(pk=image.pk, flag="").exists():
        announce(site, [image.pk], flag=reason)


def clear_flag(reviewer: User, image: Image) -> None:
    with changing_references() as site:
        announce(site, [image.pk], flag="", screened=True, text_boxes=[])
        AuditEvent.log(reviewer, "flag cleared", image=image.pk)


def black_out(reviewer: User, image: Image, boxes: Sequence[Box]) -> None:
    """Replace the stored copy and all that derives from it. The old files are deleted for good."""
    from coding.imaging import redaction
    from coding.imaging.stored import StoredScan

    if not boxes or not all(0 <= left < right <= 1 and 0 <= top < bottom <= 1 for left, top, right, bottom in boxes):
        raise Refused("Give at least one box, as left, top, right and bottom, each from 0 to 1.")
    stem = secrets.token_hex(16)
    with scratch_file() as copy:
        with files.open_scan(image.stem) as scan:
            redaction.black_out(scan, boxes, copy)
        with copy.open("rb") as file:
            picture, preview, thumbnail = StoredScan(file).pictures()
        features, digest = default_features(Site.current(), picture), files.digest_of(copy)
        files.save_image(stem, copy, preview, thumbnail)
    with changing_references() as site:
        unchanged = Image.objects.kept().filter(pk=image.pk, stem=image.stem).exists()
        if unchanged:
            Vector.objects.filter(image=image).delete()
            store_vectors({image.pk: features})
            values = {"flag": "", "screened": True, "text_boxes": [], "prediction_round": 0}
            announce(site, [image.pk], stem=stem, scan_digest=digest, **values)
            Site.write(purges=site.purges + 1)
            AuditEvent.log(reviewer, "blacked out", image=image.pk, boxes=len(boxes))
        enqueue("purge", {"stems": [image.stem if unchanged else stem]})
    if not unchanged:
        raise Conflict(f"Image {image.pk} has been changed or erased meanwhile. Look at it again.")
