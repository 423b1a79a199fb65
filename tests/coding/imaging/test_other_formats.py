import gzip
import struct
import subprocess
import zipfile

import numpy as np
import pytest
from PIL import Image

from coding.imaging.errors import NotAnImage, Unreadable
from tests.coding.imaging.drawn_dicom import DEEP, GREY
from tests.coding.imaging.sample_files import FILES, imported, saved, written

PICTURE = Image.fromarray(GREY[0])
NIFTI = struct.pack("<I", 348).ljust(344, b"\0") + b"n+1\0" + bytes(500)


def compound_file(stream):
    header = (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".ljust(30, b"\0") + b"\x09").ljust(48, b"\0") + struct.pack("<I", 200)
    return header.ljust(201 * 512 + 128, b"\0") + f"{stream}\0".encode("utf-16-le")


def write_ods(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")


@pytest.mark.parametrize("kind", ["WEBP", "GIF", "AVIF", "JPEG2000", "TGA", "PCX", "SGI", "QOI", "DDS", "DIB"])
def test_the_pictures_that_pillow_reads_are_imported_unless_they_are_cut(kind, tmp_path):
    data = saved(PICTURE.convert("RGB"), kind, quality=95)
    assert np.abs(imported(data, tmp_path)[1].frame(0).reshape(33, 46, -1) - GREY[0, ..., None] * 1.0).mean() < 2
    with pytest.raises(Unreadable if kind in ("WEBP", "GIF", "AVIF", "JPEG2000", "QOI", "DDS") else NotAnImage):
        imported(data[: len(data) * 3 // 4], tmp_path)


def test_depth_frames_and_orientation_are_kept(tmp_path):
    assert np.array_equal(imported(saved(Image.fromarray(DEEP[0]), "JPEG2000"), tmp_path)[1].frame(0), DEEP[0])
    others = [Image.fromarray(frame) for frame in GREY[1:]]
    for kind in ("WEBP", "GIF"):
        scan = imported(saved(PICTURE, kind, save_all=True, append_images=others, lossless=True), tmp_path)[1]
        assert np.array_equal([scan.frame(index) for index in range(scan.frames)], GREY)
    exif = Image.Exif()
    exif[274] = 6
    scan = imported(saved(PICTURE, "WEBP", lossless=True, exif=exif), tmp_path)[1]
    assert np.array_equal(scan.frame(0), np.rot90(GREY[0], -1))


KNOWN = {
    "7z": b"7z\xbc\xaf\x27\x1c\0\4" + bytes(99),
    "RAR": b"Rar!\x1a\x07\x01\0" + bytes(99),
    "NIfTI": NIFTI,
    "NIfTI volume": gzip.compress(NIFTI),
    "gzip": gzip.compress(FILES["explicit"]),
    "HEIC": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99),
    "HEIC picture": b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic" + bytes(99),
    "video": b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom" + bytes(99),
    "a video": b"RIFF\0\1\0\0AVI LIST" + bytes(99),
    "video cannot": b"\0\0\1\xb3\x14\0\xf0" + bytes(99),
    "xls": compound_file("Workbook"),
    "ods": written(write_ods),
    "EPS": saved(PICTURE, "EPS"),
}


@pytest.mark.parametrize(("name", "data"), KNOWN.items(), ids=KNOWN)
def test_a_known_format_fails_with_its_name_and_what_to_do_and_starts_no_program(name, data, tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("A program was started."))
    with pytest.raises(Unreadable, match=f"{name}.*; .*(unpack|save|convert)"):
        imported(data, tmp_path)


@pytest.mark.parametrize(
    "data",
    [
        compound_file("Catalog"),
        b"%PDF-1.4\n" + bytes(99),
        b"\0\0\0\1Bud1" + bytes(99),
        b"Name: x\n",
        b"MZ" + bytes(999),
    ],
    ids=["Thumbs.db", "PDF", ".DS_Store", "text", "program"],
)
def test_the_files_that_lie_beside_images_are_skipped(data, tmp_path):
    with pytest.raises(NotAnImage):
        imported(data, tmp_path)
