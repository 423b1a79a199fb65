"""Write a copy of a DICOM file whose body part and view follow from an IRMA code.

The old values go into OriginalAttributesSequence (PS3.3 C.12.1.1.9). Everything from the pixels on is copied byte for
byte, the UIDs stay, and a side is never set, changed or removed.
"""

import re
import shutil
from collections.abc import Iterable, Mapping
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path

from pydicom import DataElement, Dataset, dcmread, dcmwrite, uid
from pydicom.datadict import dictionary_VR, tag_for_keyword

from coding.imaging.dicom_header import text, values
from coding.imaging.export_tags import anatomy_tags
from coding.imaging.transfer_syntaxes import DEFLATED
from retrieval.scheme.standard_terms import disagreements, terms_for

BODY_PART, VIEW = "BodyPartExamined", "ViewPosition"
_TERMS = {BODY_PART: "body_part_examined", VIEW: "view_position"}
_SEQUENCES = {BODY_PART: "AnatomicRegionSequence", VIEW: "ViewCodeSequence"}
_MODIFIERS = {BODY_PART: "AnatomicRegionModifierSequence", VIEW: "ViewModifierCodeSequence"}
_DIGITAL = (uid.DigitalXRayImageStorageForPresentation, uid.DigitalXRayImageStorageForProcessing)
_WITH_A_VIEW = (uid.ComputedRadiographyImageStorage, *_DIGITAL)
"""The classes in which an empty View Position is filled in. Only the digital ones have its coded sequence too."""
_VALID_CODE_STRING = re.compile("[A-Z0-9 _]{0,16}")


def value_for(tag: str, code: str) -> str:
    """What this code says that the tag should be. Empty if it has no term for it."""
    return terms_for(code)[_TERMS[tag]] or ""


def likeliest(tag: str, codes: Iterable[tuple[str, float]]) -> tuple[str, float]:
    """Of codes with their confidences: the one that gives the tag's likeliest value, and that value's confidence."""
    by_value: dict[str, tuple[str, float]] = {}
    for code, confidence in codes:
        if value := value_for(tag, code):
            first, so_far = by_value.get(value, (code, 0))
            by_value[value] = first, min(so_far + confidence, 1)
    return max(by_value.values(), key=lambda pair: pair[1], default=("", 0))


def needs_repair(header: Dataset, tag: str, code: str) -> bool:
    """Whether the tag is empty or contradicts the code, and the code has a value for it."""
    if not value_for(tag, code):
        return False
    if said := text(header, tag):
        return bool(disagreements({tag: said}, code))
    return tag == BODY_PART or text(header, "SOPClassUID") in _WITH_A_VIEW


def conflicts_with_side(header: Dataset, code: str) -> bool:
    """Whether the header has a Laterality, which the standard forbids for this code's body part."""
    return bool(text(header, "Laterality")) and not _has_sides(value_for(BODY_PART, code))


def write_repaired(source: Path, target: Path, codes: Mapping[str, str]) -> list[str]:
    """Repair each tag in `codes` from its code. Returns the tags that changed; with none, no file is written.

    `source` must have been decoded safely before. A body part that conflicts with the side is left for a person.
    """
    with source.open("rb") as original:
        header = dcmread(original, force=True, stop_before_pixels=True)
        if is_deflated := text(header.file_meta, "TransferSyntaxUID") == DEFLATED:  # Its pixels cannot be copied apart.
            header = dcmread(source, force=True)
        repairs = {tag: code for tag, code in codes.items() if needs_repair(header, tag, code)}
        if BODY_PART in repairs and conflicts_with_side(header, repairs[BODY_PART]):
            del repairs[BODY_PART]
        if not repairs:
            return []
        _apply(header, {name: new for tag, code in repairs.items() for name, new in _new(header, tag, code).items()})
        is_implicit, is_little_endian = header.original_encoding
        with target.open("wb") as copy:
            dcmwrite(copy, header, implicit_vr=is_implicit, little_endian=is_little_endian, force_encoding=True)
            if not is_deflated:
                shutil.copyfileobj(original, copy)
    return list(repairs)


def _has_sides(part: str) -> bool:
    return "Laterality" in anatomy_tags({BODY_PART: part}, "")


def _new(header: Dataset, tag: str, code: str) -> dict[str, object]:
    """The attributes to set for one repair. None removes an attribute."""
    sequence, modifiers, value = _SEQUENCES[tag], _MODIFIERS[tag], value_for(tag, code)
    items = list(anatomy_tags({}, code).get(sequence, []))
    old = next(iter(header.get(sequence) or []), Dataset())
    if items and modifiers in old:  # They may hold the side.
        items[0].add(deepcopy(old[modifiers]))
    new: dict[str, object] = {tag: value}
    is_digital = text(header, "SOPClassUID") in _DIGITAL
    if tag == BODY_PART or is_digital or sequence in header:
        new[sequence] = items or None
    if tag == VIEW and is_digital and "PositionerType" not in header:
        new["PositionerType"] = ""  # The view's module demands it, though it may be empty.
    if tag == BODY_PART and not text(header, "Laterality"):
        # An empty Laterality means "not known". An unpaired part must not have it, and a paired one must.
        if not _has_sides(value):
            new["Laterality"] = None
        elif not _has_sides(text(header, BODY_PART)) and not ("Laterality" in header or "ImageLaterality" in header):
            new["Laterality"] = ""
    return new


def _apply(header: Dataset, new: Mapping[str, object]) -> None:
    record, before = Dataset(), Dataset()
    for keyword, value in new.items():
        if value is None and keyword not in header:
            continue
        empty = DataElement(keyword, dictionary_VR(keyword), None)
        if empty.VR == "CS" and not all(_VALID_CODE_STRING.fullmatch(str(each)) for each in values(header, keyword)):
            record.setdefault("NonconformingModifiedAttributesSequence", []).value.append(_as_bytes(header, keyword))
            before.add(empty)
        else:
            before.add(header.get(empty.tag, empty))
        header.pop(keyword, None)
        if value is not None:
            setattr(header, keyword, value)
    record.ModifiedAttributesSequence = [before]
    record.AttributeModificationDateTime = f"{datetime.now(UTC):%Y%m%d%H%M%S%z}"
    record.ModifyingSystem, record.ReasonForTheAttributeModification = "IRMA Coder", "CORRECT"
    record.SourceOfPreviousValues = ""
    header.OriginalAttributesSequence = [*header.get("OriginalAttributesSequence", []), record]


def _as_bytes(header: Dataset, keyword: str) -> Dataset:
    """An old value that broke the standard, in the form that the standard has for keeping it."""
    item, old = Dataset(), "\\".join(map(str, values(header, keyword))).encode("latin-1", "replace")
    item.SelectorAttribute, item.SelectorValueNumber = tag_for_keyword(keyword), 1
    item.NonconformingDataElementValue = old + b" " * (len(old) % 2)
    return item
