"""Which images a queue draws from."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Min, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from coding.filters import filtered
from coding.models import Batch, Image, State, User


@dataclass(frozen=True)
class Scope:
    """The same for all readers who have the same filters and may work on the same batches."""

    filters: Mapping[str, str]
    demo: bool
    closed_batches: list[int]

    def images(self, state: str) -> QuerySet[Image]:
        images = filtered(Image.objects.filter(state=state, demo=self.demo), self.filters)
        if self.demo:  # They are few. Naming them keeps the database from looking for them among the real ones.
            images = images.filter(pk__in=list(Image.objects.filter(demo=True).values_list("pk", flat=True)))
        return images.exclude(batch__in=self.closed_batches)

    def from_first_open(self, state: str) -> Q:
        """In the order of arrival, this spares the walk through a large earlier batch of someone else's."""
        if not self.closed_batches:
            return Q()
        first = Image.objects.filter(batch=OuterRef("pk"), state=state).order_by("id").values("id")[:1]
        start = Batch.objects.exclude(pk__in=self.closed_batches).aggregate(start=Min(Subquery(first)))["start"]
        return Q(pk__gte=start) if start else Q(pk__in=[])


def batches_closed_to(reader: User) -> list[int]:
    """Those that an admin has given to other readers."""
    given = Batch.readers.through.objects.values_list("batch_id", flat=True)
    return sorted(set(given) - set(given.filter(user=reader)))


def unreserved() -> Q:
    return Q(reserved_until=None) | Q(reserved_until__lt=timezone.now())


def awaiting(reader: User) -> Q:
    """Images that wait for a code which this reader can give."""
    return Q(state=State.UNCODED) | (Q(state=State.SECOND_READING) & ~Q(decision__reader=reader))
