"""Tamura's coarseness, contrast and direction at each pixel, counted in one joint histogram."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from retrieval.descriptors.base import Descriptor, Features, Picture
from retrieval.descriptors.icons import ICON, resized

SIDE = 256
BINS = 8
SCALES = 5
CONTRAST_WINDOW = 11
# Local contrast is mostly small, so the bins double in width. Black to white is 1.
CONTRAST_EDGES = 2.0 ** np.arange(BINS - 1) / 512


def coarseness(grey: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each pixel, the k for which the squares of side 2 ** (k + 1) on its opposite sides differ most."""
    differences = []
    for scale in range(SCALES):
        side = 2 << scale
        means = np.pad(ndimage.uniform_filter(grey, side, mode="nearest"), side // 2, mode="edge")
        middle = slice(side // 2, -side // 2)
        down = np.abs(means[side:, middle] - means[:-side, middle])
        across = np.abs(means[middle, side:] - means[middle, :-side])
        differences.append(np.maximum(down, across))
    return np.argmax(np.round(differences, 9), axis=0)  # Rounded, so that a flat area is always the finest.


def contrast(grey: NDArray[np.float64]) -> NDArray[np.float64]:
    """The variance around each pixel, over the fourth root of the fourth central moment."""
    square = grey * grey
    m1, m2, m3, m4 = (
        ndimage.uniform_filter(power, CONTRAST_WINDOW, mode="nearest")
        for power in (grey, square, square * grey, square * square)
    )
    fourth = m4 + m1 * (m1 * (6 * m2 - 3 * m1 * m1) - 4 * m3)
    return (m2 - m1 * m1) / np.sqrt(np.sqrt(np.maximum(fourth, 1e-13)))


def direction(grey: NDArray[np.float64]) -> NDArray[np.float64]:
    """The angle of the gradient, in half turns from 0 to 1."""
    return np.arctan2(ndimage.prewitt(grey, 0), ndimage.prewitt(grey, 1)) / np.pi % 1


def describe(picture: Picture) -> Features:
    grey = resized(picture, SIDE, SIDE).astype(np.float64)
    # The bins are centred on the axes, where many edges lie exactly.
    angles = np.rint(direction(grey) * BINS).astype(np.intp) % BINS
    cells = (coarseness(grey) * BINS + np.digitize(contrast(grey), CONTRAST_EDGES)) * BINS + angles
    return (np.bincount(cells.ravel(), minlength=BINS**3) / cells.size).astype(np.float16)


def _describe_with_icon(picture: Picture) -> Features:
    return np.concatenate([ICON.describe(picture), describe(picture).view(np.uint8)])


def histograms_in(features: Features) -> Features:
    """The Tamura part of ICON_AND_TAMURA's features."""
    return np.ascontiguousarray(features[..., ICON.length :]).view(np.float16)


TAMURA = Descriptor("tamura", 1, np.float16, BINS**3, describe)
ICON_AND_TAMURA = Descriptor("icon-tamura", 1, np.uint8, ICON.length + 2 * TAMURA.length, _describe_with_icon)
