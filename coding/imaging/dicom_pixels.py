"""Read DICOM pixel data with pydicom, one frame at a time, as grey values or RGB.

This module checks the limits and the length of the data first, and tells pydicom how the pixels are laid out. pydicom
3.0 gets three things wrong, which are mended here: pixels below a HighBit, 1-bit frames that start in the middle of a
byte, and YBR of more than 8 bits. tests/coding/imaging/test_pydicom_gaps.py shows each.
"""

import os
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO, cast

import numpy as np
from pydicom import Dataset
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, convert_color_space, get_decoder, unpack_bits

from coding.imaging import limits
from coding.imaging.decoder_plugin import decompress
from coding.imaging.dicom_header import number, text
from coding.imaging.errors import Unreadable
from coding.imaging.stream_ends import TRUNCATED
from coding.imaging.transfer_syntaxes import BIG_ENDIAN, EXPLICIT, READABLE_TRANSFER_SYNTAXES

_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM, _SEQUENCE_END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_FLOAT_KEYWORDS = {32: "FloatPixelData", 64: "DoubleFloatPixelData"}


class _EndingAt:
    """A file that seems to end early, so that pydicom stops after the last fragment whatever follows it."""

    def __init__(self, file: BinaryIO, end: int) -> None:
        self._file, self._end, self.seek, self.tell = file, end, file.seek, file.tell

    def read(self, size: int) -> bytes:
        return self._file.read(max(0, min(size, self._end - self.tell())))


class PixelData:
    """The frames of one file. `stream` must be at the first byte of the Pixel Data element's value."""

    def __init__(
        self, dataset: Dataset, stream: BinaryIO, syntax: str, order: str, length: int, is_float: bool, in_words: bool
    ) -> None:
        self.notes: list[str] = []
        self.is_compressed = length == _UNDEFINED_LENGTH
        self._dataset, self._stream, self._syntax = dataset, stream, syntax
        self._options = options = _pixel_options(dataset)
        self.frames = int(number(dataset, "NumberOfFrames") or 1)
        itemsize = -(-options["bits_allocated"] // 8)
        bytes_per_pixel = options["samples_per_pixel"] * itemsize
        limits.check_dimensions(options["rows"], options["columns"], self.frames, bytes_per_pixel)
        self._start, self._next_frame = stream.tell(), self.frames
        self._compressed_frames: Iterator[bytes] = iter(())
        self._true_shape: tuple[int, ...] = ()
        end = stream.seek(0, os.SEEK_END)
        stream.seek(self._start)
        if self.is_compressed:
            if syntax and syntax not in READABLE_TRANSFER_SYNTAXES:
                raise Unreadable("the transfer syntax (video, or a maker's own) is not supported; export uncompressed")
            self._stream = cast(BinaryIO, _EndingAt(stream, self._end_of_fragments(end)))
            options["bits_allocated"] = 8 * itemsize
        else:
            self._check_uncompressed(length, end - self._start)
            # The byte order in which the file was really written, which may not be the one that it declares.
            self._syntax = EXPLICIT if order == "<" else BIG_ENDIAN
            options["pixel_vr"] = "OW" if in_words and options["bits_allocated"] == 8 else "OB"
            if is_float:
                options["pixel_keyword"] = _FLOAT_KEYWORDS[options["bits_allocated"]]

    def _end_of_fragments(self, end: int) -> int:
        """If the file is cut between two fragments, a frame is missing or incomplete, and reading that frame fails."""
        while (item := self._stream.read(8)).startswith(_ITEM):
            if len(item) < 8 or self._stream.seek(int.from_bytes(item[4:], "little"), os.SEEK_CUR) > end:
                raise Unreadable(TRUNCATED)
        last = self._stream.tell() - len(item)
        if not item.startswith(_SEQUENCE_END):
            self.notes.append("the pixel data lacks its closing delimiter, but all the pixels are there")
        if last <= self._start + 8:
            raise Unreadable(TRUNCATED)
        return last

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
        """The frame, and how many bits its values use."""
        pixels, described = self._compressed_frame(index) if self.is_compressed else self._uncompressed_frame(index)
        bits, photometric = described["bits_stored"], described["photometric_interpretation"]
        if pixels.ndim == 3:
            return _ybr_to_rgb(pixels, bits) if photometric.startswith("YBR") else pixels, bits
        if photometric == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, self._dataset)[..., :3]
            return pixels, 16 if pixels.max() > 255 else 8
        return pixels, bits

    def with_unused_bits(self, index: int) -> np.ndarray:
        """An uncompressed frame with all the bits that are allocated to it."""
        return self._uncompressed_frame(index, bits_stored=self._options["bits_allocated"])[0]

    def _compressed_frame(self, index: int) -> tuple[np.ndarray, dict[str, Any]]:
        if index < self._next_frame:
            self._stream.seek(self._start)
            self._compressed_frames, self._next_frame = generate_frames(self._stream, number_of_frames=self.frames), 0
        try:
            data = next(islice(self._compressed_frames, index - self._next_frame, None))
        except (StopIteration, ValueError):
            raise Unreadable("the pixel data is truncated: it holds fewer frames than the header says") from None
        self._next_frame = index + 1
        pixels, described = decompress(data, self._syntax, self._options, self.notes)
        if described["stream_shape"] not in ((), pixels.shape[:2]):
            # Either of the two may be the wrong one. All frames follow the first that is read.
            as_in_stream = pixels.reshape(described["stream_shape"] + pixels.shape[2:])
            self._true_shape = self._true_shape or min(pixels, as_in_stream, key=_roughness).shape
            pixels = pixels.reshape(self._true_shape)
            self.notes.append("the header and the compressed picture have width and height exchanged")
        return pixels, described

    def _uncompressed_frame(self, index: int, **changed: Any) -> tuple[np.ndarray, dict[str, Any]]:
        options = {**self._options, "number_of_frames": self.frames, "view_only": True, **changed}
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


def _roughness(pixels: np.ndarray) -> float:
    """How much a row differs from the next. Rows that are broken at the wrong width differ a lot."""
    step = max(1, len(pixels) // 64)
    return float(np.abs(pixels[:-1:step].astype(np.float32) - pixels[1::step]).mean()) if len(pixels) > 1 else np.inf


def _pixel_options(dataset: Dataset) -> dict[str, Any]:
    """The pixels' layout as pydicom's decoders take it, with defaults for the values that devices leave out."""
    size = {keyword: int(number(dataset, keyword) or 0) for keyword in ("Rows", "Columns", "BitsAllocated")}
    for keyword, value in size.items():
        if not value:
            raise Unreadable(f"{keyword} missing from the header")
    samples, allocated = int(number(dataset, "SamplesPerPixel") or 1), size["BitsAllocated"]
    if samples not in (1, 3):
        raise Unreadable("the pixels are neither grey nor colour")
    return {
        "pixel_keyword": "PixelData",
        "rows": size["Rows"],
        "columns": size["Columns"],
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
