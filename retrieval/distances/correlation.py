"""Normalised cross-correlation of two icons where they overlap, at the best of a few shifts."""

from collections.abc import Callable
from math import isqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

SHIFT = 2


def correlation_with(
    query: NDArray[np.uint8], shift: int = SHIFT
) -> Callable[[NDArray[np.uint8]], NDArray[np.float64]]:
    """Return a function from (references, pixels) icons to 1 minus their correlation. Flat areas correlate 0."""
    shifted, overlap = (_shifts(pixels, shift) for pixels in (_centred(query), np.ones(len(query), np.float32)))
    size = overlap.sum(axis=0, dtype=np.float64)
    query_sum = shifted.sum(axis=0, dtype=np.float64)
    query_spread = size * np.square(shifted).sum(axis=0, dtype=np.float64) - query_sum**2

    def distances(icons: NDArray[np.uint8]) -> NDArray[np.float64]:
        grey = _centred(icons)
        sums = (grey @ overlap).astype(np.float64)
        spread = size * (np.square(grey) @ overlap) - sums**2
        covariance = size * (grey @ shifted) - sums * query_sum
        return np.maximum(0, 1 - (covariance / np.sqrt(np.maximum(spread * query_spread, 1))).max(axis=1))

    return distances


def _centred(icons: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Subtract 128, so that up to 1,024 products add up exactly in float32."""
    return icons.astype(np.float32) - np.float32(128)


def _shifts(pixels: NDArray[np.float32], shift: int) -> NDArray[np.float32]:
    """(pixels,) to (pixels, shifts), with 0 where the icon has moved away."""
    side = isqrt(len(pixels))
    return sliding_window_view(np.pad(pixels.reshape(side, side), shift), (side, side)).reshape(-1, len(pixels)).T
