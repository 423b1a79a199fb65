"""Icons: the whole picture in a few pixels, its grey range stretched."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from retrieval.descriptors.base import Descriptor, Features, Picture

SIDE = 32
SMALL_SIDE = 24


def resized(picture: Picture, rows: int, columns: int) -> NDArray[np.float32]:
    """Resize to (rows, columns) and stretch the greys from 0 to 1. A flat picture becomes all 0."""
    scaled = Image.fromarray(picture).convert("F").resize((columns, rows), Image.Resampling.BILINEAR)
    grey = np.asarray(scaled, np.float32)
    span = np.ptp(grey)
    # A range under a hundredth of a grey level is only rounding noise from the resize.
    return (grey - grey.min()) / span if span > 0.01 else np.zeros_like(grey)


def icon(picture: Picture, side: int = SIDE) -> Picture:
    """Squeeze a picture of any shape to (side, side) bytes."""
    return np.rint(255 * resized(picture, side, side)).astype(np.uint8)


def _flat_icon(picture: Picture, side: int) -> Features:
    return icon(picture, side).ravel()


ICON = Descriptor("icon", 1, np.uint8, SIDE**2, partial(_flat_icon, side=SIDE))
SMALL_ICON = Descriptor("small-icon", 1, np.uint8, SMALL_SIDE**2, partial(_flat_icon, side=SMALL_SIDE))
