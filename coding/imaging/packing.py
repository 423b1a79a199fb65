"""A frame to bytes and back, without loss.

Each value becomes its difference from the one to its left, and the differences' first bytes, second bytes and so on
are kept apart. zstd then packs a radiograph twice as fast as it would the plain values, and much smaller.
"""

import cv2
import imagecodecs
import numpy as np

_CENTRE = 128
"""Added to each difference, so that small ones of either sign leave the upper bytes empty."""


def packed(pixels: np.ndarray) -> bytes:
    differences = imagecodecs.delta_encode(pixels.view(f"u{pixels.itemsize}"), axis=1)
    differences += _CENTRE
    planes = cv2.transpose(differences.view(np.uint8).reshape(-1, pixels.itemsize))
    return bytes(imagecodecs.zstd_encode(planes, level=1))  # type: ignore[arg-type]


def unpacked(block: bytes, shape: list[int], dtype: np.dtype) -> np.ndarray:
    planes = np.zeros((dtype.itemsize, np.prod(shape)), np.uint8)
    imagecodecs.zstd_decode(block, out=planes.data.cast("B"))
    differences = cv2.transpose(planes).view(f"u{dtype.itemsize}").reshape(shape)
    differences -= _CENTRE
    return imagecodecs.delta_decode(differences, axis=1, out=differences).view(dtype)
