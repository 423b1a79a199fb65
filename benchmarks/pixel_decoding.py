"""CPU time to decode one full-size frame: with our imagecodecs plugin, and with the plugins that pydicom has itself.

    python -m benchmarks.pixel_decoding [--repeats 5]

The frame is a drawn chest of 12 bits with a detector's noise.
"""

import argparse
import io
import time
from collections.abc import Callable, Iterator
from functools import partial

import imagecodecs
import numpy as np
from pydicom import dcmread, uid
from pydicom.pixels import get_decoder, pixel_array

from coding.imaging.dicom_files import open_dicom
from coding.imaging.phantoms import CODES, draw
from testbed.dicom_factory import make_compressed_dicom, make_dicom

SIDE = 2136


def files_of(pixels: np.ndarray) -> Iterator[tuple[uid.UID, bytes]]:
    yield uid.ExplicitVRLittleEndian, (plain := make_dicom(pixels, BitsStored=12))
    dataset = dcmread(io.BytesIO(plain))
    dataset.compress(uid.RLELossless)
    dataset.save_as(file := io.BytesIO())
    yield uid.RLELossless, file.getvalue()
    streams = {
        uid.JPEGLosslessSV1: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=12),
        uid.JPEGLSLossless: imagecodecs.jpegls_encode(pixels),
        uid.JPEG2000Lossless: imagecodecs.jpeg2k_encode(pixels, reversible=True, codecformat="j2k"),
    }
    for syntax, stream in streams.items():
        yield syntax, make_compressed_dicom(pixels, syntax, [bytes(stream)], BitsStored=12)


def ours(data: bytes) -> np.ndarray:
    return open_dicom(io.BytesIO(data)).read_frame(0)[0]


def pydicom_alone(data: bytes) -> np.ndarray:
    return pixel_array(io.BytesIO(data))


def least_milliseconds(decode: Callable[[], np.ndarray], expected: np.ndarray, repeats: int) -> str:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        pixels = decode()
        times.append(time.process_time() - started)
        if not np.array_equal(pixels, expected):
            return "wrong"
    return f"{1000 * min(times):.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    signal = 200 + 14.0 * draw(CODES[0], 0, SIDE)
    pixels = np.random.default_rng(0).normal(signal, 0.5 * np.sqrt(signal)).clip(0, 4095).astype(np.uint16)
    print(f"{'':28}{'ours':>12}{'pydicom alone':>16}")
    for syntax, data in files_of(pixels):
        own = least_milliseconds(partial(ours, data), pixels, repeats)
        has_plugin = get_decoder(syntax).is_available
        other = least_milliseconds(partial(pydicom_alone, data), pixels, repeats) if has_plugin else "no plugin"
        print(f"{syntax.keyword:28}{own:>12}{other:>16}", flush=True)


if __name__ == "__main__":
    main()
