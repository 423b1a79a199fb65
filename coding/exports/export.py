"""One export: what was asked for, who may have it, and what became of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.utils.module_loading import import_string
from django.utils.text import slugify

from coding.errors import Conflict, Forbidden, Refused
from coding.exports.formats import FORMATS
from coding.exports.selection import Row, Selection
from coding.exports.splits import assign_splits
from coding.exports.withdrawn_images import every_withdrawal
from coding.filters import for_audit_trail
from coding.jobs.queue import Progress
from coding.models import AuditEvent, Image, Release, Site, User
from coding.site.scheme import site_scheme

LISTED = 200
"""How many withheld images a summary names. An archive lists them all."""
MOST_WORKBOOK_ROWS = 2**20 - 1


class ExportOutdated(Conflict):
    """What has been written holds something that may no longer leave."""


@dataclass(frozen=True)
class ExportRequest:
    format: str = "csv"
    filters: dict[str, Any] = field(default_factory=dict)
    release: int | None = None
    demo: bool = False
    identified: bool = False


class Export:
    """Making one checks the order. Iterate over `chunks()` once; `summary()` then says what they held."""

    def __init__(self, order: ExportRequest, user: User | None, progress: Progress | None = None) -> None:
        if order.identified and user and not user.is_admin:
            raise Forbidden("Only an admin may export identified data.")
        if order.format not in FORMATS:
            raise Refused(f"There is no format '{order.format[:20]}'. Choose from: {', '.join(FORMATS)}.")
        self.order, self.user, self.format = order, user, FORMATS[order.format]
        if order.identified and not self.format.is_table:
            raise Refused("Only tables can be identified. Export one beside this file, and join them by image_id.")
        self.release = Release.objects.filter(pk=order.release, finished=True).first() if order.release else None
        if order.release and not self.release:
            raise Refused(f"There is no release {order.release}.")
        if order.format == "release" and (not self.release or any(order.filters.values())):
            raise Refused("A release archive holds one whole release: name the release, and no filter.")
        self.selection = Selection(order.filters, self.release, order.demo)
        if order.format == "xlsx" and self.selection.rows.values("pk")[MOST_WORKBOOK_ROWS:].exists():
            raise Refused(f"A workbook holds at most {MOST_WORKBOOK_ROWS:,} rows. Choose CSV, or narrow the filter.")
        self.site = Site.current()
        self.scheme = site_scheme(self.site)
        self.progress = progress or (lambda done, total: None)
        self.written = self.total = 0
        self.reasons: Counter[str] = Counter()
        self.withheld: list[dict[str, Any]] = []
        self.held = bytearray()
        """A bit for each id, set for the images that a flag would bar from this file."""

    @property
    def file_name(self) -> str:
        what = slugify(self.release.name.replace(".", "-")) or "release" if self.release else "codes"
        kind = f"-{self.order.format}" if self.format.has_pixels else "-identified" if self.order.identified else ""
        return f"irma-{what}{kind}{self.format.extension}"

    def log(self) -> None:
        """Record this export in the audit trail."""
        order = self.order
        filters = for_audit_trail(order.filters)
        action = "identified export" if order.identified else "export"
        AuditEvent.log(self.user, action, format=order.format, release=order.release, filters=filters)

    def chunks(self) -> Iterator[bytes]:
        if not self.release:
            assign_splits()
        elif self.order.format != "release":
            self._note_withdrawn(self.release)
        self.total = self.selection.rows.count()
        yield from filter(None, import_string(self.format.writer)(self))
        if reason := why_outdated(self.site.purges, self.site.change, self.held):
            raise ExportOutdated(f"{reason} while this export was being written. Export again.")
        self.progress(self.total, self.total)

    def rows(self) -> Iterator[list[Row]]:
        """For writers that take every row."""
        for chunk in self.selection.chunks():
            yield chunk
            self.count(*(row.image_id for row in chunk))

    def count(self, *image_ids: int) -> None:
        if self.release or self.format.has_pixels:
            self.held.extend(bytes(max(0, max(image_ids, default=0) // 8 + 1 - len(self.held))))
            for image_id in image_ids:
                self.held[image_id // 8] |= 1 << image_id % 8
        self.written += len(image_ids)
        self.progress(self.written, self.total)

    def withhold(self, image_id: int | None, reason: str) -> None:
        self.reasons[reason] += 1
        if image_id and len(self.withheld) < LISTED:
            self.withheld.append({"image_id": image_id, "reason": reason})

    def _note_withdrawn(self, release: Release) -> None:
        for withdrawal in every_withdrawal(release):
            self.withhold(withdrawal.image_id, withdrawal.reason)

    def summary(self) -> dict[str, Any]:
        return {"images": self.written, "withheld": dict(self.reasons), "withheld_images": self.withheld}

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self.chunks())


def why_outdated(purges: int, change: int, held: bytes | bytearray) -> str | None:
    """`purges` and `change` are the site's counters from before the export's first row was read."""
    if Site.current().purges != purges:
        return "An image was erased or blacked out"
    flagged = Image.objects.filter(change__gt=change, flag__gt="").values_list("pk", flat=True)
    for image_id in flagged if held else []:
        if image_id // 8 < len(held) and held[image_id // 8] >> image_id % 8 & 1:
            return f"Image {image_id} was flagged"
    return None
