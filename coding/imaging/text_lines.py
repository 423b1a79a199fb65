"""Find lines of writing: search the whole picture at a reduced size, then zoom in on the doubtful places."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from coding.imaging.text_networks import text_likelihood

SEARCH_SIDES = (640, 768)
"""The least and the greatest long side at which the whole picture is searched."""

# Thresholds on the network's likelihood: worth zooming in, a pixel of text, a line, and a line beyond doubt.
_HINT, _TEXT_PIXEL, _TEXT_LINE, _SURE_LINE = 0.003, 0.2, 0.4, 0.85
_HUGE = 0.12  # A line's height over the picture's long side.
_CLOSE_LOOKS, _CLOSE_ZOOM, _CLOSE_SIDE = 3, 1.6, 224
# The network takes three colour planes. Each gets the detail finer than so many pixels, amplified so many times:
# the first keeps large, blurred letters whole, and the others lift thin, faint strokes above the anatomy.
_DETAIL_PLANES = ((25, 2), (3, 18), (3, 9))


@dataclass(frozen=True, eq=False)
class Line:
    """A rectangle, at any angle, that may hold a line of writing. Sizes are in the image's pixels."""

    centre: NDArray[np.float64]
    along: NDArray[np.float64]
    """The direction of the writing, as a unit vector (x, y)."""
    length: float
    height: float
    certainty: float
    fill: float
    """The share of its rectangle that the network marked. Print fills it, and bones and wires have ragged outlines."""

    @property
    def across(self) -> NDArray[np.float64]:
        return np.array([-self.along[1], self.along[0]])

    def holds(self, point: NDArray[np.float64]) -> bool:
        offset = point - self.centre
        return bool(abs(offset @ self.along) <= self.length / 2 and abs(offset @ self.across) <= self.height / 2)

    def is_huge_in(self, image: Image.Image) -> bool:
        return self.height >= _HUGE * max(image.size)

    def corners(self, more_length: float = 0, more_height: float = 0) -> NDArray[np.float64]:
        """The top left and the bottom right of the upright box around the line, (2, 2)."""
        reach = np.abs(self.along) * (self.length + more_length) + np.abs(self.across) * (self.height + more_height)
        return np.array([self.centre - reach / 2, self.centre + reach / 2])


def find_lines(image: Image.Image) -> list[Line]:
    """Everything that may be a line of writing, in the image's pixels."""
    scale = float(np.clip(max(image.size), *SEARCH_SIDES)) / max(image.size)
    whole = np.array([(0, 0), image.size], float)
    likelihood = _likelihood(image, whole, scale)
    lines = _lines_in(likelihood, whole)
    looks = 0
    for hint in _hints(likelihood) * image.size:
        settled = [line for line in lines if line.certainty >= _SURE_LINE and not line.is_huge_in(image)]
        if looks < _CLOSE_LOOKS and not any(line.holds(hint) for line in settled):
            looks += 1
            found = _close_look(image, hint, scale * _CLOSE_ZOOM)
            new = [line for line in found if not any(other.holds(line.centre) for other in settled)]
            lines += [line for line in new if not line.is_huge_in(image)]
    return lines


def cut_out(image: Image.Image, line: Line, size: tuple[int, int]) -> NDArray[np.float32]:
    """The line turned level, as (height, width)."""
    (x, y), own_size = line.along, (math.ceil(line.length), math.ceil(line.height))
    part, origin = _part(image, line.corners(4, 4))
    left, top = line.centre - origin - (line.length * line.along + line.height * line.across) / 2
    strip = part.transform(own_size, Image.Transform.AFFINE, (x, -y, left, y, x, top), Image.Resampling.BICUBIC)
    return np.asarray(strip.resize(size, Image.Resampling.BICUBIC))


def _part(image: Image.Image, area: NDArray[np.float64]) -> tuple[Image.Image, NDArray[np.int64]]:
    """The area and its top left corner. Its pixels are floats, since rounding would drown faint text."""
    first, last = np.floor(area[0]).astype(int), np.ceil(area[1]).astype(int)
    return image.crop((first[0], first[1], last[0], last[1])).convert("F"), first


def _hints(likelihood: NDArray[np.float32]) -> NDArray[np.float64]:
    """The peaks of the likelihood, highest first, as (n, 2) fractions of the width and height."""
    height, width = likelihood.shape
    coarse = ndimage.uniform_filter(likelihood.reshape(height // 4, 4, width // 4, 4).mean(axis=(1, 3)), 3)
    rows, columns = np.nonzero((coarse == ndimage.maximum_filter(coarse, 21)) & (coarse > _HINT))
    return ((np.column_stack([columns, rows]) + 0.5) / coarse.shape[::-1])[np.argsort(-coarse[rows, columns])]


def _close_look(image: Image.Image, point: NDArray[np.float64], scale: float) -> list[Line]:
    """The lines near a point. The area grows until it holds them whole, since half a label would pass for a name."""
    reach = _CLOSE_SIDE / 2 / scale
    area = np.clip([point - reach, point + reach], 0, image.size)
    for _ in range(4):
        lines = _lines_in(_likelihood(image, area, scale), area)
        lines = [line for line in lines if np.hypot(*(line.centre - point)) < line.length / 2 + reach / 2]
        ends = np.clip(np.vstack([area, *(line.corners() for line in lines if line.height < reach / 2)]), 0, image.size)
        cut = np.array([ends.min(axis=0) < area[0], ends.max(axis=0) > area[1]])
        if not cut.any():
            break
        area = np.clip(area + cut * [[-1.5 * reach], [1.5 * reach]], 0, image.size)
    return lines


def _likelihood(image: Image.Image, area: NDArray[np.float64], scale: float) -> NDArray[np.float32]:
    width, height = (max(32, round(side * scale / 32) * 32) for side in area[1] - area[0])
    part, origin = _part(image, area)
    left, top, right, bottom = (area - origin).ravel()
    grey = np.asarray(part.resize((width, height), Image.Resampling.LANCZOS, (left, top, right, bottom)))
    planes = [(grey - ndimage.uniform_filter(grey, size)) * (gain / 128) for size, gain in _DETAIL_PLANES]
    return text_likelihood(np.clip(planes, -1, 1))


def _lines_in(likelihood: NDArray[np.float32], area: NDArray[np.float64]) -> list[Line]:
    labels, _ = ndimage.label(likelihood > _TEXT_PIXEL, np.ones((3, 3)))
    pixel = (area[1] - area[0]) / likelihood.shape[::-1]
    lines = []
    for rows, columns in ndimage.value_indices(labels, ignore_value=0).values():
        if len(rows) >= 12 and (certainty := float(likelihood[rows, columns].mean())) >= _TEXT_LINE:
            points = area[0] + (np.column_stack([columns, rows]) + 0.5) * pixel
            lines.append(_line_around(points, float(pixel.mean()), certainty))
    return lines


def _line_around(points: NDArray[np.float64], pixel: float, certainty: float) -> Line:
    """The rectangle around (n, 2) marked points, with a margin, since the network marks only a line's core."""
    spread, axes = np.linalg.eigh(np.cov(points.T))
    x, y = axes[:, 1] if spread[1] > 3 * spread[0] else (1.0, 0.0)
    frame = np.array([[x, y], [-y, x]]) * np.sign(x if abs(x) > abs(y) else y)
    # Most text is exactly level or upright, and a tall letter at one end should not tilt it.
    level_size = np.ptp(points, axis=0)
    if level_size.prod() <= 1.05 * np.ptp(points @ frame.T, axis=0).prod():
        frame = np.array([[0.0, 1.0], [-1.0, 0.0]]) if level_size[1] > 1.5 * level_size[0] else np.eye(2)
    turned = points @ frame.T
    length, height = np.ptp(turned, axis=0) + 2 * pixel
    margin = 1.6 * length * height / (length + height)
    fill = len(points) * pixel**2 / ((length - pixel) * (height - pixel))
    centre = (turned.min(0) + turned.max(0)) / 2 @ frame
    return Line(centre, frame[0], length + margin, height + margin, certainty, fill)
