"""Send confirmed codes to a PACS, as Structured Reports in the original studies."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from coding.errors import Conflict, Refused
from coding.filters import filtered
from coding.jobs.kinds import CONTINUE
from coding.jobs.queue import enqueue, progress_of
from coding.models import Image, Job, PacsServer, SentReport, Source, User
from coding.models.pacs import ASK_FOR_CREDENTIALS, Instance
from coding.pacs import report_events, withdrawals
from coding.pacs.client import Pacs, PacsError
from coding.pacs.connecting import connect
from coding.pacs.filing import file_report
from coding.pacs.originals import locate
from coding.pacs.servers import server_of

SENT, CORRECTED, UNCHANGED, NOT_IN_PACS, FAILED = OUTCOMES = "sent", "corrected", "unchanged", "not_in_pacs", "failed"
IMAGES_PER_TURN = 200
LOOKUPS_PER_TURN = 20
FAILURES_KEPT = 100


def start_write_back(admin: User, server: PacsServer, filters: Mapping[str, Any]) -> Job:
    """Start sending reports on the confirmed codes that fit `filters`, which are those of `IMAGE_FILTERS`."""
    filters = {name: value for name, value in filters.items() if value}
    _confirmed(filters)
    if server.needs_credentials:
        raise PacsError(ASK_FOR_CREDENTIALS)
    with transaction.atomic():
        job = enqueue("write_back", {"server": server.pk, "filters": filters}, key=f"reports:{server.pk}", user=admin)
        if job.arguments["filters"] != filters:
            raise Conflict("Other reports are being sent to this PACS. Wait for them, or stop them.")
        report_events.log_request(job)
    withdrawals.try_now(server)
    return job


def write_back_job(job: Job) -> object:
    try:
        result = _take_turn(job)
    except Refused:
        report_events.log_outcome(job)
        raise
    was_stopped = Job.objects.filter(pk=job.pk, ended__isnull=False).update(arguments=job.arguments)
    if was_stopped or result is not CONTINUE:
        report_events.log_outcome(job)
    return result


def _take_turn(job: Job) -> object:
    state, server = job.arguments, server_of(job)
    images = _confirmed(state["filters"]).order_by("id")
    if "total" not in state:
        state.update(total=images.count(), after=0, counts=dict.fromkeys(OUTCOMES, 0), failures=[])
    turn = list(images.filter(pk__gt=state["after"]).values_list("pk", "code")[:IMAGES_PER_TURN])
    has: defaultdict[int, set[str]] = defaultdict(set)
    for report in SentReport.objects.filter(server=server, image__in=[pk for pk, _ in turn]):
        has[report.image_id].add("" if report.attempted_number else report.code)
    asked = 0
    with connect(server) as pacs:
        for image_id, code in turn:
            if has[image_id] == {code}:
                outcome = UNCHANGED
            elif (asked := asked + 1) > LOOKUPS_PER_TURN:
                break
            else:
                outcome = _outcome(pacs, server, image_id, job)
            state["counts"][outcome] += 1
            state["after"] = image_id
    done = sum(state["counts"].values())
    progress_of(job)(done, max(done, state["total"]))
    return CONTINUE if turn else {**state["counts"], "failures": state["failures"]}


def _confirmed(filters: Mapping[str, Any]) -> QuerySet[Image]:
    return filtered(Image.objects.references().filter(demo=False, instance__isnull=False), filters)


def _outcome(pacs: Pacs, server: PacsServer, image_id: int, job: Job) -> str:
    try:
        return _send(pacs, server, image_id)
    except PacsError as error:
        # The turn may end here, and what it has sent so far should still count as sent.
        Job.objects.filter(pk=job.pk).update(arguments=job.arguments)
        pacs.raise_if_unavailable(error)
        if len(job.arguments["failures"]) < FAILURES_KEPT:
            job.arguments["failures"].append({"image_id": image_id, "reason": str(error)})
        return FAILED


def _send(pacs: Pacs, server: PacsServer, image_id: int) -> str:
    """Report an image's code on each original that has a report already, or else on the one imported last."""
    reported = [report.original for report in SentReport.objects.filter(server=server, image=image_id)]
    outcomes = {_send_to(pacs, server, image_id, original) for original in reported if original} - {NOT_IN_PACS}
    if outcomes:
        return min(outcomes, key=OUTCOMES.index)
    sources = Source.objects.filter(image=image_id).exclude(study_uid="").exclude(sop_uid="").order_by("-id")
    for source in {(s.study_uid, s.sop_uid): s for s in sources}.values():
        if (outcome := _send_to(pacs, server, image_id, Instance.of(source))) != NOT_IN_PACS:
            return outcome
    return NOT_IN_PACS


def _send_to(pacs: Pacs, server: PacsServer, image_id: int, original: Instance) -> str:
    located = locate(pacs, original)
    if located is None:
        return NOT_IN_PACS
    number = file_report(pacs, located, lambda: _record_and_code(server, image_id, original))
    return UNCHANGED if number is None else SENT if number == 1 else CORRECTED


def _record_and_code(server: PacsServer, image_id: int, original: Instance) -> tuple[SentReport, str] | None:
    image = Image.objects.references().filter(pk=image_id).first()
    if image is None:
        return None
    if Image.objects.filter(instance=image.instance).exclude(pk=image_id).exists():
        raise PacsError("Another stored image has the same SOP Instance UID, so the report could be about either.")
    sources = image.sources.filter(study_uid=original.study, sop_uid=original.uid)
    image.reports.filter(server=None, source__in=sources).delete()  # The PACS was removed, and has been set up anew.
    record = next((ours for ours in image.reports.filter(server=server) if original.is_same_as(ours.original)), None)
    if record is None and (source := sources.first()):
        record = SentReport(server=server, image=image, source=source)
    return (record, image.code) if record else None
