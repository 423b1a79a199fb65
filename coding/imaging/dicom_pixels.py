"""Decode DICOM pixel data a frame at a time, to grey values or RGB."""

import os
import struct
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import imagecodecs
import numpy as np
from pydicom import Dataset
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, convert_color_space

from coding.imaging import codestreams, limits
from coding.imaging.dicom_header import number, text
from coding.imaging.errors import Unreadable
from coding.imaging.transfer_syntaxes import READABLE_TRANSFER_SYNTAXES, RLE

_UNDEFINED_LENGTH = 0xFFFFFFFF
_TRUNCATED = "pixel data truncated"


class PixelData:
    """`stream` stands at the first byte of the pixel data's value."""

    def __init__(
        self, dataset: Dataset, stream: BinaryIO, syntax: str, order: str, length: int, is_float: bool, in_words: bool
    ) -> None:
        for keyword in ("Rows", "Columns", "BitsAllocated"):
            if not number(dataset, keyword):
                raise Unreadable(f"{keyword} missing from the header")
        self.dataset, self.stream, self.syntax = dataset, stream, syntax
        self.rows, self.columns, self.allocated = int(dataset.Rows), int(dataset.Columns), int(dataset.BitsAllocated)
        self.samples = int(number(dataset, "SamplesPerPixel") or 1)
        self.frames = int(number(dataset, "NumberOfFrames") or 1)
        self.bits = min(int(number(dataset, "BitsStored") or self.allocated), self.allocated)
        self.photometric = text(dataset, "PhotometricInterpretation").upper()
        self.kind = "f" if is_float else "i" if number(dataset, "PixelRepresentation") and self.samples == 1 else "u"
        self.order, self.swapped_bytes = order, order == ">" and in_words and self.allocated == 8
        self.itemsize = -(-self.allocated // 8)
        if self.samples not in (1, 3):
            raise Unreadable("the pixels are neither grey nor colour")
        limits.check_dimensions(self.rows, self.columns, self.frames, self.samples * self.itemsize)
        self.start, self._next = stream.tell(), 0
        self._compressed: Iterator[bytes] | None = None
        available = stream.seek(0, os.SEEK_END) - self.start
        stream.seek(self.start)
        if length == _UNDEFINED_LENGTH:
            if syntax and syntax not in READABLE_TRANSFER_SYNTAXES:
                raise Unreadable("the transfer syntax (video, or a maker's own) is not supported; export uncompressed")
            self._check_fragments(self.start + available)
            self._compressed = generate_frames(stream, number_of_frames=self.frames)
            return
        if self.allocated not in (1, 8, 16, 32, 64):
            raise Unreadable("BitsAllocated is not 1, 8, 16, 32 or 64")
        self.frame_bits = self.rows * self.columns * self.samples * self.allocated
        self.subsampled = self.photometric.endswith("_422") and length * 8 < self.frame_bits * self.frames
        if self.subsampled:
            self.frame_bits = self.frame_bits * 2 // 3
        if min(length, available) * 8 < self.frame_bits * self.frames:
            raise Unreadable(_TRUNCATED)

    def _check_fragments(self, end: int) -> None:
        while (item := self.stream.read(8)).startswith(b"\xfe\xff\x00\xe0") and len(item) == 8:
            if self.stream.seek(int.from_bytes(item[4:], "little"), os.SEEK_CUR) > end:
                raise Unreadable(f"compressed {_TRUNCATED}")
        if not item.startswith(b"\xfe\xff\xdd\xe0"):
            raise Unreadable(f"compressed {_TRUNCATED}")
        self.stream.seek(self.start)

    def frame(self, index: int) -> tuple[np.ndarray, int]:
        """The frame, and how many bits its values use."""
        is_ybr, bits = self.photometric.startswith("YBR"), self.bits
        if self._compressed is None:
            pixels = self._native(index)
        else:
            data = next(islice(self._compressed, index - self._next, None), None)
            self._next = index + 1
            if data is None:
                raise Unreadable("the pixel data holds fewer frames than the header says")
            if self.syntax == RLE:
                pixels = self._run_length(data)
            else:
                pixels, is_ybr, precision = codestreams.decode(data, self.rows, self.columns, self.photometric)
                bits = min(bits, precision)
        pixels = self._stored_bits(pixels.reshape(self.rows, self.columns, -1), bits)
        if pixels.shape[2] == 3:
            return self._rgb(pixels, bits) if is_ybr else pixels, bits
        pixels = pixels.squeeze(2)
        if self.photometric == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, self.dataset)[..., :3]
            return pixels, 16 if pixels.max() > 255 else 8
        return pixels, bits

    def _native(self, index: int) -> np.ndarray:
        first, skipped = divmod(index * self.frame_bits, 16)
        self.stream.seek(self.start + 2 * first)
        data = np.frombuffer(self.stream.read(-(-(skipped + self.frame_bits) // 16) * 2), np.uint8)
        if self.swapped_bytes:
            data = data.view(np.uint16).byteswap().view(np.uint8)
        if self.allocated == 1:
            return np.unpackbits(data, bitorder="little")[skipped : skipped + self.frame_bits]
        values = data[skipped // 8 : (skipped + self.frame_bits) // 8].view(f"{self.order}{self.kind}{self.itemsize}")
        if self.subsampled:
            return values.reshape(-1, 4)[:, [0, 2, 3, 1, 2, 3]]
        if self.samples == 3 and number(self.dataset, "PlanarConfiguration"):
            return values.reshape(3, -1).T
        return values

    def _run_length(self, data: bytes) -> np.ndarray:
        """One PackBits segment for each byte of each sample, the most significant first."""
        count, *offsets = struct.unpack_from("<16I", data)
        size, edges = self.rows * self.columns, [*offsets[:count], len(data)]
        if count != self.samples * self.itemsize:
            raise Unreadable("the compressed pixel data does not match the header")
        planes = np.empty((size, count), np.uint8)
        for plane in range(count):
            segment = data[edges[plane] : edges[plane + 1]]
            try:
                unpacked = imagecodecs.packbits_decode(segment)
            except imagecodecs.PackbitsError:
                # The byte that pads a segment to an even length reads as the start of a run.
                unpacked = imagecodecs.packbits_decode(segment[:-1])
            if len(unpacked) < size:
                raise Unreadable(f"compressed {_TRUNCATED}")
            planes[:, plane] = np.frombuffer(unpacked, np.uint8, size)
        return planes.view(f">{self.kind}{self.itemsize}")

    def _stored_bits(self, pixels: np.ndarray, bits: int) -> np.ndarray:
        """Drop whatever lies outside BitsStored, and extend the sign as the header says."""
        if self.kind == "f":
            return pixels
        itemsize = max(self.itemsize, pixels.itemsize)
        pixels = pixels.astype(f"{pixels.dtype.kind}{itemsize}", copy=False).view(f"{self.kind}{itemsize}")
        spare = 8 * itemsize - bits
        high_bit = int(number(self.dataset, "HighBit") or 0)
        below = high_bit + 1 - bits if self._compressed is None and bits <= high_bit < self.allocated else 0
        if not spare or (self.kind == "u" and not below and int(pixels.max()) < 2**bits):
            return pixels
        return (pixels << (spare - below)) >> spare

    def _rgb(self, ybr: np.ndarray, bits: int) -> np.ndarray:
        if bits == 8:
            return convert_color_space(ybr.astype(np.uint8, copy=False), "YBR_FULL", "RGB")
        centred = ybr - np.array([0, 2 ** (bits - 1), 2 ** (bits - 1)])
        rgb = centred @ np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]])
        return np.clip(np.rint(rgb), 0, 2**bits - 1).astype(ybr.dtype)
