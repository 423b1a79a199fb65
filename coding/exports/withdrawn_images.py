"""The images of a release that have been erased, flagged or blacked out since."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import QuerySet

from coding.models import Release, ReleasedImage, State
from coding.storage.chunks import in_chunks


@dataclass(frozen=True)
class Withdrawal:
    number: int
    image_id: int | None
    code: str
    reason: str


def withdrawn_rows(release: Release) -> QuerySet[ReleasedImage]:
    return ReleasedImage.objects.filter(release=release).withdrawn().select_related("image")


def why_withdrawn(row: ReleasedImage) -> str | None:
    if row.image is None:
        return "withdrawn before the import"
    if row.image.state == State.ERASED:
        return "erased"
    if row.image.scan_digest != row.scan_digest:
        return "blacked out"
    return "flagged" if row.image.flag else None


def withdrawal_of(row: ReleasedImage) -> Withdrawal:
    return Withdrawal(row.number, row.image_id, row.code, why_withdrawn(row) or "")


def every_withdrawal(release: Release) -> Iterator[Withdrawal]:
    for chunk in in_chunks(withdrawn_rows(release), "number"):
        yield from map(withdrawal_of, chunk)
