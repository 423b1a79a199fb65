"""Apply another site's blackout to our copy of the image, instead of storing a second image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coding.errors import Conflict
from coding.imaging import redaction
from coding.imaging.errors import Unreadable
from coding.imaging.rendering import Box, box_slices
from coding.imaging.stored import StoredScan
from coding.ledger.recording import changing_references
from coding.models import Flag, Image, User
from coding.privacy import screening
from coding.storage import files
from coding.storage.scratch import scratch_file


def boxes_of(scan: StoredScan) -> set[Box]:
    return set(scan.rendering(0).blacked_out)


def boxes_in(image: Image) -> set[Box]:
    try:
        with files.open_scan(image.stem) as scan:
            return boxes_of(scan)
    except (Unreadable, FileNotFoundError):
        raise Conflict(
            f"The stored copy of image {image.pk} cannot be read. Run `irma verify`, mend it, and try again."
        ) from None


def is_same_picture(image: Image, other: StoredScan) -> bool:
    """Whether two stored copies show the same pixels outside their blackouts.

    A release's image number does not prove that: a site that was restored from a backup uses numbers again.
    """
    boxes = boxes_in(image) | boxes_of(other)
    with files.open_scan(image.stem) as scan:
        if scan.frames != other.frames:
            return False
        ours, theirs = scan.frame(scan.default_frame), other.frame(scan.default_frame)
    for box in boxes:
        ours[box_slices(box, ours.shape)] = theirs[box_slices(box, theirs.shape)] = 0
    return np.array_equal(ours, theirs)


def take_copy(admin: User | None, image: Image, copy: Path) -> bool:
    """Replace the image's stored copy with `copy` if that has more blacked out. Our own blackouts are kept."""
    with copy.open("rb") as file, scratch_file() as merged:
        theirs, ours = StoredScan(file), boxes_in(image)
        if boxes_of(theirs) <= ours:
            return False
        if only_here := ours - boxes_of(theirs):
            redaction.black_out(theirs, sorted(only_here), merged)
        _replace(admin, image, merged if only_here else copy)
    return True


def black_out(admin: User | None, image: Image, boxes: Sequence[Sequence[float]]) -> bool:
    """Black out these boxes in the image. Returns False if they were all blacked out already."""
    lacking = {(left, top, right, bottom) for left, top, right, bottom in boxes} - boxes_in(image)
    if lacking:
        with scratch_file() as copy:
            with files.open_scan(image.stem) as scan:
                redaction.black_out(scan, sorted(lacking), copy)
            _replace(admin, image, copy)
    return bool(lacking)


def _replace(admin: User | None, image: Image, copy: Path) -> None:
    was_flagged = image.flag == Flag.READER
    screening.replace_stored_copy(admin, image, copy)
    if was_flagged:  # Keep our reader's flag: the other site's blackout may not cover what they saw.
        with changing_references() as site:
            screening.set_flag(site, [image.pk], Flag.READER)
