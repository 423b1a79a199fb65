"""Send confirmed codes to a PACS, as Structured Reports in the original studies.

Each original instance has one series of reports, numbered from 1. Every UID follows from the site's key, the
original, the number and the code. So the PACS itself can be asked which code it has, and nothing is sent twice,
even if our own record of it was lost.
"""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from coding.errors import Conflict
from coding.image_filters import filtered
from coding.job_kinds import MORE
from coding.jobs.queue import enqueue, progress_of
from coding.models import AuditEvent, Image, Job, PacsServer, SentReport, Site, Source, User
from coding.pacs.dicomweb import Match, Pacs, PacsError, text_of
from coding.pacs.servers import server_of
from coding.pacs.structured_report import OPTIONAL_FROM_PACS, REQUIRED_FROM_PACS, Instance, Report, encoded
from coding.pseudonyms import keyed_digest
from coding.site_scheme import site_scheme

SENT, CORRECTED, UNCHANGED, NOT_IN_PACS, FAILED = OUTCOMES = "sent", "corrected", "unchanged", "not_in_pacs", "failed"
IMAGES_PER_TURN = 200
ASKED_PER_TURN = 20
FAILURES_KEPT = 100


def start_write_back(admin: User, server: PacsServer, filters: Mapping[str, Any]) -> Job:
    """`filters` are those of `ImageFilter`."""
    filters = {name: value for name, value in filters.items() if value}
    _confirmed(filters)
    with transaction.atomic():
        job = enqueue("write_back", {"server": server.pk, "filters": filters}, key=f"reports:{server.pk}", user=admin)
        if job.arguments["filters"] != filters:
            raise Conflict("Other reports are being sent to this PACS. Wait for them, or stop them.")
        AuditEvent.log(admin, "reports sent", server=server.pk, job=job.pk)
    return job


def write_back_job(job: Job) -> object:
    state, server = job.arguments, server_of(job)
    images = _confirmed(state["filters"]).order_by("id")
    if "total" not in state:
        state.update(total=images.count(), after=0, counts=dict.fromkeys(OUTCOMES, 0), failures=[])
    turn = list(images.filter(pk__gt=state["after"]).values_list("pk", "code")[:IMAGES_PER_TURN])
    sent = SentReport.objects.filter(server=server, source__image__in=[pk for pk, _ in turn])
    newest = dict(sent.order_by("sent").values_list("source__image", "code"))
    asked = 0
    with Pacs(server) as pacs:
        for image_id, code in turn:
            if newest.get(image_id) == code:
                outcome = UNCHANGED
            elif (asked := asked + 1) > ASKED_PER_TURN:
                break
            else:
                outcome = _outcome(pacs, server, image_id, job)
            state["counts"][outcome] += 1
            state["after"] = image_id
    done = sum(state["counts"].values())
    progress_of(job)(done, max(done, state["total"]))
    return MORE if turn else {**state["counts"], "failures": state["failures"]}


def _confirmed(filters: Mapping[str, Any]) -> QuerySet[Image]:
    return filtered(Image.objects.references().filter(demo=False, instance__isnull=False), filters)


def _outcome(pacs: Pacs, server: PacsServer, image_id: int, job: Job) -> str:
    try:
        return _send(pacs, server, image_id)
    except PacsError as error:
        # The turn may end here, and what it has sent so far should still count as sent.
        Job.objects.filter(pk=job.pk).update(arguments=job.arguments)
        pacs.blame(error)
        if len(job.arguments["failures"]) < FAILURES_KEPT:
            job.arguments["failures"].append({"image_id": image_id, "reason": str(error)})
        return FAILED


def _send(pacs: Pacs, server: PacsServer, image_id: int) -> str:
    located = _locate(pacs, image_id)
    if located is None:
        return NOT_IN_PACS
    source, original, from_pacs = located
    site = Site.current()
    series = _uid(site, original)
    earlier = _reports_in(pacs, original.study, series)
    if ours := source.reports.filter(server=server).first():  # A PACS may take a while to list what it was sent.
        earlier.setdefault(ours.number, _uid(site, original, ours.number, ours.code))
    number = max(earlier, default=0)
    # Read last of all: the PACS may have been slow, and the code withdrawn meanwhile.
    image = Image.objects.references().select_related("decision").filter(pk=image_id).first()
    if image is None or image.decision is None:
        return UNCHANGED
    if Image.objects.filter(instance=image.instance).exclude(pk=image_id).exists():
        raise PacsError("Another stored image has the same SOP Instance UID, so the report could be about either.")
    outcome = UNCHANGED
    if earlier.get(number) != _uid(site, original, number, image.code):
        outcome, number = CORRECTED if earlier else SENT, number + 1
        report = Report(
            original=original,
            series=series,
            uid=_uid(site, original, number, image.code),
            number=number,
            predecessor=earlier.get(number - 1),
            described=site_scheme(site).describe(image.code),
            decided=timezone.localtime(image.decision.at),
            from_pacs=from_pacs,
        )
        pacs.store(original.study, encoded(report))
    with transaction.atomic():
        if Source.objects.select_for_update().filter(pk=source.pk).first():  # Unless it has just been erased.
            record = {"number": number, "code": image.code, "sent": timezone.now()}
            SentReport.objects.update_or_create(server=server, source=source, defaults=record)
    return outcome


def _locate(pacs: Pacs, image_id: int) -> tuple[Source, Instance, dict[str, str]] | None:
    """The image's original in the PACS, and its study and patient as the PACS has them now."""
    sources = Source.objects.filter(image=image_id).exclude(study_uid="").exclude(sop_uid="").order_by("-id")
    for source in {(s.study_uid, s.sop_uid): s for s in sources}.values():
        wanted = {"SOPInstanceUID": source.sop_uid, "includefield": ["SeriesInstanceUID", "PatientID"]}
        instances = _found(pacs, ("studies", source.study_uid, "instances"), wanted)
        instance = next((match for match in instances if text_of(match, "SOPInstanceUID") == source.sop_uid), None)
        if instance is not None:
            series = text_of(instance, "SeriesInstanceUID") or source.series_uid
            sop_class = text_of(instance, "SOPClassUID") or source.sop_class_uid
            original = Instance(source.study_uid, series, sop_class, source.sop_uid)
            study = _study_of(pacs, source.study_uid, instance)
            return source, original, _attributes(study, pacs.header(original.study, series, original.uid))
    return None


def _attributes(study: Match, header: Match) -> dict[str, str]:
    """The search is up to date, but Orthanc's drops the letters that Latin-1 lacks. The header still has those."""
    attributes = {}
    for keyword in REQUIRED_FROM_PACS + OPTIONAL_FROM_PACS:
        found, whole = text_of(study, keyword), text_of(header, keyword)
        if keyword.endswith(("Date", "Time")):  # Old archives hold 1993.04.30 and 11:27:24, which DICOM has retired.
            attributes[keyword] = found.replace("." if keyword.endswith("Date") else ":", "")
        else:
            remains = whole.encode("latin-1", "ignore").decode("latin-1")
            attributes[keyword] = whole if remains.strip("= ") == found.strip("= ") else found
    return attributes


def _study_of(pacs: Pacs, uid: str, instance: Match) -> Match:
    query = {"StudyInstanceUID": uid, "includefield": REQUIRED_FROM_PACS + OPTIONAL_FROM_PACS}
    studies = [match for match in pacs.matches(("studies",), query) if text_of(match, "StudyInstanceUID") == uid]
    if len({text_of(study, "PatientID") for study in studies}) > 1:
        studies = [study for study in studies if text_of(study, "PatientID") == text_of(instance, "PatientID")]
    if not studies:
        raise PacsError("The PACS does not say which patient the study belongs to.")
    return studies[0]


def _reports_in(pacs: Pacs, study: str, series: str) -> dict[int, str]:
    """Our reports' UIDs by number."""
    matches = _found(pacs, ("studies", study, "series", series, "instances"), {})
    numbered = {text_of(match, "InstanceNumber"): text_of(match, "SOPInstanceUID") for match in matches}
    if not all(number.isdecimal() for number in numbered):
        raise PacsError("The PACS does not give the numbers of the earlier reports.")
    return {int(number): uid for number, uid in numbered.items()}


def _found(pacs: Pacs, path: tuple[str, ...], query: Mapping[str, Any]) -> list[Match]:
    try:
        return list(pacs.search(path, query, "SOPInstanceUID"))
    except PacsError as error:
        if error.answered != 404:  # Some servers' way to say that they have no such study or series.
            raise
        pacs.blame(error)
        return []


def _uid(site: Site, original: Instance, number: int = 0, code: str = "") -> str:
    """A report's, or without a number its series'."""
    digest = keyed_digest(site, "report", f"{original.study}/{original.uid}/{number}/{code}")
    return f"2.25.{int(digest[:32], 16)}"
