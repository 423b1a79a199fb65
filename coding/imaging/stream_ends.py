"""Tell a compressed stream that only lacks its end marker from one that is cut short."""

import re
import struct
from collections.abc import Callable

import numpy as np

from coding.imaging.errors import Unreadable

END = b"\xff\xd9"
TRUNCATED = "compressed pixel data truncated"
NO_END_MARKER = "the end marker is missing, but all the pixels are there"
_SCAN = b"\xff\xda"
_TILE_PART = b"\xff\x90"


def check_scan_is_whole(data: bytes, scan: int, pixels: np.ndarray, read: Callable[[bytes], np.ndarray]) -> None:
    """Raise `Unreadable` if a JPEG's last scan stops early. libjpeg makes up the missing part and says nothing.

    We add bytes before the end marker and decode again: only a picture that was cut short changes.
    """
    end = data.find(END, scan)
    restarts = len(re.findall(rb"\xff[\xd0-\xd7]", data[data.rfind(_SCAN, 0, end) : end]))
    for filler in (b"\x55\xaa" * 256, b"\xaa\x55" * 256):
        added = filler + bytes([0xFF, 0xD0 + restarts % 8]) + filler
        if not np.array_equal(pixels, read(data[:end] + added + data[end:])):
            raise Unreadable(TRUNCATED)


def has_every_scan(data: bytes, scan: int, components: int, is_progressive: bool) -> bool:
    """Whether a JPEG has begun a scan for each component and, if progressive, for the last bit of each coefficient."""
    finished: set[tuple[int, int]] = set()
    for found in re.compile(_SCAN + rb"\0[\x08\x0a\x0c\x0e]").finditer(data, scan - 1):
        header = data[found.end() : found.end() + data[found.end() - 1] - 2]
        if len(header) < data[found.end() - 1] - 2:
            return False
        first, last, bits = header[-3:] if is_progressive else (0, 63, 0)
        if not bits & 0x0F:
            finished |= {(component, each) for component in header[1:-3:2] for each in range(first, last + 1)}
    return len(finished) >= 64 * components


def end_of_last_tile(data: bytes) -> int:
    """Where a JPEG 2000 stream's end marker belongs. Raises `Unreadable` unless every part of every tile is whole."""
    right, bottom, _, _, width, height, left, top = struct.unpack_from(">8I", data, 8)
    position, missing = 2, {}
    while position < len(data) and not data.startswith(_TILE_PART, position):
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    while data.startswith(_TILE_PART, position) and position + 12 <= len(data):
        tile, length, part, parts = struct.unpack_from(">HIBB", data, position + 4)
        if not length:  # The part runs to the end marker, so nothing says how long it should be.
            raise Unreadable(TRUNCATED)
        position, missing[tile] = position + length, parts != part + 1 if parts or part else False
    tiles = -((left - right) // width) * -((top - bottom) // height)
    if position > len(data) or data[position:].strip(b"\0\xff") or len(missing) < tiles or any(missing.values()):
        raise Unreadable(TRUNCATED)
    return position


def closed_png(data: bytes) -> bytes:
    """A PNG's whole chunks and the end chunk that it lacks. The decoder then refuses it if pixels are missing."""
    position = 8
    while (end := position + 12 + int.from_bytes(data[position : position + 4])) <= len(data):
        position = end
    return data[:position] + b"\0\0\0\0IEND\xaeB`\x82"
