"""Images with the same confident suggestion, for a reader to confirm together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from django.db.models import F, Q, QuerySet

from coding.ledger import reservations
from coding.ledger.decisions import Choice, decide
from coding.models import Decision, How, Image, State, Tally, User
from coding.station.queue import reserve
from coding.station.queue_scope import Scope, batches_closed_to
from retrieval.advice import SURE

AT_ONCE = 24
"""As many images as fit on a small screen without scrolling, so that none is confirmed unseen."""
COUNTED = 1000


def on_offer(reader: User, filters: Mapping[str, str], besides: Sequence[int]) -> QuerySet[Image]:
    demo = not Tally.by_state(demo=False)[State.UNCODED]
    images = Scope(filters, demo, batches_closed_to(reader)).images(State.UNCODED)
    familiar = images.filter(unfamiliar=False).exclude(prediction_round=0)
    return familiar.filter(reservations.free_for(reader)).exclude(pk__in=besides)


def groups(offer: QuerySet[Image]) -> list[tuple[str, int]]:
    """Suggested codes with their counts among the surest images, largest first."""
    surest = offer.filter(confidence__gte=SURE).order_by("-confidence")
    return Counter(surest.values_list("predicted_code", flat=True)[:COUNTED]).most_common()


def take(reader: User, offer: QuerySet[Image], code: str) -> list[Image]:
    """Reserve a screenful, least typical first."""
    # A plain comparison would make SQLite use the index on confidence, and then sort every match.
    alike = offer.alias(margin=F("confidence") - SURE).filter(predicted_code=code, margin__gte=0)
    images = {image.pk: image for image in alike.order_by("-novelty")[:AT_ONCE]}
    return [images[image_id] for image_id in reserve(reader, list(images), Q(state=State.UNCODED))]


def confirm(reader: User, code: str, image_ids: Sequence[int], step: UUID) -> list[Decision]:
    sources = dict(Image.objects.filter(pk__in=image_ids, predicted_code=code).values_list("pk", "predicted_from"))
    common = Choice(0, code, how=How.BULK, suggested=code, saw_state=State.UNCODED)
    return decide(reader, [replace(common, image_id=pk, adopted_from=sources.get(pk)) for pk in image_ids], step)
