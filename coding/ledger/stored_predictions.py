"""The prediction stored with each uncoded image. `search.predictions` computes it; only this module writes it."""

from types import MappingProxyType

from django.db.models import QuerySet

from coding.models import Image

_PREDICTED = ("predicted_code", "predicted_from", "confidence", "unfamiliar", "novelty")
COLUMNS = (*_PREDICTED, "prediction_round")
OUTDATED = MappingProxyType({"prediction_round": 0})
"""The values that have an image predicted again, for an UPDATE that changes the image anyway."""


def store(image: Image, prediction_round: int, region_bits: int) -> None:
    """Save the prediction that is set on `image`, unless the image has changed since it was read."""
    predicted = {name: getattr(image, name) for name in _PREDICTED}
    unchanged = Image.objects.filter(pk=image.pk, change=image.change)
    unchanged.update(**predicted, prediction_round=prediction_round, region_bits=region_bits)


def mark_outdated(images: QuerySet[Image]) -> None:
    """Have these images predicted again. Their present predictions stay until then."""
    images.update(**OUTDATED)


def discard(images: QuerySet[Image]) -> None:
    """Remove these images' predictions now, and have them predicted again."""
    images.update(predicted_code="", confidence=0, **OUTDATED)
