"""The one place that appends decisions, and keeps each image's state, code and tally in step with them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F

from coding.ledger import reservations, stored_predictions
from coding.models import Decision, DecisionKind, Image, Site, State, Tally
from retrieval.scheme.regions import region_bits, regions_of

TallyKey = tuple[bool, str, str]


@contextmanager
def changing_references() -> Iterator[Site]:
    """A transaction in which no one else changes any image's state. Read the images inside it."""
    with transaction.atomic():
        yield Site.locked()


def append(site: Site, decisions: Sequence[Decision]) -> None:
    """Store unsaved decisions, at most one for each image, and apply them to `decision.image`."""
    if not decisions:
        return
    for decision in decisions:
        if decision.kind != DecisionKind.UNDO:
            decision.previous_id = decision.image.decision_id
    Decision.objects.bulk_create(decisions)
    change = site.next_change()
    counts: Counter[TallyKey] = Counter()
    for decision in decisions:
        image = decision.image
        counts[image.demo, image.state, image.code] -= 1
        image.state = decision.state
        image.code = decision.code if decision.state == State.CODED else ""
        undone = decision.previous if decision.kind == DecisionKind.UNDO else None
        image.decision_id = undone.previous_id if undone else decision.pk
        counts[image.demo, image.state, image.code] += 1
        Image.objects.filter(pk=image.pk).update(
            state=image.state,
            code=image.code,
            decision_id=image.decision_id,
            region_bits=regions_as_known(image),
            change=change,
            **stored_predictions.OUTDATED,
            **reservations.NOT_RESERVED,
        )
    add_to_tallies(counts)


def regions_as_known(image: Image) -> int:
    if image.given_regions is not None:
        return region_bits(image.given_regions)
    code = image.code or image.predicted_code
    return region_bits(regions_of(code)) if code else 0


def add_to_tallies(counts: Mapping[TallyKey, int]) -> None:
    for (demo, state, code), more in counts.items():
        if more and not Tally.objects.filter(demo=demo, state=state, code=code).update(images=F("images") + more):
            Tally.objects.create(demo=demo, state=state, code=code, images=more)


def mark_changed(site: Site, image_ids: Sequence[int], **values: object) -> None:
    """Give these images a new change number, and any `values`, so that every process's search index reloads them."""
    Image.objects.filter(pk__in=image_ids).update(change=site.next_change(), **values)
