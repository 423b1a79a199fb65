"""Find text in the pixels that could identify a patient. What is read stays in this module, and is never logged.

The two networks are those in rapidocr's wheel. They are run directly, because its own pipeline may download
models, loads OpenCV, and reads neither mirrored text nor a crop sharper than the picture that it searched.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

from coding.imaging.usual_labels import unexplained
from retrieval.onnx_sessions import open_session

LONG_SIDE = 2048
"""The size to ask for: lines are sought in a smaller copy, but read from the picture as given."""
SEARCH_SIDES = (640, 1024)
MAX_LINES_READ = 40
"""A picture with more lines than this is a form or a screen capture; it is flagged unread."""

_TEXT_PIXEL, _TEXT_LINE, _LIKELY_LINE, _SURE_LINE = 0.2, 0.4, 0.6, 0.8
_LEGIBLE, _CLEARLY_READ = 0.7, 0.95
_FEWEST_CHARACTERS = 3
_TALLEST_DOUBTFUL = 0.12
_READING_HEIGHT, _WIDEST_READING = 48, 1600

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""


@dataclass(frozen=True)
class _Line:
    centre: NDArray[np.float64]
    along: NDArray[np.float64]
    """A unit vector (x, y)."""
    length: float
    height: float
    certainty: float


@dataclass(frozen=True)
class _Reading:
    """All that is kept of the text."""

    characters: int
    unexplained: int
    confidence: float


def find_text(picture: NDArray[np.uint8]) -> list[Box]:
    """Boxes to black out; empty if the picture has no text, or only side markers and the usual labels."""
    if not picture.size or picture.min() == picture.max():
        return []
    image = Image.fromarray(picture)
    lines = list(_lines_in(image))
    if len(lines) > MAX_LINES_READ:
        return [_box(line, image) for line in lines]
    read = [(line, _best_reading(_cut_out(line, image))) for line in lines]
    # A hand's row of bones can pass for huge letters, and its box would black out the anatomy.
    tallest = _TALLEST_DOUBTFUL * max(image.size)
    read = [(line, reading) for line, reading in read if line.height < tallest or reading.confidence >= _CLEARLY_READ]
    if not any(_identifying(line, reading) for line, reading in read):
        return []
    # Beside a name, an initial or an age is part of it. Only what is surely a label stays visible.
    return [_box(line, image) for line, reading in read if reading.unexplained or _identifying(line, reading)]


def _identifying(line: _Line, reading: _Reading) -> bool:
    # Ribs, wires and teeth can pass for a line, or be half read as letters, but seldom both.
    needed = _LEGIBLE if line.certainty >= _LIKELY_LINE else _CLEARLY_READ
    if reading.confidence >= needed and reading.unexplained >= _FEWEST_CHARACTERS:
        return True
    # Plainly a line of writing, but too small, or in a script that the network cannot read.
    mostly_unread = reading.confidence < _LEGIBLE or reading.characters < line.length / line.height / 2
    return mostly_unread and line.certainty >= _SURE_LINE and line.length >= 3 * line.height


def _lines_in(image: Image.Image) -> Iterator[_Line]:
    from scipy import ndimage

    scale = float(np.clip(max(image.size), *SEARCH_SIDES)) / max(image.size)
    width, height = (max(32, round(side * scale / 32) * 32) for side in image.size)
    likelihood = _run("det", _fine_detail(image.resize((width, height), Image.Resampling.BICUBIC)))[
        0, 0
    ]  # (height, width)
    labels, _ = ndimage.label(likelihood > _TEXT_PIXEL, np.ones((3, 3)))
    pixel = np.array([image.width / width, image.height / height])
    for rows, columns in ndimage.value_indices(labels, ignore_value=0).values():
        certainty = float(likelihood[rows, columns].mean())
        if len(rows) >= 12 and certainty >= _TEXT_LINE:
            yield _line_around((np.column_stack([columns, rows]) + 0.5) * pixel, float(pixel.mean()), certainty)


def _fine_detail(image: Image.Image) -> Image.Image:
    """Without the broad shadows of the body, faint writing stands out on any background."""
    detail = np.asarray(image, np.int16) - np.asarray(image.filter(ImageFilter.BoxBlur(12)))
    return Image.fromarray((128 + 2 * detail).clip(0, 255).astype(np.uint8))


def _line_around(points: NDArray[np.float64], pixel: float, certainty: float) -> _Line:
    """The network marks only the core of a line, (n, 2) points; the letters reach well beyond it."""
    spread, axes = np.linalg.eigh(np.cov(points.T))
    along = axes[:, 1] if spread[1] > 3 * spread[0] else np.array([1.0, 0.0])
    along = along if along[np.abs(along).argmax()] > 0 else -along
    frame = np.array([along, [-along[1], along[0]]])
    turned = points @ frame.T
    length, height = np.ptp(turned, axis=0) + 2 * pixel
    margin = 1.6 * length * height / (length + height)
    return _Line((turned.min(0) + turned.max(0)) / 2 @ frame, along, length + margin, height + margin, certainty)


def _cut_out(line: _Line, image: Image.Image) -> Image.Image:
    (x, y), size = line.along, (math.ceil(line.length), math.ceil(line.height))
    left, top = line.centre - (line.length * line.along + line.height * np.array([-y, x])) / 2
    strip = image.transform(size, Image.Transform.AFFINE, (x, -y, left, y, x, top), Image.Resampling.BICUBIC)
    width = int(np.clip(_READING_HEIGHT * line.length / line.height, 16, _WIDEST_READING))
    return ImageOps.autocontrast(strip.resize((width, _READING_HEIGHT), Image.Resampling.BICUBIC))


def _best_reading(strip: Image.Image) -> _Reading:
    """Films are scanned any way up and from either side."""
    readings = []
    for turned in (strip, strip.rotate(180), ImageOps.mirror(strip), ImageOps.flip(strip)):
        readings.append(reading := _read(turned))
        if reading.confidence >= _CLEARLY_READ and reading.characters >= strip.width / strip.height:
            return reading
    # One clear letter is no better a reading than a whole word with a doubtful one.
    return max(readings, key=lambda reading: reading.confidence**4 * reading.characters)


def _read(strip: Image.Image) -> _Reading:
    scores = _run("rec", strip)[0]  # (steps, alphabet); index 0 is a blank, and a repeat is the same letter.
    best = scores.argmax(axis=1)
    steps = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0))
    text = "".join(_alphabet()[letter] for letter in best[steps])
    confidence = float(scores[steps, best[steps]].mean()) if len(steps) else 0.0
    return _Reading(sum(map(str.isalnum, text)), unexplained(text), confidence)


def _box(line: _Line, image: Image.Image) -> Box:
    # The network may miss a line's first or last letter, so the ends get more room.
    reach = (np.abs(line.along) * (line.length + 1.5 * line.height) + np.abs(line.along[::-1]) * 1.3 * line.height) / 2
    corners = np.clip(np.array([line.centre - reach, line.centre + reach]) / image.size, 0, 1)
    left, top, right, bottom = corners.round(5).ravel().tolist()
    return left, top, right, bottom


def _run(task: str, image: Image.Image) -> NDArray[np.float32]:
    grey = np.asarray(image, np.float32) / 127.5 - 1
    return _network(task).run(None, {"x": np.repeat(grey[None, None], 3, axis=1)})[0]


@cache
def _alphabet() -> list[str]:
    return ["", *_network("rec").get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


@cache
def _network(task: str) -> Any:
    package = find_spec("rapidocr")
    models = sorted(Path(package.origin).parent.glob(f"models/*_{task}_*.onnx")) if package and package.origin else []
    if not models:
        raise RuntimeError("Images cannot be screened for text: rapidocr's models are missing. Reinstall rapidocr.")
    return open_session(models[0], keep_buffers=False)  # An idle worker should not keep the largest picture's.
