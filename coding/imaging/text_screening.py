"""Find text in the pixels that could identify a patient. What is read is never kept or logged."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coding.imaging.text_evidence import looks_like_writing
from coding.imaging.text_lines import Line, cut_out, find_lines
from coding.imaging.text_networks import read
from coding.imaging.usual_labels import unexplained

LONG_SIDE = 2048
"""The long side that callers should give a picture. Lines are found in a smaller copy, but read at this size."""
MAX_LINES_READ = 40
"""A picture with more lines than this is a form or a screen capture; it is flagged without reading."""

_LEGIBLE, _WELL_READ, _CLEARLY_READ = 0.7, 0.9, 0.95
_FEWEST_CHARACTERS = 3
_SHORTEST_WORD, _SHORTEST_HUGE_WORD = 1.2, 1.6  # Lengths, in heights of the line.
_TOOTH_HEIGHT = 0.06
_READING_HEIGHT, _WIDEST_READING = 48, 1600

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""


@dataclass(frozen=True)
class _Reading:
    """What is kept of a line that was read: counts and confidence, never the text."""

    characters: int
    unexplained: int
    confidence: float
    repetitive: bool
    """Mostly one shape over and over, as a row of teeth, staples or wire loops is read."""

    @classmethod
    def of(cls, text: str, confidence: float) -> "_Reading":
        shapes = Counter("0" if letter in "OoQDCG689" else letter for letter in text if letter.isalnum())
        repetitive = set(shapes) == {"0"} or max(shapes.values(), default=0) >= max(3, 0.6 * shapes.total())
        return cls(shapes.total(), unexplained(text), confidence, repetitive)


def find_text(picture: NDArray[np.uint8]) -> list[Box]:
    """Boxes to black out; empty if the picture has no text, or only side markers and the usual labels."""
    if not picture.size or picture.min() == picture.max():
        return []
    image = Image.fromarray(picture)
    lines = find_lines(image)
    if len(lines) > MAX_LINES_READ:
        return [_box(line, image) for line in lines]
    identifying = [line for line in lines if _is_identifying(line, image)]
    # Short text near a name, such as an initial or an age, is boxed too.
    beside = [
        line
        for line in lines
        if line not in identifying
        and any(_is_beside(line, name) for name in identifying)
        and not line.is_huge_in(image)
        and _best_reading(_strip(line, image)).unexplained
    ]
    return [_box(line, image) for line in identifying + beside]


def _is_identifying(line: Line, image: Image.Image) -> bool:
    """Whether the line may identify a patient: it is writing, and not just a usual label."""
    huge, elongation = line.is_huge_in(image), line.length / line.height
    if elongation < (_SHORTEST_HUGE_WORD if huge else _SHORTEST_WORD):
        return False
    strip = _strip(line, image)
    reading = _best_reading(strip)
    legible, is_word = reading.confidence >= _LEGIBLE, reading.unexplained >= _FEWEST_CHARACTERS
    if is_word and reading.confidence >= _CLEARLY_READ:
        return True
    # A hand's row of bones can pass for huge letters, and its box would black out the anatomy.
    if huge and reading.confidence < _WELL_READ:
        return False
    if reading.repetitive and line.height >= _TOOTH_HEIGHT * max(image.size):
        return False
    # A script that the network does not know is read as a few doubtful letters, which is not the same as a label.
    read_whole = legible and reading.characters >= elongation / 2
    if read_whole and not is_word and (reading.confidence >= _WELL_READ or not reading.unexplained):
        return False
    return looks_like_writing(line, strip, max(image.size), reading.unexplained if legible and is_word else 0)


def _is_beside(line: Line, name: Line) -> bool:
    offset = line.centre - name.centre
    gap_along = abs(offset @ name.along) - (line.length + name.length) / 2
    return bool(gap_along < 8 * name.height and abs(offset @ name.across) < 4 * name.height)


def _strip(line: Line, image: Image.Image) -> NDArray[np.float32]:
    width = int(np.clip(_READING_HEIGHT * line.length / line.height, 16, _WIDEST_READING))
    return cut_out(image, line, (width, _READING_HEIGHT))


def _best_reading(strip: NDArray[np.float32]) -> _Reading:
    """Read the line in all four orientations, since films are scanned any way up and from either side."""
    strip = 2 * (strip - strip.min()) / max(np.ptp(strip), 1) - 1
    readings = []
    for turned in (strip, strip[::-1, ::-1], strip[:, ::-1], strip[::-1]):
        readings.append(reading := _Reading.of(*read(turned)))
        if reading.confidence >= _CLEARLY_READ and reading.characters >= strip.shape[1] / _READING_HEIGHT:
            return reading
    # Length counts too, so that one clear letter does not beat a whole word with one doubtful letter.
    return max(readings, key=lambda reading: reading.confidence**4 * reading.characters)


def _box(line: Line, image: Image.Image) -> Box:
    # The network may miss a line's first or last letter, so the ends get more room.
    corners = np.clip(line.corners(1.5 * line.height, 0.3 * line.height) / image.size, 0, 1)
    left, top, right, bottom = corners.round(5).ravel().tolist()
    return left, top, right, bottom
