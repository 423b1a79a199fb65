"""Send a report that withdraws a code which was changed, reopened, undone, disputed or erased.

Waiting withdrawals are recorded in the reports' own rows. So the job can end while a PACS is unavailable, and nothing
is lost if its worker is killed.
"""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from pydicom.uid import BasicTextSRStorage

from coding.errors import Retry
from coding.jobs.kinds import CONTINUE
from coding.models import AuditEvent, Job, PacsServer, SentReport, Site
from coding.models.pacs import Instance
from coding.pacs.client import Pacs, PacsError, TransientError
from coding.pacs.connecting import connect
from coding.pacs.filing import file_report, record_outcome, report_uid
from coding.pacs.originals import Located, locate, reports_in
from coding.pacs.withdrawals import due_for, is_taken_back, mark_taken_back
from coding.site.pseudonyms import pseudonym
from coding.storage.deleted_rows import truncate_log

REPORTS_PER_TURN = 20
AFTER_AN_OUTAGE = timedelta(seconds=30)
AFTER_A_REFUSAL = timedelta(hours=1)
"""Long, so that refused credentials do not lock the account."""


def withdraw_job(job: Job) -> object:
    has_worked = False
    for server in PacsServer.objects.all():
        mark_taken_back(server)
        if turn := list(due_for(server)[:REPORTS_PER_TURN]):
            has_worked = True
            if any(report.source_id is None for report in turn):
                job.arguments["deleted"] = True
            _withdraw_from(server, turn)
    if has_worked:
        return CONTINUE
    if job.arguments.get("deleted") or job.attempts > 1:  # An earlier attempt may have deleted rows, and been killed.
        truncate_log()
    return None


def _withdraw_from(server: PacsServer, reports: list[SentReport]) -> None:
    problem, again = "", None
    try:
        with connect(server, unhurried=False) as pacs:
            for report in reports:
                try:
                    _withdraw(pacs, report)
                except PacsError as error:
                    pacs.raise_if_unavailable(error)
                    later = timezone.now() + (AFTER_AN_OUTAGE if isinstance(error, TransientError) else AFTER_A_REFUSAL)
                    SentReport.objects.to_withdraw().filter(pk=report.pk).update(
                        problem=str(error), withdraw_after=later
                    )
    except (Retry, PacsError) as error:
        retry_soon = isinstance(error, Retry) or server.needs_credentials  # Another worker may have the right key.
        problem, again = str(error), timezone.now() + (AFTER_AN_OUTAGE if retry_soon else AFTER_A_REFUSAL)
    PacsServer.objects.filter(pk=server.pk).update(problem=problem, withdraw_after=again)


def _withdraw(pacs: Pacs, report: SentReport) -> None:
    if (original := report.original) is None:
        raise PacsError(report.obstacle)
    if located := _locate(pacs, original):
        if file_report(pacs, located, lambda: _still_to_withdraw(report.pk, original)):
            AuditEvent.log(None, "report withdrawn", server=report.server_id, image=report.image_id)
        return
    with transaction.atomic():  # The PACS has deleted the study. A withdrawal would bring the patient back there.
        Site.locked()
        SentReport.objects.filter(pk=report.pk).delete()


def _locate(pacs: Pacs, original: Instance) -> Located | None:
    """Look up the original's patient and study. If the PACS has deleted the original, use one of our reports on it."""
    if located := locate(pacs, original):
        return located
    series = report_uid(Site.current(), original)
    for uid in reports_in(pacs, original.study, series).values():
        if located := locate(pacs, Instance(original.study, series, BasicTextSRStorage, uid)):
            return original, located[1]
    return None


def _still_to_withdraw(pk: int, original: Instance) -> tuple[SentReport, str] | None:
    report = SentReport.objects.to_withdraw().filter(pk=pk).first()
    if report is None:
        return None
    if not is_taken_back(report):
        SentReport.objects.filter(pk=pk).update(withdraw_after=None, problem="")
        return None
    if report.source_id is None and _was_reported_again(report, original):
        record_outcome(report, report.number, "")
        return None
    return report, ""


def _was_reported_again(report: SentReport, original: Instance) -> bool:
    """Whether the original has been imported, coded and reported again since it was erased. That code must stay."""
    others = SentReport.objects.standing().filter(image__instance=pseudonym(Site.current(), "instance", original.uid))
    return any(
        other.server_id == report.server_id and other.number and original.is_same_as(other.original)
        for other in others.exclude(image=report.image_id)
    )
