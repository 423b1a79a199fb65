"""The simulated X-ray film that phantoms are drawn on. Overlapping shapes add up, as tissue does along the beam."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Points = NDArray[np.float64]
"""(n, 2): x from the middle of the film and y from its top, both in hundredths of its height."""


def points(numbers: str) -> Points:
    """`"0,10 5,20"` is two points."""
    return np.array([pair.split(",") for pair in numbers.split()], float)


def both_sides(half: str) -> Points:
    """A symmetrical outline, from its right half."""
    right = points(half)
    return np.vstack([right, (right * (-1, 1))[right[:, 0] != 0][::-1]])


def oval(x: float, y: float, across: float, down: float, turn: float = 0) -> Points:
    angles = np.arange(8) * np.pi / 4
    return placed(np.column_stack([across * np.cos(angles), down * np.sin(angles)]), x, y, turn)


def placed(shape: Points, x: float, y: float, turn: float = 0, scale: float = 1) -> Points:
    """Turned clockwise by degrees about its origin, which is then moved to (x, y)."""
    cosine, sine = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    return scale * shape @ np.array([[cosine, sine], [-sine, cosine]]) + (x, y)


def band(path: Points, widths: Sequence[float]) -> Points:
    """The outline of a strip along a path, with rounded ends and the widths spread evenly over its length."""
    heading = np.gradient(path, axis=0)
    heading /= np.hypot(*heading.T)[:, None]
    half = np.interp(np.linspace(0, 1, len(path)), np.linspace(0, 1, len(widths)), widths)[:, None] / 2
    side, ahead = heading[:, ::-1] * (1, -1) * half, heading * half * 0.6
    return np.vstack([path + side, path[-1] + ahead[-1], (path - side)[::-1], path[0] - ahead[0]])


class Film:
    def __init__(self, long_side: int, aspect: float, rng: np.random.Generator, *, mirrored: bool) -> None:
        self.rng = rng
        aspect *= rng.uniform(0.95, 1.05)
        self._height, self._width = (max(1, round(long_side * s / max(1, aspect))) for s in (1, aspect))
        self._thickness = np.zeros((self._height, self._width), np.float32)
        self._unit = self._height / 100
        build = np.diag([rng.uniform(0.94, 1.06) * (-1 if mirrored else 1), 1])
        self._pose = placed(build, 0, 0, rng.uniform(-3.5, 3.5), rng.uniform(0.96, 1.05) * self._unit)
        self._centre = np.array([self._width, self._height]) / 2 + rng.uniform(-2, 2, 2) * self._unit

    def soft(self, outline: Points, density: float, blur: float = 1.5) -> None:
        """Soft tissue, or with a negative density, air."""
        self._add(outline, blur, density, 0)

    def bone(self, outline: Points, density: float = 0.2, cortex: float = 0.6) -> None:
        """Add a bone. It is brightest at its rim, where the beam runs along the cortex."""
        self._add(outline, cortex, 0, density)

    def exposed(self, marker: str) -> NDArray[np.uint8]:
        rng, shape = self.rng, self._thickness.shape
        mottle = Image.fromarray(rng.standard_normal((shape[0] // 3 + 1, shape[1] // 3 + 1), np.float32))
        thickness = np.maximum(self._thickness, 0) * (1 + 0.018 * np.asarray(mottle.resize(shape[::-1])))
        grey = 250 * np.tanh(thickness * rng.uniform(1.15, 1.45)) + rng.uniform(5, 14)
        grey += (rng.random(shape, np.float32) - 0.5) * rng.uniform(3, 8)
        image = Image.fromarray(grey.clip(0, 255).astype(np.uint8))
        corner = (self._width * (0.93 if marker == "L" else 0.07), self._unit * rng.uniform(5, 9))
        ImageDraw.Draw(image).text(corner, marker, 235, _font(max(6, round(5 * self._unit))), "mm")
        return np.array(image)

    def _add(self, outline: Points, blur: float, flat: float, rimmed: float) -> None:
        path = _smoothed((outline - (0, 50)) @ self._pose + self._centre)
        radius = blur * self._unit
        left, top = np.maximum(path.min(0) - 2.5 * radius - 2, 0).astype(int).tolist()
        right, bottom = np.minimum(path.max(0) + 2.5 * radius + 3, (self._width, self._height)).astype(int).tolist()
        if right <= left or bottom <= top:
            return
        size = (right - left, bottom - top)
        # Sharp edges are drawn twice as fine, to be smooth; soft ones coarser, to be quick.
        fineness = 2 if rimmed else min(1, 2 / radius)
        mask = Image.new("L", (int(size[0] * fineness) or 1, int(size[1] * fineness) or 1))
        ImageDraw.Draw(mask).polygon(((path - (left, top)) * mask.size / size).ravel().tolist(), 255)
        area = self._thickness[top:bottom, left:right]
        if rimmed:
            mask = mask.reduce(2)
            depth = np.asarray(mask.filter(ImageFilter.BoxBlur(1.6 * radius)))
            area += np.asarray(mask) * (np.float32(rimmed * 3.2 / 255) - depth * np.float32(rimmed * 2.2 / 255**2))
        else:
            mask = mask.filter(ImageFilter.GaussianBlur(radius * fineness)).resize(size, Image.Resampling.BILINEAR)
            area += np.asarray(mask) * np.float32(flat / 255)


def _smoothed(outline: Points) -> Points:
    """A closed curve through every point."""
    return _spline(len(outline)) @ outline


@cache
def _spline(count: int) -> NDArray[np.float64]:
    """Catmull-Rom weights, (8 * count, count)."""
    t = np.arange(8)[:, None] / 8
    basis = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    weights = t ** np.arange(4) @ basis
    return np.vstack([weights @ np.eye(count)[np.arange(start - 1, start + 3) % count] for start in range(count)])


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
