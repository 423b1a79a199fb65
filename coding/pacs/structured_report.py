"""A confirmed code, or its withdrawal, as a DICOM Basic Text SR. The same facts always give the same bytes."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from typing import Any

from pydicom import DataElement, Dataset, FileMetaDataset, config, dcmwrite
from pydicom.datadict import dictionary_VR
from pydicom.uid import BasicTextSRStorage, ExplicitVRLittleEndian

from coding.models.pacs import Instance
from coding.pacs.identity import IMPLEMENTATION_UID

REQUIRED_FROM_PACS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
OPTIONAL_FROM_PACS = ("IssuerOfPatientID", "StudyDescription")
SERIES_NUMBER = 9900

SCHEME = "99IRMA"
Concept = tuple[str, str, str]
"""Value, coding scheme, meaning."""
_TITLE = ("REPORT", SCHEME, "IRMA image classification")
_CODE = ("CODE", SCHEME, "IRMA code")
_BODY_PART = ("BODYPART", SCHEME, "Body Part Examined")
_VIEW = ("VIEW", SCHEME, "View Position")
_WITHDRAWAL = ("WITHDRAWN", SCHEME, "IRMA code withdrawn")
_WITHDRAWAL_TEXT = "The IRMA code of this image has been withdrawn. The earlier reports in this series are not valid."
_IMAGE = ("121324", "DCM", "Source image")
_REGION = ("123014", "DCM", "Target Region")
_LATERALITY = ("272741003", "SCT", "Laterality")
_SIDES = {"L": ("7771000", "SCT", "Left"), "R": ("24028007", "SCT", "Right")}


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


def encoded(report: Report) -> bytes:
    original = report.original
    document = _data_set(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=BasicTextSRStorage,
        SOPInstanceUID=report.uid,
        **{keyword: report.from_pacs.get(keyword, "") for keyword in REQUIRED_FROM_PACS},
        **{keyword: value for keyword in OPTIONAL_FROM_PACS if (value := report.from_pacs.get(keyword))},
        StudyInstanceUID=original.study,
        Modality="SR",
        SeriesInstanceUID=report.series,
        SeriesNumber=SERIES_NUMBER,
        SeriesDescription="IRMA code",
        ReferencedPerformedProcedureStepSequence=[],
        Manufacturer="IRMA Coder",
        InstanceNumber=report.number,
        ContentDate=f"{report.decided:%Y%m%d}",
        ContentTime=f"{report.decided:%H%M%S}",
        CompletionFlag="COMPLETE",
        VerificationFlag="UNVERIFIED",  # Verified would mean a signature, by a named person.
        PerformedProcedureCodeSequence=[],
        CurrentRequestedProcedureEvidenceSequence=[_placed(original)],
        CodingSchemeIdentificationSequence=[
            _data_set(CodingSchemeDesignator=SCHEME, CodingSchemeName="Image Retrieval in Medical Applications")
        ],
        ValueType="CONTAINER",
        ConceptNameCodeSequence=[_coded(_TITLE)],
        ContinuityOfContent="SEPARATE",
        ContentSequence=_content(report),
    )
    if report.predecessor:
        earlier = Instance(original.study, report.series, BasicTextSRStorage, report.predecessor)
        document.PredecessorDocumentsSequence = [_placed(earlier)]
    document.file_meta = FileMetaDataset()
    document.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    document.file_meta.ImplementationClassUID = IMPLEMENTATION_UID  # type: ignore[assignment]
    document.file_meta.ImplementationVersionName = "IRMA"
    file = BytesIO()
    dcmwrite(file, document, enforce_file_format=True)
    return file.getvalue()


def _content(report: Report) -> list[Dataset]:
    image = _item("IMAGE", _IMAGE, ReferencedSOPSequence=[_reference(report.original)])
    if report.described is None:
        return [image, _item("TEXT", _WITHDRAWAL, TextValue=_WITHDRAWAL_TEXT)]
    described, terms = report.described, report.described["terms"]
    # A code's meaning has room for 64 bytes; the four axes follow in full.
    meaning = (described["title"] or described["code"]).replace("\\", "/").encode()[:64].decode(errors="ignore")
    items = [image, _item("CODE", _CODE, ConceptCodeSequence=[_coded((described["code"], SCHEME, meaning))])]
    texts = {(axis.upper(), SCHEME, f"IRMA {axis}"): words for axis, words in described["words"].items()}
    texts |= {_BODY_PART: terms["body_part_examined"], _VIEW: terms["view_position"]}
    items += [_item("TEXT", concept, TextValue=text) for concept, text in texts.items() if text]
    if region := terms["anatomic_region"]:
        concept = (region["value"], region["scheme"], region["meaning"])
        items.append(_item("CODE", _REGION, ConceptCodeSequence=[_coded(concept)]))
    if side := terms["laterality"]:
        items.append(_item("CODE", _LATERALITY, ConceptCodeSequence=[_coded(_SIDES[side])]))
    return items


def _item(value_type: str, name: Concept, **value: object) -> Dataset:
    return _data_set(RelationshipType="CONTAINS", ValueType=value_type, ConceptNameCodeSequence=[_coded(name)], **value)


def _coded(concept: Concept) -> Dataset:
    return _data_set(CodeValue=concept[0], CodingSchemeDesignator=concept[1], CodeMeaning=concept[2])


def _reference(instance: Instance) -> Dataset:
    return _data_set(ReferencedSOPClassUID=instance.sop_class, ReferencedSOPInstanceUID=instance.uid)


def _placed(instance: Instance) -> Dataset:
    series = _data_set(SeriesInstanceUID=instance.series, ReferencedSOPSequence=[_reference(instance)])
    return _data_set(StudyInstanceUID=instance.study, ReferencedSeriesSequence=[series])


def _data_set(**values: object) -> Dataset:
    """Unchecked: the PACS's values must go back as they came, and pydicom's warnings would print them."""
    data_set = Dataset()
    for keyword, value in values.items():
        data_set.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    return data_set
