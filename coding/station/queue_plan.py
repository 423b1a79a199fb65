"""The two queue orders that are computed from vectors. Each is planned in parts, from a limited pool of images."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from coding.jobs.queue import enqueue
from coding.models import Image, Job, QueuePlan, Site, State, Vector
from coding.search.methods import method_at
from coding.station.queue_scope import Scope
from retrieval.descriptors.base import Features

TEACH, SIMILAR = "teach", "similar"
POOL = 1200
STRIPES = 40
TAUGHT_AT_ONCE = 100
RUNNING_LOW = 20
MOST_PLANNED = 2 * POOL
KEPT_FOR = timedelta(days=2)


def planned(order: str, scope: Scope, free: QuerySet[Image], count: int) -> list[int]:
    """The first `count` of the `free` images in this order; fewer if the rest have no vectors yet."""
    described = {"order": order, **asdict(scope)}
    key = hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()
    plan, is_new = QueuePlan.objects.get_or_create(key=key, defaults={"scope": described})
    if is_new:
        QueuePlan.objects.filter(made__lt=timezone.now() - KEPT_FOR).delete()
    ahead = _among(plan.images, free)
    if len(ahead) < count:  # No worker has extended the plan yet, and the reader must not wait.
        _extend(plan, free)
        return _among(plan.images, free)[:count]
    outdated = order == TEACH and plan.newest < _newest()
    if outdated or (len(ahead) < RUNNING_LOW and free.exclude(pk__in=plan.images).exists()):
        enqueue("plan_queue", {"plan": plan.pk}, key=f"plan_queue:{plan.pk}")
    return ahead[:count]


def plan_job(job: Job) -> None:
    if plan := QueuePlan.objects.filter(pk=job.arguments["plan"]).first():
        if plan.scope["order"] == TEACH and plan.newest < _newest():
            plan.images = []  # The images that represented the earlier ones may not represent the new.
        uncoded = _scope_of(plan).images(State.UNCODED)
        if len(_among(plan.images, uncoded.filter(skips=None))) < TAUGHT_AT_ONCE:
            _extend(plan, uncoded)


def _extend(plan: QueuePlan, candidates: QuerySet[Image]) -> None:
    from retrieval.teaching import like_with_like, teaching_order

    scope = _scope_of(plan)
    kept = _among(plan.images, Image.objects.filter(state=State.UNCODED))
    newest = plan.newest if kept else _newest()
    candidates = candidates.exclude(pk__in=kept)
    if plan.scope["order"] == TEACH:
        ids, vectors = _vectors(_spread(candidates))
        if not ids:
            return
        references = _spread(Scope({}, scope.demo, []).images(State.CODED))
        positions = teaching_order(vectors, _vectors([*references, *kept])[1], TAUGHT_AT_ONCE)
    else:
        ids, vectors = _vectors(_ids(candidates.order_by("predicted_code", "novelty")[:POOL]))
        if not ids:
            return
        positions = like_with_like(vectors)
    plan.images = [*kept, *(ids[position] for position in positions)][-MOST_PLANNED:]
    QueuePlan.objects.filter(pk=plan.pk).update(images=plan.images, newest=newest, made=timezone.now())


def _scope_of(plan: QueuePlan) -> Scope:
    return Scope(**{name: value for name, value in plan.scope.items() if name != "order"})


def _spread(images: QuerySet[Image]) -> list[int]:
    """Up to POOL ids, spread evenly over the order of arrival, since the first thousand may all be alike."""
    first = _ids(images.order_by("id")[: POOL + 1])
    if len(first) <= POOL:
        return first
    width = (_ids(images.order_by("-id")[:1]) or first)[0] // STRIPES - first[0] // STRIPES + 1
    stripes = (images.filter(pk__gte=first[0] + n * width, pk__lt=first[0] + (n + 1) * width) for n in range(STRIPES))
    spread = [image_id for stripe in stripes for image_id in _ids(stripe.order_by("id")[: POOL // STRIPES])]
    return list(dict.fromkeys([*spread, *first]))[:POOL]


def _vectors(image_ids: Sequence[int]) -> tuple[list[int], Features]:
    """The ids and vectors of those images that have a vector."""
    descriptor = method_at(Site.current()).descriptor
    stored = Vector.objects.filter(descriptor=descriptor.key, image__in=image_ids).order_by("image_id")
    rows = dict(stored.values_list("image_id", "values"))
    return list(rows), descriptor.from_bytes([bytes(values) for values in rows.values()])


def _among(image_ids: Sequence[int], images: QuerySet[Image]) -> list[int]:
    found = set(_ids(images.filter(pk__in=image_ids)))
    return [image_id for image_id in image_ids if image_id in found]


def _ids(images: QuerySet[Image]) -> list[int]:
    return list(images.values_list("pk", flat=True))


def _newest() -> int:
    return Image.objects.order_by("-id").values_list("pk", flat=True).first() or 0
