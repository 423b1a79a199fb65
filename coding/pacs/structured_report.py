"""A confirmed code, or its withdrawal, as a DICOM Basic Text SR. The same facts always give the same bytes."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from typing import Any

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import DataElement, Dataset, config, dcmwrite
from pydicom.datadict import dictionary_VR
from pydicom.sr.coding import Code
from pydicom.uid import BasicTextSRStorage

from coding.models.pacs import Instance
from coding.pacs.identity import IMPLEMENTATION_UID

REQUIRED_FROM_PACS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
OPTIONAL_FROM_PACS = ("IssuerOfPatientID", "StudyDescription")
SERIES_NUMBER = 9900

SCHEME = "99IRMA"
_TITLE = Code("REPORT", SCHEME, "IRMA image classification")
_CODE = Code("CODE", SCHEME, "IRMA code")
_BODY_PART = Code("BODYPART", SCHEME, "Body Part Examined")
_VIEW = Code("VIEW", SCHEME, "View Position")
_WITHDRAWAL = Code("WITHDRAWN", SCHEME, "IRMA code withdrawn")
_WITHDRAWAL_TEXT = "The IRMA code of this image has been withdrawn. The earlier reports in this series are not valid."
_IMAGE = Code("121324", "DCM", "Source image")
_REGION = Code("123014", "DCM", "Target Region")
_LATERALITY = Code("272741003", "SCT", "Laterality")
_SIDES = {"L": Code("7771000", "SCT", "Left"), "R": Code("24028007", "SCT", "Right")}
_CONTAINS = sr.RelationshipTypeValues.CONTAINS
_UNWANTED = ("InstanceCreationDate", "InstanceCreationTime", "ContributingEquipmentSequence", "PreliminaryFlag")
"""highdicom adds these. A report that is sent again must not differ by the time or by the library's version."""


@dataclass(frozen=True)
class Report:
    original: Instance
    series: str
    uid: str
    number: int
    predecessor: str | None
    described: Mapping[str, Any] | None
    """As `SiteScheme.describe` gives it. None for a withdrawal."""
    decided: datetime
    """In the site's time zone."""
    from_pacs: Mapping[str, str]
    """The patient's and the study's attributes, by keyword."""


def encoded(report: Report) -> bytes:
    """The report as a DICOM file."""
    warnings.filterwarnings("ignore", module="pydicom")  # Its warnings would print a malformed UID of the original.
    root = sr.ContainerContentItem(_TITLE, is_content_continuous=False)
    root.ContentSequence = sr.ContentSequence(_content(report))
    earlier = Instance(report.original.study, report.series, BasicTextSRStorage, report.predecessor or "")
    document = sr.EnhancedSR(
        evidence=[_header_of(report.original)],
        content=root,
        series_instance_uid=report.series,
        series_number=SERIES_NUMBER,
        series_description="IRMA code",
        sop_instance_uid=report.uid,
        instance_number=report.number,
        manufacturer="IRMA Coder",
        is_complete=True,
        is_verified=False,  # Verified would mean that a named person has signed it.
        previous_versions=[_header_of(earlier)] if report.predecessor else None,
        content_date=f"{report.decided:%Y%m%d}",
        content_time=f"{report.decided:%H%M%S}",
        specific_character_set="ISO_IR 192",
        coding_schemes=[CodingSchemeIdentificationItem(SCHEME, name="Image Retrieval in Medical Applications")],
    )
    # highdicom has no class for Basic Text SR, which more archives accept. It differs only in allowing fewer items.
    document.SOPClassUID = document.file_meta.MediaStorageSOPClassUID = BasicTextSRStorage
    document.file_meta.ImplementationClassUID = IMPLEMENTATION_UID  # type: ignore[assignment]
    document.file_meta.ImplementationVersionName = "IRMA"
    for keyword in _UNWANTED:
        document.pop(keyword, None)
    _copy_patient_and_study(report.from_pacs, document)
    file = BytesIO()
    dcmwrite(file, document, enforce_file_format=True)
    return file.getvalue()


def _content(report: Report) -> list[sr.ContentItem]:
    image = sr.ImageContentItem(_IMAGE, report.original.sop_class, report.original.uid, relationship_type=_CONTAINS)
    if report.described is None:
        return [image, sr.TextContentItem(_WITHDRAWAL, _WITHDRAWAL_TEXT, _CONTAINS)]
    described, terms = report.described, report.described["terms"]
    # A code's meaning has room for 64 bytes; the four axes follow in full.
    meaning = (described["title"] or described["code"]).replace("\\", "/").encode()[:64].decode(errors="ignore")
    items = [image, sr.CodeContentItem(_CODE, Code(described["code"], SCHEME, meaning), _CONTAINS)]
    texts = [(Code(axis.upper(), SCHEME, f"IRMA {axis}"), words) for axis, words in described["words"].items()]
    texts += [(_BODY_PART, terms["body_part_examined"]), (_VIEW, terms["view_position"])]
    items += [sr.TextContentItem(name, text, _CONTAINS) for name, text in texts if text]
    if region := terms["anatomic_region"]:
        items.append(sr.CodeContentItem(_REGION, Code(region["value"], region["scheme"], region["meaning"]), _CONTAINS))
    if side := terms["laterality"]:
        items.append(sr.CodeContentItem(_LATERALITY, _SIDES[side], _CONTAINS))
    return items


def _header_of(instance: Instance) -> Dataset:
    """What highdicom needs to refer to an instance. The patient's and study's attributes are left empty."""
    header = Dataset()
    for keyword in REQUIRED_FROM_PACS:
        setattr(header, keyword, None)
    header.StudyInstanceUID, header.SeriesInstanceUID = instance.study, instance.series
    header.SOPClassUID, header.SOPInstanceUID = instance.sop_class, instance.uid
    return header


def _copy_patient_and_study(from_pacs: Mapping[str, str], document: Dataset) -> None:
    """Copy the PACS's values unchecked. highdicom would refuse a sex of "U" or an impossible date, and log names."""
    for keyword in REQUIRED_FROM_PACS + OPTIONAL_FROM_PACS:
        value = from_pacs.get(keyword, "")
        if value or keyword in REQUIRED_FROM_PACS:
            document.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
