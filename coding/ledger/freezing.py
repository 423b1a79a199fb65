"""Frozen images: those whose predicted code a run of automatic coding is checking, so that readers must not see it."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from coding.ledger import stored_predictions
from coding.models import AutocodingRun, Image, RunImage, Skip, State

NOT_FROZEN = Q(frozen_by=None)
NO_PREDICTION = MappingProxyType(
    {field.name: field.get_default() for field in Image._meta.fields if field.name in stored_predictions.COLUMNS}
)


def is_frozen(image: Image) -> bool:
    return image.frozen_by_id is not None


def freeze(run: AutocodingRun, image_ids: Sequence[int]) -> list[int]:
    """Freeze those that no reader has decided or is looking at, and return their ids.

    Call it in `changing_references`.
    """
    # Filtered in Python: given these conditions, a database may scan the index of all undecided images.
    rows = Image.objects.filter(pk__in=image_ids).values_list("pk", "decision", "reserved_until")
    free = [image_id for image_id, decision, reserved in rows if decision is None and reserved is None]
    Image.objects.filter(pk__in=free).update(frozen_by=run, **NO_PREDICTION)
    Image.objects.filter(pk__in=free, given_regions=None).update(region_bits=0)
    return free


def thaw(run: AutocodingRun, most: int) -> int:
    """Let up to `most` of the run's frozen images be predicted again. Returns how many there were."""
    image_ids = list(Image.objects.filter(frozen_by=run).values_list("pk", flat=True)[:most])
    return Image.objects.filter(pk__in=image_ids).update(frozen_by=None, **stored_predictions.OUTDATED)


def uncoded(run: AutocodingRun) -> QuerySet[Image]:
    """The frozen images that nobody has decided or skipped."""
    return Image.objects.filter(frozen_by=run, state=State.UNCODED).exclude(pk__in=Skip.objects.values("image"))


def automatic_prediction(code: str) -> dict[str, Any]:
    """The values that make a run's answer the image's prediction, for the UPDATE that makes the image automatic."""
    runs = AutocodingRun.objects.values("pk")
    answers = RunImage.objects.filter(run__in=runs, image=OuterRef("pk"), answer=code).order_by("-run")
    return {
        "predicted_code": code,
        "confidence": Coalesce(Subquery(answers.values("confidence")[:1]), 0.0),
        "frozen_by": None,
    }
