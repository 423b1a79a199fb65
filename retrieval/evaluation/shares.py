"""Shares and their uncertainty. A share of nothing is None, never 0."""

from collections.abc import Iterable
from math import sqrt

_Z_95 = 1.959964


def mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return float(sum(listed) / len(listed)) if listed else None


def wilson_interval(right: int, images: int) -> list[float] | None:
    """The 95% interval of a share."""
    if not images:
        return None
    centre = right + _Z_95**2 / 2
    reach = _Z_95 * sqrt(right * (images - right) / images + _Z_95**2 / 4)
    return [min(1.0, max(0.0, (centre + side * reach) / (images + _Z_95**2))) for side in (-1, 1)]
