"""Mend the numbers of a DICOM header that are written in another form than their value representation (VR) says."""

import re

from pydicom import Dataset
from pydicom.datadict import DicomDictionary
from pydicom.dataelem import RawDataElement
from pydicom.valuerep import STR_VR

_PICTURE_GROUP = 0x0028
_DIGITS = re.compile(rb" *-?\d+(\.0*)?(\\-?\d+)* *")
_SIZES = {"US": 2, "SS": 2, "FL": 4, "FD": 8}


def mend_numbers(dataset: Dataset, notes: list[str]) -> None:
    """Correct the VRs of the elements that describe the picture. Call this before their values are first read."""
    for tag in [tag for tag in dataset.keys() if tag.group == _PICTURE_GROUP and tag in DicomDictionary]:  # noqa: SIM118
        raw, (due, count, *_, keyword) = dataset.get_item(tag), DicomDictionary[tag]
        if not isinstance(raw, RawDataElement) or not raw.value:
            continue
        if due == "SQ" and keyword in ("ModalityLUTSequence", "VOILUTSequence") and raw.VR in (None, "SQ"):
            for item in dataset[tag].value:
                mend_numbers(item, notes)
        elif size := _SIZES.get(due[:2]):
            is_text = _DIGITS.fullmatch(raw.value)
            if raw.VR in STR_VR and not is_text and not len(raw.value) % size:
                vr = due[:2]
            elif raw.VR not in STR_VR and is_text and count == "1" and len(raw.value) > size:
                vr = "DS"
            else:
                continue
            dataset[tag] = raw._replace(VR=vr)
            notes.append(f"{keyword} is written under the wrong value representation, and was read as a number")
