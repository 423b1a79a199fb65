"""Resize and encode a rendered frame: the picture for descriptors, the preview and the thumbnail."""

import cv2
import numpy as np

PICTURE_SIDE = 512
PREVIEW_SIDE = 1280
THUMBNAIL_SIDE = 256
# Halving is much faster than other reductions, so it is used if it leaves a preview at least this long.
SHORTEST_HALVED_PREVIEW = 1024
# Previews up to this size are PNG, because JPEG's blocks would show when they are enlarged.
LOSSLESS_PREVIEW_SIDE = 320
# Making pixels square may double their number, or raise it to this. A picture that would have more is reduced.
MOST_STRETCHED_PIXELS = 16_000_000


def fit(grey: np.ndarray, pixel_aspect: float, long_side: int | None = None) -> np.ndarray:
    """With square pixels, and reduced to `long_side` if it is longer."""
    height, width = grey.shape[0] * max(pixel_aspect, 1), grey.shape[1] / min(pixel_aspect, 1)
    scale = min(1, long_side / max(height, width)) if long_side else 1
    scale = min(scale, (max(2 * grey.size, MOST_STRETCHED_PIXELS) / (height * width)) ** 0.5)
    rows, columns = max(1, round(height * scale)), max(1, round(width * scale))
    while grey.shape != (rows, columns):
        # Never by more than half in a step, so that every pixel counts and grid lines do not alias.
        step = max(columns, (grey.shape[1] + 1) // 2), max(rows, (grey.shape[0] + 1) // 2)
        grey = cv2.resize(grey, step, interpolation=cv2.INTER_LINEAR_EXACT)
    return grey


def default_picture(grey: np.ndarray, pixel_aspect: float) -> np.ndarray:
    return fit(grey, pixel_aspect, min(PICTURE_SIDE, max(grey.shape)))


def all_pictures(grey: np.ndarray, pixel_aspect: float) -> tuple[np.ndarray, bytes, bytes]:
    """The picture for descriptors, the preview and the thumbnail."""
    picture = default_picture(grey, pixel_aspect)
    half = (max(grey.shape) + 1) // 2
    preview = fit(grey, pixel_aspect, half if SHORTEST_HALVED_PREVIEW <= half < PREVIEW_SIDE else PREVIEW_SIDE)
    size = [max(1, round(side * THUMBNAIL_SIDE / max(picture.shape))) for side in picture.shape[::-1]]
    thumbnail = cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR_EXACT)
    lossless = max(preview.shape) <= LOSSLESS_PREVIEW_SIDE
    return picture, as_png(preview) if lossless else _as_jpeg(preview, 90), _as_jpeg(thumbnail, 85)


def as_png(grey: np.ndarray) -> bytes:
    return cv2.imencode(".png", grey)[1].tobytes()


def _as_jpeg(grey: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
