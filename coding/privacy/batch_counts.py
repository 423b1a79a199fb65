"""Keep a batch's saved counts true when images or lines of its report are erased."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from django.db.models import Count, QuerySet

from coding.models import Batch, ReleasedImage, Source, Status


def subtract(erased: Iterable[tuple[int, str, int]]) -> None:
    """Lower counts, each given as a batch, the count's name and an amount. Call it in `changing_references`."""
    by_batch: dict[int, Counter[str]] = defaultdict(Counter)
    for batch_id, name, amount in erased:
        by_batch[batch_id][name] += amount
    for batch in Batch.objects.select_for_update().filter(pk__in=by_batch, erased=False).order_by("pk"):
        counts = {name: max(0, count - by_batch[batch.pk][name]) for name, count in batch.counts.items()}
        Batch.objects.filter(pk=batch.pk).update(counts=counts)


def subtract_sources(sources: QuerySet[Source]) -> None:
    subtract(sources.order_by().values_list("batch", "status").annotate(Count("id")))


def subtract_released(image_ids: Collection[int]) -> None:
    """A release's batch has no report, so its counts follow its images. Call this before they lose their codes."""
    rows = ReleasedImage.objects.filter(image__in=image_ids, release__batch__isnull=False).exclude(salt="")
    erased = []
    for batch, own_batch, code, own_code in rows.values_list("release__batch", "image__batch", "code", "image__code"):
        status = Status.IMPORTED if batch == own_batch else Status.DUPLICATE
        erased += [(batch, status, 1), (batch, "coded", int(code == own_code))]
    subtract(erased)
