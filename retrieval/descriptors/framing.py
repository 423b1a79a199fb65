"""Take out of a picture what depends on the hospital: its borders and its tone curve."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from retrieval.descriptors.base import Picture
from retrieval.descriptors.model_store import GRID, PATCH

SIDE = GRID * PATCH
_SURVEY = 128
_FLAT_SHARE = 0.06
_DETAIL_RADIUS = 16


def trimmed(picture: Picture) -> Picture:
    """Without the flat rows and columns at its edges: collimation and padding. A small marker does not hold one."""
    survey = np.asarray(Image.fromarray(picture).resize((_SURVEY, _SURVEY), Image.Resampling.BOX), np.float32)
    darkest, brightest = np.percentile(survey, [1, 99])
    outliers = _SURVEY // 25
    spans = []
    for lines, size in zip((survey, survey.T), picture.shape, strict=True):
        ordered = np.sort(lines, axis=1)
        (busy,) = np.nonzero(ordered[:, -1 - outliers] - ordered[:, outliers] > _FLAT_SHARE * (brightest - darkest))
        if len(busy) < _SURVEY // 8:
            return picture
        spans.append(slice(busy[0] * size // _SURVEY, size - (_SURVEY - 1 - busy[-1]) * size // _SURVEY))
    return picture[tuple(spans)]


def squeezed(picture: Picture) -> NDArray[np.float32]:
    return np.asarray(Image.fromarray(picture).resize((SIDE, SIDE), Image.Resampling.BICUBIC), np.float32)


def evened(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """(SIDE, SIDE), 0 to 255: detail at the same contrast everywhere, over a faint copy of the broad shading.

    Film and digital detectors show the same anatomy with very different tones. This makes them look alike.
    """
    shading = _blurred(grey, _DETAIL_RADIUS)
    detail = grey - shading
    contrast = np.sqrt(_blurred(detail**2, 2 * _DETAIL_RADIUS))
    # The added grey levels keep the grain of an empty area from being blown up.
    even = 45 * detail / (contrast + 3) + 15 * (shading - shading.mean()) / (shading.std() + 5)
    return np.clip(128 + even, 0, 255)


def _blurred(grey: NDArray[np.float32], radius: int) -> NDArray[np.float32]:
    return _gaussian(radius) @ grey @ _gaussian(radius).T


@cache
def _gaussian(radius: int) -> NDArray[np.float32]:
    """(SIDE, SIDE): at these radii a matrix product is quicker than a convolution."""
    places = np.arange(SIDE)
    weights = np.exp(-0.5 * ((places[:, None] - places) / radius) ** 2)
    weights[weights < 1e-6] = 0  # Subnormal numbers are slow.
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
