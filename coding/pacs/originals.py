"""Ask a PACS what a report needs: the original, its study and patient, and our earlier reports on it."""

from collections.abc import Callable

from coding.models.pacs import Instance
from coding.pacs.client import Match, Pacs, PacsError, text_of
from coding.pacs.structured_report import OPTIONAL_FROM_PACS, REQUIRED_FROM_PACS

_FROM_PACS = REQUIRED_FROM_PACS + OPTIONAL_FROM_PACS

Located = tuple[Instance, dict[str, str]]
"""An instance, and the attributes of its study and patient as the PACS has them now."""


def locate(pacs: Pacs, known: Instance) -> Located | None:
    """Look an instance up in the PACS. Returns None if it is not there."""
    instances = _found(pacs, lambda: pacs.instance(known, ["SeriesInstanceUID", "SOPClassUID", "PatientID"]))
    instance = next((match for match in instances if text_of(match, "SOPInstanceUID") == known.uid), None)
    if instance is None:
        return None
    found = known._replace(
        series=text_of(instance, "SeriesInstanceUID") or known.series,
        sop_class=text_of(instance, "SOPClassUID") or known.sop_class,
    )
    study = _study_of(pacs, found.study, instance)
    return found, _attributes(study, pacs.header(found, _FROM_PACS))


def _attributes(study: Match, header: Match) -> dict[str, str]:
    """The patient's and study's attributes, from the search result.

    The search is up to date, but Orthanc drops letters that Latin-1 lacks. Those are restored from the header,
    and so are attributes that the search does not offer, such as the issuer of the patient's id in the cloud services.
    """
    attributes = {}
    if text_of(study, "PatientID") == text_of(header, "PatientID"):
        study = {**header, **study}
    for keyword in _FROM_PACS:
        found, whole = text_of(study, keyword), text_of(header, keyword)
        if keyword.endswith(("Date", "Time")):  # Old archives hold 1993.04.30 and 11:27:24, which DICOM has retired.
            attributes[keyword] = found.replace("." if keyword.endswith("Date") else ":", "")
        else:
            remains = whole.encode("latin-1", "ignore").decode("latin-1")
            attributes[keyword] = whole if remains.strip("= ") == found.strip("= ") else found
    return attributes


def _study_of(pacs: Pacs, uid: str, instance: Match) -> Match:
    studies = [match for match in pacs.study(uid, _FROM_PACS) if text_of(match, "StudyInstanceUID") == uid]
    if len({text_of(study, "PatientID") for study in studies}) > 1:
        studies = [study for study in studies if text_of(study, "PatientID") == text_of(instance, "PatientID")]
    if not studies:
        raise PacsError("The PACS does not say which patient the study belongs to.")
    return studies[0]


def reports_in(pacs: Pacs, study: str, series: str) -> dict[int, str]:
    """The UIDs of our reports in this series, by their number."""
    matches = _found(pacs, lambda: pacs.instances(study, ["InstanceNumber"], series))
    numbered = {text_of(match, "InstanceNumber"): text_of(match, "SOPInstanceUID") for match in matches}
    if not all(number.isdecimal() for number in numbered):
        raise PacsError("The PACS does not give the numbers of the earlier reports.")
    return {int(number): uid for number, uid in numbered.items()}


def _found(pacs: Pacs, search: Callable[[], list[Match]]) -> list[Match]:
    try:
        return search()
    except PacsError as error:
        if error.http_status != 404:  # Some servers' way to say that they have no such study or series.
            raise
        pacs.raise_if_unavailable(error)
        return []
