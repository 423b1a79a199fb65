"""Three views of texture, side by side: Fourier features of LBP histograms, shearlet and curvelet statistics."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrieval.descriptors.base import Descriptor, Features, Picture
from retrieval.descriptors.icons import icon

SIDE = 128
CIRCLES = ((8, 1), (16, 2))
"""The points and the radius of each local binary pattern."""
SHEARS = (4, 8, 16)
WEDGES = (8, 8, 16)
"""Directions at each scale, coarse to fine."""
STATISTICS = 3

PATTERN_LENGTH = sum((points - 1) * (points // 2 + 1) + 3 for points, _ in CIRCLES)
SHEARLET_LENGTH = STATISTICS * (1 + sum(SHEARS))
CURVELET_LENGTH = STATISTICS * (1 + sum(WEDGES))


def pattern_spectrum(grey: Picture, points: int, radius: int) -> NDArray[np.float64]:
    """Fourier features of a local binary pattern histogram (LBP-HF), which rotating the picture leaves unchanged."""
    from skimage.feature import local_binary_pattern

    patterns = local_binary_pattern(grey, points, radius, "nri_uniform")[radius:-radius, radius:-radius]
    shares = np.bincount(patterns.astype(np.intp).ravel(), minlength=points * (points - 1) + 3) / patterns.size
    by_ones_and_turn = shares[1:-2].reshape(points - 1, points)
    return np.concatenate([np.abs(np.fft.rfft(by_ones_and_turn)).ravel(), shares[[0, -2, -1]]])


@cache
def shearlet_windows() -> NDArray[np.float32]:
    """(bands, SIDE, SIDE) over frequency: square rings, cut at evenly spaced slopes in each of the two cones."""
    down, across = _frequencies()
    ring = np.maximum(np.abs(down), np.abs(across))
    slope = down * across / np.maximum(ring, 1e-9) ** 2
    return _windows(ring, np.where(np.abs(across) >= np.abs(down), slope, 2 - slope) / 4, SHEARS)


@cache
def curvelet_windows() -> NDArray[np.float32]:
    """(bands, SIDE, SIDE) over frequency: round rings, cut at evenly spaced angles."""
    down, across = _frequencies()
    return _windows(np.hypot(down, across), np.arctan2(down, across) / np.pi, WEDGES)


def _frequencies() -> list[NDArray[Any]]:
    return list(np.meshgrid(np.fft.fftfreq(SIDE), np.fft.fftfreq(SIDE), indexing="ij"))


def _windows(radius: NDArray[Any], half_turns: NDArray[Any], directions: tuple[int, ...]) -> NDArray[np.float32]:
    """A low-pass band, then each scale's directions. Their squares add up to 1, so no energy is lost."""
    scale = np.clip(np.log2(np.maximum(radius, 1e-9) / 0.25) + len(directions), 0, len(directions))
    bands = [_meyer(scale)]
    for level, count in enumerate(directions, 1):
        turns = ((half_turns - wedge / count + 0.5) % 1 - 0.5 for wedge in range(count))
        bands += [_meyer(scale - level) * _meyer(turn * count) for turn in turns]
    return np.array(bands, np.float32)


def _meyer(offset: NDArray[Any]) -> NDArray[np.float64]:
    """A smooth bump from -1 to 1."""
    t = np.minimum(np.abs(offset), 1)
    return np.cos(np.pi / 2 * t**4 * (35 - 84 * t + 70 * t**2 - 20 * t**3))


def band_statistics(grey: Picture, windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Logarithms of each band's mean magnitude, standard deviation and kurtosis."""
    from scipy import fft

    spectrum = fft.rfft2(grey.astype(np.float32))
    bands = fft.irfft2(spectrum * windows[..., : spectrum.shape[1]]).reshape(len(windows), -1)
    squares = np.square(bands - bands.mean(axis=1, keepdims=True))
    variance = squares.mean(axis=1)
    kurtosis = np.square(squares).mean(axis=1) / (variance**2 + 1e-6)
    return np.log(0.01 + np.concatenate([np.abs(bands).mean(axis=1), np.sqrt(variance), kurtosis]))


def describe(picture: Picture) -> Features:
    grey = icon(picture, SIDE)
    patterns = [np.sqrt(pattern_spectrum(grey, points, radius)) for points, radius in CIRCLES]
    bands = [band_statistics(grey, windows) for windows in (shearlet_windows(), curvelet_windows())]
    return np.concatenate(patterns + bands).astype(np.float16)


TEXTURES = Descriptor("textures", 1, np.float16, PATTERN_LENGTH + SHEARLET_LENGTH + CURVELET_LENGTH, describe)
