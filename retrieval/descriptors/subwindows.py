"""Random square windows of a picture. What is stored is a small copy of it, from which any number can be cut."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from retrieval.descriptors.base import Descriptor, Features, Picture
from retrieval.descriptors.icons import icon

SIDE = 64
WINDOW = 16


def random_windows(features: Features, count: int, random: np.random.Generator) -> NDArray[np.uint8]:
    """(count, WINDOW * WINDOW): squares of any size from WINDOW up, anywhere inside the picture."""
    sides = random.integers(WINDOW, SIDE + 1, count)
    tops, lefts = random.integers(0, SIDE - sides + 1, (2, count))
    return cut_windows(features.reshape(SIDE, SIDE), tops, lefts, sides)


def cut_windows(
    picture: Picture, tops: NDArray[np.int64], lefts: NDArray[np.int64], sides: NDArray[np.int64]
) -> NDArray[np.uint8]:
    """Each square, averaged down to WINDOW x WINDOW, with its own grey range stretched."""
    integral = np.zeros((SIDE + 1, SIDE + 1), np.int32)
    integral[1:, 1:] = picture.cumsum(axis=0).cumsum(axis=1)
    return _cut(integral, tops, lefts, sides)


@njit(cache=True, nogil=True)
def _cut(
    integral: NDArray[np.int32], tops: NDArray[np.int64], lefts: NDArray[np.int64], sides: NDArray[np.int64]
) -> NDArray[np.uint8]:
    windows = np.empty((len(sides), WINDOW * WINDOW), np.uint8)
    means = np.empty(WINDOW * WINDOW)
    for window, side in enumerate(sides):
        for row in range(WINDOW):
            top, bottom = tops[window] + row * side // WINDOW, tops[window] + (row + 1) * side // WINDOW
            for column in range(WINDOW):
                left, right = lefts[window] + column * side // WINDOW, lefts[window] + (column + 1) * side // WINDOW
                total = integral[bottom, right] - integral[top, right] - integral[bottom, left] + integral[top, left]
                means[row * WINDOW + column] = total / ((bottom - top) * (right - left))
        darkest = means.min()
        gain = 255 / max(means.max() - darkest, 1.0)
        for pixel in range(len(means)):
            windows[window, pixel] = int((means[pixel] - darkest) * gain + 0.5)
    return windows


def _describe(picture: Picture) -> Features:
    return icon(picture, SIDE).ravel()


WINDOW_SOURCE = Descriptor("window-source", 1, np.uint8, SIDE**2, _describe)
