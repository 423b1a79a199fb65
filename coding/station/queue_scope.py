"""Which images a queue draws from."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Min, OuterRef, Q, QuerySet, Subquery

from coding.filters import filtered
from coding.models import Batch, Image, State, User


@dataclass(frozen=True)
class Scope:
    """The images that pass a queue's filters, without the batches that are assigned to other readers."""

    filters: Mapping[str, str]
    demo: bool
    closed_batches: list[int]

    def images(self, state: str) -> QuerySet[Image]:
        images = filtered(Image.objects.filter(state=state, demo=self.demo), self.filters)
        if self.demo:  # Demo images are few. Listing their ids saves the database a scan of the real images.
            images = images.filter(pk__in=list(Image.objects.filter(demo=True).values_list("pk", flat=True)))
        return images.exclude(batch__in=self.closed_batches)

    def from_first_open(self, state: str) -> Q:
        """Start at the first image of an open batch, so that a large batch for other readers is not scanned."""
        if not self.closed_batches:
            return Q()
        first = Image.objects.filter(batch=OuterRef("pk"), state=state).order_by("id").values("id")[:1]
        start = Batch.objects.exclude(pk__in=self.closed_batches).aggregate(start=Min(Subquery(first)))["start"]
        return Q(pk__gte=start) if start else Q(pk__in=[])


def batches_closed_to(reader: User) -> list[int]:
    """The ids of the batches that an admin has assigned only to other readers."""
    given = Batch.readers.through.objects.values_list("batch_id", flat=True)
    return sorted(set(given) - set(given.filter(user=reader)))


def awaiting(reader: User) -> Q:
    """Images that wait for a code which this reader can give."""
    return Q(state=State.UNCODED) | (Q(state=State.SECOND_READING) & ~Q(decision__reader=reader))
