"""Where an image's code came from, and which images have a prediction to show."""

from django.db import models

from coding.models.decisions import How
from coding.models.images import State

PREDICTED_STATES = (State.UNCODED, State.AUTOMATIC)
"""In any other state, the stored prediction is an old one, and could sway a second reader."""


class Origin(models.TextChoices):
    READER = "reader", "A reader"
    IMPORT = "import", "A code file or release"
    AUTOMATIC = "automatic", "Automatic coding"


def origin_of(state: str, how: str | None) -> str:
    """The origin of a code, given the image's state and how its standing decision was made. Empty without a code."""
    if state == State.CODED:
        return Origin.IMPORT.value if how == How.IMPORT else Origin.READER.value
    return Origin.AUTOMATIC.value if state == State.AUTOMATIC else ""


def shown_prediction(state: str, predicted_code: str, confidence: float) -> tuple[str, float] | tuple[None, None]:
    return (predicted_code, round(confidence, 4)) if predicted_code and state in PREDICTED_STATES else (None, None)
