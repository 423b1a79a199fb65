"""Reservations, which keep an image for one reader for a while. Only this module writes their columns.

A reservation belongs to one browser tab of the reader, or to no tab if a page or a program names none.
"""

from collections.abc import Sequence
from datetime import timedelta
from types import MappingProxyType
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from coding.models import Batch, Image, User

COLUMNS = ("reserved_by", "reserved_until", "reserved_in")
RESERVED_FOR = timedelta(minutes=10)
NOT_RESERVED = MappingProxyType(dict.fromkeys(COLUMNS))
"""The values that end a reservation, for an UPDATE that changes the image anyway."""


def free_for(reader: User, tab: UUID | None = None) -> Q:
    """Images that neither another reader nor another tab has reserved."""
    return Q(reserved_until=None) | Q(reserved_until__lt=timezone.now()) | Q(reserved_by=reader, reserved_in=tab)


def reserve(reader: User, images: QuerySet[Image], tab: UUID | None = None) -> set[int]:
    """Reserve those that are free, and return the ids that are now the tab's. Call it in `changing_references`."""
    holder = {"reserved_by": reader, "reserved_in": tab}
    images.filter(free_for(reader, tab)).update(**holder, reserved_until=timezone.now() + RESERVED_FOR)
    return set(images.filter(**holder).values_list("pk", flat=True))


def cancel_for_others(batch: Batch) -> None:
    """End the reservations in a batch of all but its named readers. Call it in `changing_references`."""
    if named := list(batch.readers.filter(is_active=True).values_list("pk", flat=True)):
        batch.images.filter(reserved_by__isnull=False).exclude(reserved_by__in=named).update(**NOT_RESERVED)


def cancel(reader: User, image_ids: Sequence[int], tab: UUID | None = None) -> None:
    """End the tab's reservations of these images, or with no tab the reader's. Call it in `changing_references`."""
    images = Image.objects.filter(pk__in=image_ids, reserved_by=reader)
    (images.filter(reserved_in=tab) if tab else images).update(**NOT_RESERVED)
