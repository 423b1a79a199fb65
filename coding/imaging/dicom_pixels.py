"""Read DICOM pixel data with pydicom, one frame at a time, as grey values or RGB.

This module checks the limits and the length of the data first, and tells pydicom how the pixels are laid out. pydicom
3.0 gets three things wrong, which are mended here: pixels below a HighBit, 1-bit frames that start in the middle of a
byte, and YBR of more than 8 bits. tests/coding/imaging/test_pydicom_gaps.py shows each.
"""

import os
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, convert_color_space, get_decoder, unpack_bits

from coding.imaging import codestreams, limits
from coding.imaging.decoder_plugin import decompress
from coding.imaging.dicom_header import number, text
from coding.imaging.errors import Unreadable
from coding.imaging.transfer_syntaxes import BIG_ENDIAN, EXPLICIT, READABLE_TRANSFER_SYNTAXES

_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM, _SEQUENCE_END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_FLOAT_KEYWORDS = {32: "FloatPixelData", 64: "DoubleFloatPixelData"}


class PixelData:
    """The frames of one file. `stream` must be at the first byte of the Pixel Data element's value."""

    def __init__(
        self, dataset: Dataset, stream: BinaryIO, syntax: str, order: str, length: int, is_float: bool, in_words: bool
    ) -> None:
        self._dataset, self._stream, self._syntax = dataset, stream, syntax
        self._options = options = _pixel_options(dataset)
        self.frames = int(number(dataset, "NumberOfFrames") or 1)
        itemsize = -(-options["bits_allocated"] // 8)
        bytes_per_pixel = options["samples_per_pixel"] * itemsize
        limits.check_dimensions(options["rows"], options["columns"], self.frames, bytes_per_pixel)
        self._start, self._next_frame = stream.tell(), 0
        self._compressed_frames: Iterator[bytes] | None = None
        end = stream.seek(0, os.SEEK_END)
        stream.seek(self._start)
        if length == _UNDEFINED_LENGTH:
            if syntax and syntax not in READABLE_TRANSFER_SYNTAXES:
                raise Unreadable("the transfer syntax (video, or a maker's own) is not supported; export uncompressed")
            self._check_fragments(end)
            self._compressed_frames = generate_frames(stream, number_of_frames=self.frames)
            options["bits_allocated"] = 8 * itemsize
        else:
            self._check_uncompressed(length, end - self._start)
            # The byte order in which the file was really written, which may not be the one that it declares.
            self._syntax = EXPLICIT if order == "<" else BIG_ENDIAN
            options["pixel_vr"] = "OW" if in_words and options["bits_allocated"] == 8 else "OB"
            if is_float:
                options["pixel_keyword"] = _FLOAT_KEYWORDS[options["bits_allocated"]]

    def _check_fragments(self, end: int) -> None:
        """pydicom would take a file that is cut short between two fragments for a whole one."""
        while (item := self._stream.read(8)).startswith(_ITEM) and len(item) == 8:
            if self._stream.seek(int.from_bytes(item[4:], "little"), os.SEEK_CUR) > end:
                raise Unreadable(codestreams.TRUNCATED)
        if not item.startswith(_SEQUENCE_END):
            raise Unreadable(codestreams.TRUNCATED)
        self._stream.seek(self._start)

    def _check_uncompressed(self, length: int, available: int) -> None:
        """Check that every frame is there. The length also shows whether YBR_FULL_422 is really subsampled."""
        options = self._options
        if options["bits_allocated"] not in (1, 8, 16, 32, 64):
            raise Unreadable("BitsAllocated is not 1, 8, 16, 32 or 64")
        bits = self.frames * self._values_in_a_frame() * options["bits_allocated"]
        if options["photometric_interpretation"].endswith("_422"):
            is_subsampled = length * 8 < bits
            options["photometric_interpretation"] = "YBR_FULL_422" if is_subsampled else "YBR_FULL"
            if is_subsampled:
                bits, options["planar_configuration"] = bits * 2 // 3, 0
        if min(length, available) * 8 < bits:
            raise Unreadable("pixel data truncated")

    def _values_in_a_frame(self) -> int:
        return self._options["rows"] * self._options["columns"] * self._options["samples_per_pixel"]

    def frame(self, index: int) -> tuple[np.ndarray, int]:
        """The frame, and how many bits its values use. Frames must be asked for in rising order."""
        if self._compressed_frames is None:
            pixels, described = self._uncompressed_frame(index)
        else:
            data = next(islice(self._compressed_frames, index - self._next_frame, None), None)
            self._next_frame = index + 1
            if data is None:
                raise Unreadable("the pixel data holds fewer frames than the header says")
            pixels, described = decompress(data, self._syntax, self._options)
        bits, photometric = described["bits_stored"], described["photometric_interpretation"]
        if pixels.ndim == 3:
            return _ybr_to_rgb(pixels, bits) if photometric.startswith("YBR") else pixels, bits
        if photometric == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, self._dataset)[..., :3]
            return pixels, 16 if pixels.max() > 255 else 8
        return pixels, bits

    def _uncompressed_frame(self, index: int) -> tuple[np.ndarray, dict[str, Any]]:
        options = {**self._options, "number_of_frames": self.frames, "view_only": True}
        bits, high_bit = options["bits_stored"], int(number(self._dataset, "HighBit") or 0)
        is_integer = options["pixel_keyword"] == "PixelData"
        bits_below = high_bit + 1 - bits if is_integer and bits <= high_bit < options["bits_allocated"] else 0
        options["bits_stored"] += bits_below
        source: BinaryIO | bytes = self._stream
        self._stream.seek(self._start)
        if options["bits_allocated"] == 1:
            source, index, options["bits_allocated"] = self._one_byte_for_each_bit(index), 0, 8
        pixels, described = get_decoder(self._syntax).as_array(source, index=index, raw=True, validate=False, **options)
        return pixels >> bits_below if bits_below else pixels, {**described, "bits_stored": bits}

    def _one_byte_for_each_bit(self, index: int) -> bytes:
        count = self._values_in_a_frame()
        first_byte, skipped = divmod(index * count, 8)
        self._stream.seek(self._start + first_byte)
        packed = self._stream.read(-(-(skipped + count) // 8))
        return bytes(unpack_bits(packed, as_array=False)[skipped : skipped + count])


def _pixel_options(dataset: Dataset) -> dict[str, Any]:
    """The pixels' layout as pydicom's decoders take it, with defaults for the values that devices leave out."""
    for keyword in ("Rows", "Columns", "BitsAllocated"):
        if not number(dataset, keyword):
            raise Unreadable(f"{keyword} missing from the header")
    samples, allocated = int(number(dataset, "SamplesPerPixel") or 1), int(dataset.BitsAllocated)
    if samples not in (1, 3):
        raise Unreadable("the pixels are neither grey nor colour")
    return {
        "pixel_keyword": "PixelData",
        "rows": int(dataset.Rows),
        "columns": int(dataset.Columns),
        "number_of_frames": 1,
        "samples_per_pixel": samples,
        "bits_allocated": allocated,
        "bits_stored": min(int(number(dataset, "BitsStored") or allocated), allocated),
        "pixel_representation": int(bool(number(dataset, "PixelRepresentation")) and samples == 1),
        "planar_configuration": int(bool(number(dataset, "PlanarConfiguration"))),
        "photometric_interpretation": text(dataset, "PhotometricInterpretation").upper(),
    }


def _ybr_to_rgb(ybr: np.ndarray, bits: int) -> np.ndarray:
    if bits == 8:
        return convert_color_space(ybr.astype(np.uint8, copy=False), "YBR_FULL", "RGB")
    centred = ybr - np.array([0, 2 ** (bits - 1), 2 ** (bits - 1)])
    rgb = centred @ np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]])
    return np.clip(np.rint(rgb), 0, 2**bits - 1).astype(ybr.dtype)
