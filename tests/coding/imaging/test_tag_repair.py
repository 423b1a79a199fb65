import subprocess

import numpy as np
import pytest
from pydicom import Dataset, dcmread, uid

from coding.imaging.tag_repair import BODY_PART, VIEW, likeliest, write_repaired
from testbed.deployments import program
from testbed.dicom_factory import make_compressed_dicom, make_dicom

LEFT_KNEE, CHEST, BREAST = "1121-120-942-700", "1123-112-500-000", "1124-410-620-625"
PIXELS = np.arange(48, dtype=np.uint16).reshape(6, 8)
DX, MG = uid.DigitalXRayImageStorageForPresentation, uid.DigitalMammographyXRayImageStorageForPresentation


@pytest.fixture
def repair(tmp_path):
    def repaired(original, code):
        (tmp_path / "old").write_bytes(original)
        changed = write_repaired(tmp_path / "old", tmp_path / "new", {BODY_PART: code, VIEW: code})
        assert (tmp_path / "old").read_bytes() == original and (tmp_path / "new").exists() == bool(changed)
        return dcmread(tmp_path / "new", force=True) if changed else None

    return repaired


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.JPEG2000,
        "no header",
    ],
)
def test_only_the_repaired_tags_change_and_their_old_values_are_kept(repair, tmp_path, syntax):
    tags = {"BodyPartExamined": "CHEST", "Laterality": "R", "SpecificCharacterSet": "ISO_IR 100", "PatientName": "Ägi"}
    tags["SOPClassUID"] = DX
    if syntax == uid.JPEG2000:
        original = make_compressed_dicom(PIXELS, syntax, [b"a stream"], **tags)
    elif syntax == "no header":
        original = make_dicom(PIXELS, TransferSyntaxUID=uid.ImplicitVRLittleEndian, **tags)
        original = original[original.index(b"\x08\0\5\0") :]
    else:
        original = make_dicom(PIXELS, TransferSyntaxUID=syntax, **tags)
    new, old = repair(original, LEFT_KNEE), dcmread(tmp_path / "old", force=True)
    assert (new.BodyPartExamined, new.ViewPosition, new.Laterality) == ("KNEE", "AP", "R")
    assert (new.AnatomicRegionSequence[0].CodeValue, new.ViewCodeSequence[0].CodeValue) == ("72696002", "399348003")
    assert [each.keyword for each in old if each != new[each.tag]] == [BODY_PART] and new.file_meta == old.file_meta
    (record,) = new.OriginalAttributesSequence
    before = record.ModifiedAttributesSequence[0]
    assert (before.BodyPartExamined, before.ViewPosition) == ("CHEST", "")
    assert record.ReasonForTheAttributeModification == "CORRECT"


def test_a_second_repair_changes_nothing_and_another_code_adds_to_the_record(repair, tmp_path):
    repair(make_dicom(PIXELS), LEFT_KNEE)
    once = (tmp_path / "new").read_bytes()
    (tmp_path / "new").unlink()
    assert repair(once, LEFT_KNEE) is None
    records = repair(once, CHEST).OriginalAttributesSequence
    assert [record.ModifiedAttributesSequence[0].BodyPartExamined for record in records] == ["", "KNEE"]


def test_a_body_part_that_cannot_have_the_files_side_is_left_for_a_person(repair):
    new = repair(make_dicom(PIXELS, BodyPartExamined="HAND", Laterality="L"), CHEST)
    assert (new.BodyPartExamined, new.Laterality, new.ViewPosition) == ("HAND", "L", "PA")


def test_a_side_inside_the_coded_region_stays(repair):
    region, side = Dataset(), Dataset()
    side.CodeValue, region.AnatomicRegionModifierSequence = "24028007", [side]
    new = repair(make_dicom(PIXELS, AnatomicRegionSequence=[region]), LEFT_KNEE)
    assert new.AnatomicRegionSequence[0].AnatomicRegionModifierSequence[0].CodeValue == "24028007"


def test_codes_that_agree_on_a_tag_add_up():
    codes = [(CHEST, 0.4), (LEFT_KNEE, 0.25), ("1121-230-943-700", 0.25)]
    assert likeliest(BODY_PART, codes) == (LEFT_KNEE, 0.5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Invalid value for VR")
@pytest.mark.parametrize(
    ("code", "tags"),
    [
        (LEFT_KNEE, {}),
        (LEFT_KNEE, {"BodyPartExamined": "CHEST", "ViewPosition": "LL"}),
        (LEFT_KNEE, {"BodyPartExamined": "Chest"}),
        (CHEST, {"BodyPartExamined": "HAND", "Laterality": ""}),
        (CHEST, {"BodyPartExamined": "HAND", "Laterality": "L"}),
        (CHEST, {"SOPClassUID": DX, "Modality": "DX", "ImageLaterality": "U"}),
        (CHEST, {"SOPClassUID": DX, "Modality": "DX", "ImageLaterality": "L", "BodyPartExamined": "HAND"}),
        (LEFT_KNEE, {"SOPClassUID": DX, "Modality": "DX", "ImageLaterality": "U", "BodyPartExamined": "CHEST"}),
        (BREAST, {"SOPClassUID": MG, "Modality": "MG", "ImageLaterality": "L"}),
        (LEFT_KNEE, {"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "OT"}),
    ],
)
def test_dciodvfy_finds_nothing_new(repair, tmp_path, code, tags):
    def findings(name):
        checked = subprocess.run([program("dciodvfy"), tmp_path / name], capture_output=True, text=True)
        return set(checked.stderr.splitlines())

    assert repair(make_dicom(PIXELS, **tags), code)
    new = findings("new") - findings("old")
    if dcmread(tmp_path / "new").get("Laterality") == "":  # A chest has become a knee, whose side a person must give.
        new = {finding for finding in new if "only permitted to be empty when actually unknown" not in finding}
    assert new == set()
