"""The prediction stored with each uncoded image. `search.predictions` computes it; only this module writes it."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from coding.models import Image, State

_PREDICTED = ("predicted_code", "predicted_from", "confidence", "unfamiliar", "novelty", "prediction_reach")
COLUMNS = (*_PREDICTED, "prediction_round")
OUTDATED = MappingProxyType({"prediction_round": 0})
"""The values that have an image predicted again, for an UPDATE that changes the image anyway."""


def predictable() -> QuerySet[Image]:
    """The images whose predictions are kept up to date. A frozen image has none, and an automatic one keeps its own."""
    return Image.objects.filter(state=State.UNCODED, frozen_by=None)


def store(rows: Sequence[tuple[Any, ...]]) -> None:
    """Save rows of an image's id, its `COLUMNS` and its region bits. In plain SQL, which is many times as quick."""
    if not rows:
        return
    fields = [field for name in (*COLUMNS, "region_bits") for field in Image._meta.fields if field.name == name]
    values = ",".join([f"(%s{',%s' * len(fields)})"] * len(rows))
    assignments = ", ".join(
        f"{field.column} = CAST(given.column{number} AS {field.db_type(connection)})"
        for number, field in enumerate(fields, 2)
    )
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE coding_image SET {assignments} FROM (VALUES {values}) AS given WHERE id = given.column1",
            [value for row in rows for value in row],
        )


def mark_outdated(images: QuerySet[Image]) -> None:
    """Discard the predictions of the uncoded ones among these images."""
    discard(images.filter(state=State.UNCODED))


def discard(images: QuerySet[Image]) -> None:
    """Remove these images' predictions now, and have them predicted again. Automatic codes stay."""
    images.exclude(state=State.AUTOMATIC).update(predicted_code="", confidence=0, **OUTDATED)
