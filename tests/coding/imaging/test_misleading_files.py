"""Files that would give a wrong picture if they were taken at their word."""

import io
import struct
from functools import partial

import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from coding.imaging.exporting import to_dicom
from coding.imaging.rendering import Rendering
from coding.imaging.stored import StoredScan, write_scan
from testbed.dicom_factory import make_dicom
from tests.coding.imaging.drawn_dicom import encoded
from tests.coding.imaging.sample_files import imported, tiff, written
from tests.coding.imaging.test_rendering import lut

ROW, COLUMN = np.ogrid[:90, :120]
SHADES = (1.05 * np.sin(ROW / 30) * np.sin(COLUMN / 40)).clip(0, 1)
DEEP = np.rint(SHADES * 4095).astype(np.uint16)
WIDE = {"WindowCenter": 32768, "WindowWidth": 65536}
LOGARITHMIC = lut(0, 16, np.rint(np.exp(np.arange(4096) / 400)).astype(int).tolist())


def with_values(pixels, where, values):
    pixels = pixels.copy()
    pixels[where] = values
    return pixels


def rewritten(element, vr, value, **tags):
    """A file in which one element of group 0028 has this VR and these bytes."""
    data, tag = make_dicom(DEEP, **tags), struct.pack("<HH", 0x28, element)
    at = data.index(tag)
    length = struct.pack("<HI", 0, len(value)) if vr == b"OB" else struct.pack("<H", len(value))
    return data[:at] + tag + vr + length + value + data[at + 8 + int.from_bytes(data[at + 6 : at + 8], "little") :]


HOT = with_values(DEEP, (5, 5), 65535)
FILES = {
    "a hot pixel": (imagecodecs.png_encode(HOT), "few pixels"),
    "a hot pixel one bit above": (imagecodecs.png_encode(with_values(DEEP, (5, 5), 8191)), "few pixels"),
    "a hot pixel in 8 bits": (imagecodecs.png_encode(np.uint8(with_values(DEEP // 68, (5, 5), 255))), "few pixels"),
    "a hot pixel in colour": (tiff(np.stack([HOT, HOT, HOT ^ 1], -1), photometric="rgb"), "few pixels"),
    "half a hot column": (make_dicom(with_values(DEEP, (slice(45), 0), 65535)), "few pixels"),
    "hot pixels of many values": (tiff(with_values(DEEP, (0, slice(30)), range(7000, 65535, 2000))), "few pixels"),
    "a dead pixel": (make_dicom(with_values(DEEP + 30000, (0, 0), 0)), "few pixels"),
    "a wild float": (tiff(with_values(np.float32(SHADES), (5, 5), 1e9)), "few pixels"),
    "a wide window": (make_dicom(DEEP, **WIDE), "far wider"),
    "a wide window and a hot pixel": (make_dicom(HOT, **WIDE), "far wider"),
    "a wide window, inverted": (make_dicom(4095 - DEEP, PhotometricInterpretation="MONOCHROME1", **WIDE), "far wider"),
    "a wide sigmoid": (make_dicom(DEEP, VOILUTFunction="SIGMOID", RescaleSlope=0.5, **WIDE), "far wider"),
    "a wide table": (make_dicom(DEEP // 16, VOILUTSequence=lut(0, 12, list(range(4096)))), "far wider"),
    "a table of 15 bits": (make_dicom(DEEP, VOILUTSequence=lut(0, 16, list(range(0, 32768, 8)))), "holds 15 bits"),
    "binary under a text VR": (rewritten(0x10, b"IS", struct.pack("<H", 90)), "Rows is written"),
    "binary bits under a text VR": (rewritten(0x101, b"SH", struct.pack("<H", 12)), "BitsStored is written"),
    "text under a binary VR": (rewritten(0x11, b"US", b"120 "), "Columns is written"),
    "a window that is no number": (rewritten(0x1050, b"DS", b"auto", **WIDE), "WindowCenter is not a number"),
    **{
        f"the Modality LUT of {sop_class.name}": (
            make_dicom(DEEP, SOPClassUID=sop_class, PixelIntensityRelationship="LOG", ModalityLUTSequence=LOGARITHMIC),
            "not for display",
        )
        for sop_class in (uid.XRayAngiographicImageStorage, uid.XRayRadiofluoroscopicImageStorage)
    },
}


@pytest.mark.parametrize(("data", "note"), FILES.values(), ids=FILES)
def test_the_right_picture_is_shown_and_exported_and_the_report_says_why(data, note, tmp_path):
    prepared, scan = imported(data, tmp_path)
    assert np.abs(prepared.picture - SHADES * 255).mean() < 3
    assert note in "; ".join(prepared.notes)
    assert np.array_equal(scan.pictures()[0], prepared.picture)
    uids = {"study_uid": "2.25.1", "series_uid": "2.25.2", "sop_uid": "2.25.3"}
    exported = written(lambda out: to_dicom(scan, patient="P1", out=out, **uids))
    assert np.abs(imported(exported, tmp_path)[0].picture - SHADES * 255).mean() < 3


@pytest.mark.parametrize("vr", [b"LO", b"LT", b"ST", b"OB", b"IS"])
def test_a_window_is_read_under_any_vr(vr, tmp_path):
    data = rewritten(0x1050, vr, b"1000.5\\2000\0", WindowCenter=[1, 2], WindowWidth=[3000, 4000])
    assert imported(data, tmp_path)[1].rendering(0).windows == ((1000.5, 3000), (2000, 4000))


@pytest.mark.parametrize(
    "data",
    [
        make_dicom(DEEP),
        make_dicom(DEEP, WindowCenter=2048, WindowWidth=20000),
        make_dicom(HOT, WindowCenter=2048, WindowWidth=4096),
        make_dicom(HOT, PixelPaddingValue=65535),
        make_dicom(with_values(DEEP, slice(10), 65535)),
        make_dicom(with_values(DEEP // 4, (0, slice(100)), np.linspace(1024, 4095, 100))),
        make_dicom(with_values(0 * DEEP, (5, 5), 9)),
        imagecodecs.png_encode(np.uint8(with_values(DEEP // 40, (5, slice(9)), 255))),
    ],
    ids=["plain", "soft window", "window", "padding", "border", "metal", "one dot", "marker on a dark picture"],
)
def test_an_ordinary_file_is_shown_as_it_says(data, tmp_path):
    prepared, scan = imported(data, tmp_path)
    assert (prepared.notes, scan.rendering(0).function) == ([], "LINEAR")


def test_a_dark_frame_in_a_loop_keeps_the_window_of_the_loop(tmp_path):
    loop = make_dicom(np.stack([DEEP // 100, DEEP, DEEP]), WindowCenter=2048, WindowWidth=4096)
    prepared, scan = imported(loop, tmp_path)
    assert prepared.notes == [] and scan.picture(0).max() < 5


def test_an_image_that_is_stored_already_keeps_its_picture(tmp_path):
    write_scan(tmp_path / "old", {}, [(HOT, Rendering())])
    picture = StoredScan(io.BytesIO((tmp_path / "old").read_bytes())).picture()
    assert np.array_equal(picture, np.rint(HOT / 257))


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGExtended12Bit, partial(imagecodecs.jpeg8_encode, level=90, bitspersample=12)),
        (uid.JPEGLSNearLossless, partial(imagecodecs.jpegls_encode, level=9)),
        (uid.JPEG2000, partial(imagecodecs.jpeg2k_encode, level=70, reversible=False, codecformat="j2k")),
    ],
)
def test_lossy_values_past_bits_stored_do_not_wrap_around(syntax, encode, tmp_path):
    pixels = with_values(DEEP // 4, (slice(3, 20), slice(3, 20)), 1023)
    prepared, scan = imported(encoded(pixels[None], syntax, encode, BitsStored=10), tmp_path)
    assert np.abs(scan.frame(0) - pixels.astype(int)).max() < 500 and scan.frame(0).max() == 1023
    assert "past BitsStored" in prepared.notes[0]
