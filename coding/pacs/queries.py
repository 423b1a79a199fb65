"""The services, presentation contexts and data sets that `dimse` uses in its requests."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydicom import DataElement, Dataset, config, dcmread
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.multival import MultiValue
from pydicom.uid import BasicTextSRStorage
from pynetdicom import AllStoragePresentationContexts, build_context
from pynetdicom.presentation import PresentationContext

from coding.imaging.transfer_syntaxes import (
    DEFLATED,
    EXPLICIT,
    IMPLICIT,
    LOSSY,
    READABLE_TRANSFER_SYNTAXES,
    is_image_class,
)
from coding.models.pacs import Instance
from coding.pacs.client import Match, PacsError
from coding.pacs.identity import AE_TITLE
from coding.pacs.negotiation import VERIFICATION

FIND, MOVE, GET = (f"1.2.840.10008.5.1.4.1.2.2.{number}" for number in (1, 2, 3))
REPORT = str(BasicTextSRStorage)
SERVICES = {VERIFICATION: "C-ECHO", FIND: "C-FIND", GET: "C-GET", MOVE: "C-MOVE", REPORT: "C-STORE of reports"}
UNCOMPRESSED = [EXPLICIT, IMPLICIT]
UTF8 = "ISO_IR 192"
DAMAGED = "The PACS's answer cannot be understood."

_UID_OF_LEVEL = {"STUDY": "StudyInstanceUID", "SERIES": "SeriesInstanceUID", "IMAGE": "SOPInstanceUID"}
_MAX_CONTEXTS = 128


def describe_services(offered: Collection[str]) -> str:
    """What a PACS that accepts these services can be used for."""
    names = [name for service, name in SERVICES.items() if service in offered]
    said = f"The PACS answers, and offers {', '.join(names)}."
    if FIND not in offered:
        return f"{said} Without C-FIND, it can neither be searched nor be sent reports."
    if GET not in offered and MOVE in offered:
        said += f" For a pull, `irma receive` must run, and the PACS must know it as {AE_TITLE}."
    elif GET not in offered:
        said += " Without C-GET or C-MOVE, nothing can be pulled from it."
    return said if REPORT in offered else f"{said} It takes no reports."


def image_contexts(sop_class: str) -> list[PresentationContext]:
    """The contexts in which a PACS may send an image. Lossless ones come first, as some use the first that fits."""
    syntaxes = [syntax for syntax in READABLE_TRANSFER_SYNTAXES if syntax != DEFLATED]
    if sop_class:  # A context for each syntax lets the PACS send the image as it has stored it.
        return [build_context(sop_class, syntax) for syntax in syntaxes]
    known = (str(context.abstract_syntax) for context in AllStoragePresentationContexts)
    classes = [each for each in known if is_image_class(each)]
    groups = [syntax for syntax in syntaxes if syntax not in LOSSY], [syntax for syntax in syntaxes if syntax in LOSSY]
    return [build_context(each, group) for group in groups for each in classes][: _MAX_CONTEXTS - len(SERVICES)]


def identifier(level: str, keys: Mapping[str, str], fields: Sequence[str] = ()) -> Dataset:
    dataset = Dataset()
    values = {"QueryRetrieveLevel": level, **dict.fromkeys([_UID_OF_LEVEL[level], *fields], ""), **keys}
    for keyword, value in values.items():
        dataset.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    return dataset


def naming(instance: Instance) -> Dataset:
    """The identifier that retrieves this instance."""
    uids = dict(zip(_UID_OF_LEVEL.values(), (instance.study, instance.series, instance.uid), strict=True))
    return identifier("IMAGE", single_uids(uids))


def single_uids(uids: Mapping[str, str]) -> Mapping[str, str]:
    """Check that each UID names one thing. An empty one, a wildcard or a list would match other patients' too."""
    if not all(uid and uid.isascii() and set(uid).isdisjoint("*?\\") for uid in uids.values()):
        raise PacsError("A UID is missing or malformed.")
    return uids


def match_of(values: Mapping[str, Any]) -> Match:
    """Attributes, given by keyword, in the JSON model that DICOMweb's answers have."""
    return {
        f"{tag_for_keyword(keyword):08X}": {"Value": list(value) if isinstance(value, MultiValue) else [value]}
        for keyword, value in values.items()
    }


def as_match(dataset: Dataset) -> Match:
    try:
        return match_of({element.keyword: element.value for element in dataset if tag_for_keyword(element.keyword)})
    except Exception:  # pydicom decodes a value only now, and its errors quote it.
        raise PacsError(DAMAGED) from None


def header_in(path: Path, fields: Sequence[str]) -> Match:
    try:
        return as_match(dcmread(path, stop_before_pixels=True, specific_tags=list(fields)))
    except Exception:
        raise PacsError(DAMAGED) from None
