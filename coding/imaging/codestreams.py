"""Decode JPEG, JPEG-LS, JPEG 2000 and JPEG XL streams with imagecodecs, after checking their size and their end.

The codec is chosen by the stream's first bytes, because a DICOM file's transfer syntax is sometimes wrong.
"""

import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import imagecodecs
import numpy as np

from coding.imaging import stream_ends
from coding.imaging.errors import Unreadable
from coding.imaging.stream_ends import END, NO_END_MARKER, TRUNCATED

_J2K_START = b"\xff\x4f\xff\x51"
_LOSSLESS, _JPEG_LS, _SCAN = 0xC3, 0xF7, 0xDA
_PROGRESSIVE = (0xC2, 0xCA)
_FRAME_MARKERS = {*range(0xC0, 0xD0), _JPEG_LS} - {0xC4, 0xC8, 0xCC}


class Decoded(NamedTuple):
    pixels: np.ndarray
    """In the stream's own shape, which may have the declared rows and columns exchanged."""
    is_ybr: bool
    precision: int
    is_lossy: bool = False
    """Whether the stream itself shows that it is lossy."""


def decode(data: bytes, rows: int, columns: int, photometric: str, notes: list[str]) -> Decoded:
    if data.startswith(b"\xff\xd8"):
        return _jpeg(data, (rows, columns), photometric, notes)
    if data.startswith((b"\xff\x0a", b"\0\0\0\x0cJXL ")):
        pixels = imagecodecs.jpegxl_decode(data)
        _check_size(pixels.shape[:2], (rows, columns))
        return Decoded(pixels, False, 8 * pixels.itemsize)
    start = data.find(_J2K_START)
    if start < 0:
        raise Unreadable("the compressed pixel data is damaged")
    data = data[start:]
    right, bottom, left, top = struct.unpack_from(">4I", data, 8)
    _check_size((bottom - top, right - left), (rows, columns))
    if data.rfind(END) <= data.rfind(b"\xff\x93"):
        data = data[: stream_ends.end_of_last_tile(data)] + END
        notes.append(NO_END_MARKER)
    pixels = imagecodecs.jpeg2k_decode(data, numthreads=1)
    # The decoder undoes JPEG 2000's own colour transform, where the coding style says that there is one.
    transformed = data[data.index(b"\xff\x52", 42) + 8]
    return Decoded(pixels, photometric.startswith("YBR_FULL") and not transformed, (data[42] & 0x7F) + 1)


def _jpeg(data: bytes, shape: tuple[int, int], photometric: str, notes: list[str]) -> Decoded:
    segments, scan = _segments(data)
    process = _process(segments)
    frame = segments[process]
    precision, rows, columns, samples = struct.unpack_from(">BHHB", frame)
    _check_size((rows, columns), shape)
    is_ybr = declared_ybr = photometric.startswith("YBR")
    if process == _JPEG_LS:
        pixels = imagecodecs.jpegls_decode(data) if data.find(END, scan) >= 0 else _unclosed_jpeg_ls(data, notes)
        return Decoded(np.moveaxis(pixels, 0, -1) if pixels.shape[:2] != (rows, columns) else pixels, is_ybr, precision)
    if samples == 1:
        return Decoded(whole_jpeg(data, imagecodecs.jpeg8_decode, notes), False, precision, process != _LOSSLESS)
    read = partial(imagecodecs.jpeg8_decode, outcolorspace="RGB")
    if process == _LOSSLESS:
        return Decoded(whole_jpeg(data, partial(read, colorspace="RGB"), notes), is_ybr, precision)
    # The stream's own colour space is trusted over the DICOM header. Only YCbCr is ever subsampled.
    if frame[6::3] == b"RGB":
        is_ybr = False
    elif (adobe := segments.get(0xEE, b"")).startswith(b"Adobe") and len(adobe) > 11:
        is_ybr = adobe[11] == 1
    elif segments.get(0xE0, b"").startswith(b"JFIF") or len(set(frame[7::3])) > 1:
        is_ybr = True
    if photometric and is_ybr != declared_ybr:
        notes.append("the compressed picture has another colour space than the header says, and its own was used")
    pixels = whole_jpeg(data, partial(read, colorspace="YCbCr" if is_ybr else "RGB"), notes)
    return Decoded(pixels, False, precision, is_lossy=True)


def whole_jpeg(data: bytes, read: Callable[[bytes], np.ndarray], notes: list[str]) -> np.ndarray:
    """Decode a JPEG with `read`. Raises `Unreadable` if it is cut short, with or without an end marker."""
    segments, scan = _segments(data)
    process = _process(segments)
    precision, _, _, samples = struct.unpack_from(">BHHB", segments[process])
    if lacks_end := data.find(END, scan) < 0:
        if not stream_ends.has_every_scan(data, scan, samples, process in _PROGRESSIVE):
            raise Unreadable(TRUNCATED)
        data = data.rstrip(b"\xff") + END
        notes.append(NO_END_MARKER)
    pixels = read(data)
    if lacks_end or np.all(pixels[-1, -1] == 2 ** (precision - 1)):  # libjpeg fills a missing part with mid-grey.
        stream_ends.check_scan_is_whole(data, scan, pixels, read)
    return pixels


def _unclosed_jpeg_ls(data: bytes, notes: list[str]) -> np.ndarray:
    """Its decoder refuses a stream that is too short or too long, and the last byte may be DICOM's padding."""
    for stream in (data.removesuffix(b"\0").removesuffix(b"\xff"), data):
        with suppress(imagecodecs.JpeglsError):
            pixels = imagecodecs.jpegls_decode(stream + END)
            notes.append(NO_END_MARKER)
            return pixels
    raise Unreadable(TRUNCATED)


def jpeg_dimensions(data: bytes) -> tuple[int, int, int]:
    """Bit depth, rows and columns."""
    segments = _segments(data)[0]
    return struct.unpack_from(">BHH", segments[_process(segments)])


def _process(segments: dict[int, bytes]) -> int:
    """The start-of-frame marker, which names the JPEG process: baseline, lossless and so on."""
    return next(marker for marker in segments if marker in _FRAME_MARKERS)


def _segments(data: bytes) -> tuple[dict[int, bytes], int]:
    """The segments before the first scan, by marker, and where that scan starts."""
    segments: dict[int, bytes] = {}
    position = 2
    while True:
        position = data.index(b"\xff", position) + 1
        if (marker := data[position]) == _SCAN:
            return segments, position
        if marker != 0xFF:
            end = position + 1 + int.from_bytes(data[position + 1 : position + 3])
            segments[marker], position = data[position + 3 : end], end


def _check_size(found: tuple[int, ...], declared: tuple[int, int]) -> None:
    if found not in (declared, declared[::-1]):
        raise Unreadable("the size of the compressed picture does not match Rows and Columns")
