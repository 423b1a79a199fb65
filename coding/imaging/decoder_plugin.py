"""A decoder plugin for pydicom, which decompresses one frame with imagecodecs.

pydicom asks a plugin's module for `is_available` and for a function that turns a compressed frame into bytes.
"""

import struct
from dataclasses import dataclass
from functools import cache
from typing import Any

import imagecodecs
import numpy as np
from pydicom.encaps import encapsulate
from pydicom.pixels.decoders.base import Decoder, DecodeRunner
from pydicom.uid import UID, JPEGBaseline8Bit

from coding.imaging import codestreams
from coding.imaging.errors import Unreadable
from coding.imaging.stream_ends import TRUNCATED
from coding.imaging.transfer_syntaxes import LOSSY, READABLE_TRANSFER_SYNTAXES, RLE


@dataclass
class _Call:
    """What the plugin must know or tell, and pydicom's own options have no place for."""

    photometric: str
    is_lossy: bool
    notes: list[str]
    error: Exception | None = None
    stream_shape: tuple[int, ...] = ()


def decompress(
    frame: bytes, syntax: str, options: dict[str, Any], notes: list[str]
) -> tuple[np.ndarray, dict[str, Any]]:
    """Run pydicom with this plugin. Returns the pixels, and pydicom's description of them with `stream_shape`."""
    # pydicom changes `photometric_interpretation` by its own rules before it calls a plugin.
    call = _Call(options["photometric_interpretation"], syntax in LOSSY, notes)
    options = {**options, "call": call, "raw": True, "validate": False}
    # Signs follow the header alone, as they do for uncompressed pixels.
    options |= {"apply_j2k_sign_correction": False, "apply_jls_sign_correction": False, "correct_unused_bits": True}
    try:
        pixels, described = next(_decoder(syntax).iter_array(encapsulate([frame]), **options))
    except RuntimeError as error:
        # pydicom replaces a plugin's error with its own, and ours holds the reason for the report.
        raise (call.error or error) from None
    return pixels, {**described, "stream_shape": call.stream_shape}


@cache
def _decoder(syntax: str) -> Decoder:
    # pydicom 3.0 does not know the JPEG XL syntaxes. Any JPEG syntax will do, since the stream names its own codec.
    decoder = Decoder(UID(syntax) if _is_compressed(UID(syntax)) else JPEGBaseline8Bit)
    decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    return decoder


def _is_compressed(syntax: UID) -> bool:
    return syntax.is_transfer_syntax and syntax.is_compressed


def is_available(syntax: str) -> bool:
    return syntax in READABLE_TRANSFER_SYNTAXES


def decode_frame(data: bytes, runner: DecodeRunner) -> memoryview:
    """Decompress one frame, and tell pydicom the layout of the result."""
    call: _Call = runner.get_option("call")
    photometric = call.photometric
    try:
        if runner.transfer_syntax == RLE:
            decoded = codestreams.Decoded(_run_length(data, runner), photometric.startswith("YBR"), runner.bits_stored)
        else:
            decoded = codestreams.decode(data, runner.rows, runner.columns, photometric, call.notes)
            call.stream_shape = decoded.pixels.shape[:2]
    except Exception as error:
        call.error = error
        raise
    pixels, is_ybr, bits = decoded.pixels, decoded.is_ybr, min(runner.bits_stored, decoded.precision)
    # Signed values in an unsigned stream are meant to wrap around.
    is_wrapped = runner.pixel_representation and pixels.dtype.kind == "u"
    if (decoded.is_lossy or call.is_lossy) and bits < decoded.precision and not is_wrapped:
        bits = _fit_lossy_values(pixels, bits, decoded.precision, bool(runner.pixel_representation), call.notes)
    itemsize = max(runner.bits_allocated // 8, pixels.itemsize)
    samples = pixels.size // (runner.rows * runner.columns)
    runner.set_option("bits_allocated", 8 * itemsize)
    runner.set_option("bits_stored", bits)
    runner.set_option("samples_per_pixel", samples)
    runner.set_option("planar_configuration", 0)
    if samples == 3:
        photometric = "YBR_FULL" if is_ybr else "RGB"
    runner.set_option("photometric_interpretation", photometric)
    return np.ascontiguousarray(pixels, f"<{pixels.dtype.kind}{itemsize}").data.cast("B")


def _fit_lossy_values(pixels: np.ndarray, bits: int, precision: int, signed: bool, notes: list[str]) -> int:
    """Lossy compression overshoots at edges, and pydicom's mask would turn white to black. Returns the bits to keep."""
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    overshoot = max(int(pixels.max()) - high, low - int(pixels.min()))
    if overshoot > 2**bits / 2:
        notes.append("the compressed picture holds more bits than BitsStored says, and all were kept")
        return precision
    if overshoot > 0:
        notes.append("lossy compression left values past BitsStored, which were set to the nearest allowed value")
        np.clip(pixels, low, high, out=pixels)
    return bits


def _run_length(data: bytes, runner: DecodeRunner) -> np.ndarray:
    """DICOM's RLE has one PackBits segment for each byte of each sample, the most significant byte first.

    pydicom's own RLE plugin is written in Python, and is several times slower (benchmarks/pixel_decoding.py).
    """
    count, *offsets = struct.unpack_from("<16I", data)
    size, itemsize, edges = runner.rows * runner.columns, runner.bits_allocated // 8, [*offsets[:count], len(data)]
    if count != runner.samples_per_pixel * itemsize:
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
            raise Unreadable(TRUNCATED)
        planes[:, plane] = np.frombuffer(unpacked, np.uint8, size)
    return planes.view(f">u{itemsize}")
