import numpy as np
import pytest
from pydicom import Dataset, uid

from coding.imaging.exporting import to_dicom
from coding.imaging.redaction import black_out
from coding.imaging.stored import StoredScan
from testbed.dicom_factory import make_dicom
from tests.coding.imaging.sample_files import imported, written

RAMP = np.array([[0, 100, 200, 500]], np.uint16)
MIN_MAX = [0, 51, 102, 255]
WINDOW = {"WindowCenter": 178, "WindowWidth": 256}


def lut(first, bits, entries):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    item.add_new("LUTData", "US", entries)
    return [item]


RULES = {
    "min-max": (RAMP, {}, MIN_MAX),
    "window": (RAMP, WINDOW, [0, 50, 150, 255]),
    "rescale first": (RAMP, {**WINDOW, "RescaleSlope": 2, "RescaleIntercept": -100}, [0, 50, 250, 255]),
    "inverted once": (
        RAMP,
        {**WINDOW, "PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
        [255, 205, 105, 0],
    ),
    "sigmoid": (RAMP, {"WindowCenter": 100, "WindowWidth": 400, "VOILUTFunction": "SIGMOID"}, [69, 128, 186, 250]),
    "empty window": (RAMP, {"WindowCenter": 100, "WindowWidth": 0}, MIN_MAX),
    "missed window": (RAMP, {"WindowCenter": 9000, "WindowWidth": 10}, MIN_MAX),
    "VOI LUT before window": (RAMP, {**WINDOW, "VOILUTSequence": lut(99, 16, [0, 819, 4095])}, [0, 51, 255, 255]),
    "modality LUT": (RAMP, {"ModalityLUTSequence": lut(99, 16, [50, 10, 20])}, [255, 0, 64, 64]),
    "padding": (RAMP, {"PixelPaddingValue": 500}, [0, 128, 255, 0]),
    "high bits": (RAMP | 0xF000, {"BitsStored": 12}, MIN_MAX),
    "signed": ((RAMP.astype(np.int16) - 300) & 0xFFF, {"BitsStored": 12}, MIN_MAX),
    "big endian": (RAMP, {"TransferSyntaxUID": uid.ExplicitVRBigEndian}, MIN_MAX),
    "32 bits": (RAMP.astype(np.uint32) * 10**6, {}, MIN_MAX),
    "float": (np.array([[np.nan, -0.25, 0, 1]], np.float32), {}, [0, 0, 51, 255]),
    "1 bit": (RAMP, {"BitsAllocated": 1, "BitsStored": 1, "PixelData": b"\x06\0"}, [0, 255, 255, 0]),
    "luma": (np.array([[(255, 0, 0), (0, 255, 0), (0, 0, 255), (9, 9, 9)]], np.uint8), {}, [76, 150, 29, 9]),
    "circle": (
        RAMP,
        {"ShutterShape": "CIRCULAR", "CenterOfCircularShutter": [1, 2], "RadiusOfCircularShutter": 1},
        [0, 51, 102, 0],
    ),
    "polygon": (
        RAMP,
        {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": [1, 3, 1, 4, 2, 4]},
        [0, 0, 102, 255],
    ),
}
each_rule = pytest.mark.parametrize(("pixels", "tags", "expected"), RULES.values(), ids=RULES)


@each_rule
def test_grey_levels_are_right_and_survive_export(pixels, tags, expected, tmp_path):
    prepared, scan = imported(make_dicom(pixels, **tags), tmp_path)
    assert prepared.picture.tolist() == [expected]
    uids = {"study_uid": "2.25.1", "series_uid": "2.25.2", "sop_uid": "2.25.3"}
    exported = written(lambda out: to_dicom(scan, patient="P1", out=out, **uids))
    assert imported(exported, tmp_path)[0].picture.tolist() == [expected]


@each_rule
def test_a_viewer_can_rebuild_the_default_picture(pixels, tags, expected, tmp_path):
    view = imported(make_dicom(pixels, **tags), tmp_path)[1].viewer_frame(0)
    grey = np.clip((view.pixels * view.slope + view.intercept - view.centre) / view.width + 0.5, 0, 1) * 255
    if view.curve:
        grey = np.array(view.curve)[np.rint(grey).astype(int)]
    grey = 255 - grey if view.inverted else grey
    if view.hidden is not None:
        grey[view.hidden] = 0
    assert np.abs(grey - expected).max() <= 1.5


@pytest.mark.parametrize(("photometric", "black"), [("MONOCHROME2", 0), ("MONOCHROME1", 500)])
def test_blacking_out_overwrites_every_frame(photometric, black, tmp_path):
    scan = imported(make_dicom(np.stack([RAMP, RAMP]), PhotometricInterpretation=photometric), tmp_path)[1]
    black_out(scan, [(0.3, 0, 0.6, 1)], tmp_path / "redacted")
    with (tmp_path / "redacted").open("rb") as file:
        redacted = StoredScan(file)
        assert [redacted.frame(index).tolist() for index in (0, 1)] == [[[0, black, black, 500]]] * 2
        assert redacted.picture()[0, 1:3].tolist() == [0, 0]
