"""A decoder plugin for pydicom, which decompresses one frame with imagecodecs.

pydicom asks a plugin's module for `is_available` and for a function that turns a compressed frame into bytes.
"""

import struct
from functools import cache
from typing import Any

import imagecodecs
import numpy as np
from pydicom.encaps import encapsulate
from pydicom.pixels.decoders.base import Decoder, DecodeRunner
from pydicom.uid import UID, JPEGBaseline8Bit

from coding.imaging import codestreams
from coding.imaging.errors import Unreadable
from coding.imaging.transfer_syntaxes import READABLE_TRANSFER_SYNTAXES, RLE


def decompress(frame: bytes, syntax: str, options: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
    """Run pydicom with this plugin. Returns the pixels, and pydicom's description of them."""
    errors: list[Exception] = []
    # pydicom changes `photometric_interpretation` by its own rules before it calls a plugin.
    options = {**options, "declared_photometric": options["photometric_interpretation"], "errors": errors}
    # Signs follow the header alone, as they do for uncompressed pixels.
    options |= {"apply_j2k_sign_correction": False, "apply_jls_sign_correction": False, "correct_unused_bits": True}
    try:
        return next(_decoder(syntax).iter_array(encapsulate([frame]), raw=True, validate=False, **options))
    except RuntimeError as error:
        # pydicom replaces a plugin's error with its own, and ours holds the reason for the report.
        raise (errors[0] if errors else error) from None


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
    photometric = runner.get_option("declared_photometric")
    try:
        if runner.transfer_syntax == RLE:
            pixels, is_ybr, precision = _run_length(data, runner), photometric.startswith("YBR"), runner.bits_stored
        else:
            pixels, is_ybr, precision = codestreams.decode(data, runner.rows, runner.columns, photometric)
    except Exception as error:
        runner.get_option("errors").append(error)
        raise
    itemsize = max(runner.bits_allocated // 8, pixels.itemsize)
    samples = pixels.size // (runner.rows * runner.columns)
    runner.set_option("bits_allocated", 8 * itemsize)
    runner.set_option("bits_stored", min(runner.bits_stored, precision))
    runner.set_option("samples_per_pixel", samples)
    runner.set_option("planar_configuration", 0)
    if samples == 3:
        photometric = "YBR_FULL" if is_ybr else "RGB"
    runner.set_option("photometric_interpretation", photometric)
    return np.ascontiguousarray(pixels, f"<{pixels.dtype.kind}{itemsize}").data.cast("B")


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
            raise Unreadable(codestreams.TRUNCATED)
        planes[:, plane] = np.frombuffer(unpacked, np.uint8, size)
    return planes.view(f">u{itemsize}")
