"""The files that pydicom alone gets wrong. When one of these tests fails, our code for that case can be deleted."""

import io

import numpy as np
import pytest
from pydicom import uid
from pydicom.pixels import iter_pixels

from tests.coding.imaging.drawn_dicom import DRAWN, JPEG
from tests.coding.imaging.sample_files import STREAMS, compressed


def by_pydicom(data):
    return np.stack(list(iter_pixels(io.BytesIO(data))))


@pytest.mark.parametrize(
    "name", ["stored bits at the top", "subsampled JPEG declared as RGB", "Adobe RGB JPEG declared as YBR"]
)
def test_pydicom_gives_other_pixels(name):
    assert np.abs(by_pydicom(DRAWN[name].data).astype(float) - DRAWN[name].frames).mean() > 20


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("1 bit", "cannot reshape"),
        ("YBR of 16 bits", "color space conversion"),
        ("JPEG 2000 declared as JPEG", "Unable to de"),
        (f"grey {JPEG}55", "is not supported"),
        (f"grey {JPEG}110", "not a transfer syntax|is not supported"),  # Importing highdicom names it.
    ],
)
def test_pydicom_refuses_a_sound_file(name, error):
    with pytest.raises((ValueError, RuntimeError, NotImplementedError), match=error):
        by_pydicom(DRAWN[name].data)


def test_pydicom_fills_a_jpeg_that_is_cut_short_with_grey():
    cut = STREAMS[uid.JPEGBaseline8Bit][:-200] + b"\xff\xd9"
    assert by_pydicom(compressed(uid.JPEGBaseline8Bit, cut))[0, -1, -1] == 128
