import io
import resource
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from coding.imaging import bands, limits, packing, pictures, sandbox
from coding.imaging.errors import Unreadable
from coding.imaging.exporting import to_dicom, to_png16
from coding.imaging.prepare import prepare
from testbed.dicom_factory import make_dicom
from tests.coding.imaging.sample_files import FILES, imported, tiff

RAMP = np.add.outer(np.arange(2048), np.arange(2048))


def rgba():
    pixels = np.stack([RAMP, RAMP // 2, RAMP // 3, RAMP // 5], -1).astype(np.uint8)
    return imagecodecs.png_encode(pixels, level=1), pixels.nbytes


def floats():
    pixels = np.where(RAMP == 9, np.nan, RAMP / 7).astype(np.float32)
    return tiff(pixels), pixels.nbytes


@pytest.mark.parametrize("draw", [rgba, floats, lambda: (make_dicom(np.float32(RAMP)), 4 * RAMP.size)], ids=range(3))
def test_a_large_picture_is_decoded_within_twice_its_size_and_stored_unchanged(draw, tmp_path, monkeypatch):
    data, decoded_bytes = draw()
    at_once = imported(data, tmp_path)[0]
    monkeypatch.setattr(packing, "LARGEST_PACKED_AT_ONCE", 2**20)
    monkeypatch.setattr(bands, "BAND_VALUES", 2**15)
    tracemalloc.start()
    prepare(tmp_path / "source", tmp_path / "scan")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.1 * decoded_bytes
    prepared, scan = imported(data, tmp_path)
    assert (scan.pixel_digest(), prepared.preview) == (at_once.pixel_digest, at_once.preview)


def test_each_decoder_has_a_cap_and_large_files_take_turns(tmp_path, monkeypatch):
    (tmp_path / "large").write_bytes(imagecodecs.png_encode(np.zeros((4200, 4200), np.uint8), level=1))
    (tmp_path / "usual").write_bytes(FILES["png"])
    ask, running, seen = sandbox._Decoder.ask, [], []

    def watched(decoder, task, source, target, is_large, seconds):
        running.append(is_large)
        at_once, answer = sum(running), ask(decoder, task, source, target, is_large, seconds)
        running.remove(is_large)
        seen.append((is_large, at_once, resource.prlimit(decoder.process.pid, resource.RLIMIT_DATA)[0]))
        return answer

    monkeypatch.setattr(sandbox._Decoder, "ask", watched)
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda name: sandbox.prepare_safely(tmp_path / name, None).rows, ["large"] * 3 + ["usual"])
    sandbox.stop_idle_decoders()
    assert list(found) == [4200, 4200, 4200, 24]
    assert max(at_once for _, at_once, _ in seen) == 1
    caps = {(is_large, cap) for is_large, _, cap in seen}
    assert caps == {(False, limits.USUAL_DECODER_BYTES), (True, limits.LARGE_DECODER_BYTES)}


def test_very_long_pixels_do_not_multiply_the_size_of_an_export(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_STRETCHED_PIXELS", 1000)
    scan = imported(make_dicom(np.uint16(RAMP[:200, :200]), PixelSpacing=[2, 0.1]), tmp_path)[1]
    width, height = Image.open(io.BytesIO(to_png16(scan))).size
    assert (width * height, height / width) == pytest.approx((2 * 200 * 200, 20), rel=0.02)


def test_an_image_that_is_too_long_for_dicom_is_refused_with_a_reason(tmp_path):
    scan = imported(imagecodecs.png_encode(np.tile(np.uint8(RAMP[:40, :100]), 700)), tmp_path)[1]
    assert Image.open(io.BytesIO(to_png16(scan))).size == (70_000, 40)
    with pytest.raises(Unreadable, match="65,535 rows or columns"):
        to_dicom(scan, patient="P1", study_uid="2.25.1", series_uid="2.25.2", sop_uid="2.25.3", out=io.BytesIO())
