"""An extra check on files that are not in the repository. test_dicom_pixels.py covers the encodings without them."""

import csv
import io

import numpy as np
import pytest
from PIL import Image

from coding.imaging.errors import NotAnImage, Unreadable
from coding.imaging.exporting import to_dicom, to_png16
from coding.imaging.prepare import prepare
from coding.imaging.stored import StoredScan
from testbed.shared_data import DATA

FOLDER = DATA / "dicom"
MANIFEST = FOLDER / "manifest.csv"
ROWS = list(csv.DictReader(MANIFEST.read_text("utf-8").splitlines())) if MANIFEST.exists() else []


def difference(preview, reference):
    expected = Image.open(FOLDER / reference).convert("L")
    found = Image.open(io.BytesIO(preview))
    assert found.width / found.height == pytest.approx(expected.width / expected.height, rel=0.03)
    return np.abs(np.asarray(found.resize(expected.size, Image.BILINEAR), float) - np.asarray(expected)).mean()


@pytest.mark.real_data
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_each_file_gets_its_status_and_its_picture(row, tmp_path):
    source, target = FOLDER / "files" / row["file"], tmp_path / "scan"
    if row["also_accepted"] == "imported":  # Only its closing delimiter is missing, and it has no reference picture.
        assert "closing delimiter" in prepare(source, target).notes[0]
        return
    if row["status"] != "imported":
        with pytest.raises(NotAnImage if row["status"] == "skipped" else Unreadable):
            prepare(source, target)
        assert not target.exists()
        return
    prepared = prepare(source, target)
    if row["file"] == "syn_constant.dcm":
        assert np.ptp(prepared.picture) == 0
    else:
        assert min(difference(prepared.preview, row[key]) for key in ("reference", "alt_reference") if row[key]) <= 3

    scan = StoredScan(io.BytesIO(target.read_bytes()))
    assert np.array_equal(scan.pictures()[0], prepared.picture)
    assert scan.pixel_digest() == prepared.pixel_digest

    exported = tmp_path / "exported.dcm"
    with exported.open("wb") as out:
        to_dicom(scan, patient="P1", study_uid="2.25.1", series_uid="2.25.2", sop_uid="2.25.3", out=out)
    assert np.abs(prepare(exported, None).picture.astype(int) - prepared.picture).mean() < 0.5
    if row["source"] == "synthetic":
        outputs = [exported.read_bytes(), to_png16(scan), prepared.preview, prepared.thumbnail, target.read_bytes()]
        outputs.append(repr((vars(scan), prepared.notes)).encode())
        assert not any(b"zebrowood" in output.lower() for output in outputs)


@pytest.mark.real_data
@pytest.mark.parametrize("expected", sorted(DATA.glob("reported/expected/*.png")), ids=lambda path: path.stem)
def test_each_reported_file_shows_its_picture(expected, tmp_path):
    prepared = prepare(DATA / "reported" / expected.stem, tmp_path / "scan")
    assert difference(prepared.preview, expected) <= 3
    assert bool(prepared.notes) == (expected.stem not in ("figure.png", "marker.dcm"))
