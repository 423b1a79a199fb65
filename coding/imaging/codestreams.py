"""Decode JPEG, JPEG-LS, JPEG 2000 and JPEG XL streams with imagecodecs, after checking their size and their end.

The codec is chosen by the stream's first bytes, because a DICOM file's transfer syntax is sometimes wrong.
"""

import struct
from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np

from coding.imaging.errors import Unreadable

_END = b"\xff\xd9"
_J2K_START = b"\xff\x4f\xff\x51"
_LOSSLESS, _JPEG_LS, _SCAN = 0xC3, 0xF7, 0xDA
_FRAME_MARKERS = {*range(0xC0, 0xD0), _JPEG_LS} - {0xC4, 0xC8, 0xCC}
TRUNCATED = "compressed pixel data truncated"


def decode(data: bytes, rows: int, columns: int, photometric: str) -> tuple[np.ndarray, bool, int]:
    """The pixels, whether they are still YBR, and the stream's own bit depth."""
    if data.startswith(b"\xff\xd8"):
        return _jpeg(data, (rows, columns), photometric)
    if data.startswith((b"\xff\x0a", b"\0\0\0\x0cJXL ")):
        pixels = imagecodecs.jpegxl_decode(data)
        _check_size(pixels.shape[:2], (rows, columns))
        return pixels, False, 8 * pixels.itemsize
    start = data.find(_J2K_START)
    if start < 0:
        raise Unreadable("the compressed pixel data is damaged")
    right, bottom, left, top = struct.unpack_from(">4I", data, start + 8)
    _check_size((bottom - top, right - left), (rows, columns))
    if data.rfind(_END) < max(start, data.rfind(b"\xff\x93")):
        raise Unreadable(TRUNCATED)
    pixels = imagecodecs.jpeg2k_decode(data[start:], numthreads=1)
    # The decoder undoes JPEG 2000's own colour transform, where the coding style says that there is one.
    transformed = data[data.index(b"\xff\x52", start + 42) + 8]
    return pixels, photometric.startswith("YBR_FULL") and not transformed, (data[start + 42] & 0x7F) + 1


def _jpeg(data: bytes, shape: tuple[int, int], photometric: str) -> tuple[np.ndarray, bool, int]:
    segments, scan = _segments(data)
    process = _process(segments)
    frame = segments[process]
    precision, rows, columns, samples = struct.unpack_from(">BHHB", frame)
    _check_size((rows, columns), shape)
    # libjpeg fills the rest of a cut stream with grey and says nothing.
    if data.find(_END, scan) < 0:
        raise Unreadable(TRUNCATED)
    is_ybr = photometric.startswith("YBR")
    if process == _JPEG_LS:
        pixels = imagecodecs.jpegls_decode(data)
        return np.moveaxis(pixels, 0, -1) if pixels.shape[:2] != shape else pixels, is_ybr, precision
    if samples == 1:
        return _whole_jpeg(data, precision), False, precision
    if process == _LOSSLESS:
        return _whole_jpeg(data, precision, colorspace="RGB", outcolorspace="RGB"), is_ybr, precision
    # The stream's own colour space is trusted over the DICOM header. Only YCbCr is ever subsampled.
    if frame[6::3] == b"RGB":
        is_ybr = False
    elif (adobe := segments.get(0xEE, b"")).startswith(b"Adobe") and len(adobe) > 11:
        is_ybr = adobe[11] == 1
    elif segments.get(0xE0, b"").startswith(b"JFIF") or len(set(frame[7::3])) > 1:
        is_ybr = True
    space = "YCbCr" if is_ybr else "RGB"
    return _whole_jpeg(data, precision, colorspace=space, outcolorspace="RGB"), False, precision


def _whole_jpeg(data: bytes, precision: int, **colours: Any) -> np.ndarray:
    pixels = imagecodecs.jpeg8_decode(data, **colours)
    check_scan_is_whole(data, pixels, precision, lambda longer: imagecodecs.jpeg8_decode(longer, **colours))
    return pixels


def check_scan_is_whole(data: bytes, pixels: np.ndarray, precision: int, read: Callable[[bytes], np.ndarray]) -> None:
    """Raise `Unreadable` for a JPEG that was cut short and then given an end marker.

    libjpeg fills the missing part with mid-grey. If the last pixel is that grey, we add bytes before the end marker and
    decode again: only a picture that was cut short changes.
    """
    if np.all(pixels[-1, -1] == 2 ** (precision - 1)):
        end = data.find(_END, _segments(data)[1])
        if not np.array_equal(pixels, read(data[:end] + b"\x55\xaa" * 256 + data[end:])):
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
    if found != declared:
        raise Unreadable("the size of the compressed picture does not match Rows and Columns")
