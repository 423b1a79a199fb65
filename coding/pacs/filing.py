"""Add one report to an original's series of reports, and keep our record of it.

Each original instance has one series of reports, numbered from 1. A report's UID is derived from the site's key, the
original, the number and the code. So we can ask the PACS which code it has, and send nothing twice, even if our own
record was lost.
"""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from coding.models import SentReport, Site
from coding.models.pacs import Instance
from coding.pacs.client import Pacs, PacsError, TransientError
from coding.pacs.originals import Located, reports_in
from coding.pacs.structured_report import Report, encoded
from coding.site.pseudonyms import keyed_digest
from coding.site.scheme import site_scheme

LISTED_WITHIN = timedelta(hours=1)
"""A report that got no answer, and that the PACS does not list after this long, is taken never to have arrived."""

Choose = Callable[[], tuple[SentReport, str] | None]
"""Returns our record and the code that the PACS should have ("" for none), or None if there is nothing to do."""


def file_report(pacs: Pacs, located: Located, choose: Choose) -> int | None:
    """Send a report unless the PACS has this code already. Returns the report's number, or None if none was sent."""
    original, from_pacs = located
    series = report_uid(Site.current(), original)
    earlier = reports_in(pacs, original.study, series)
    with transaction.atomic():  # The PACS may have been slow, so read the code only now, under the lock.
        site = Site.locked()
        if (chosen := choose()) is None:
            return None
        record, code = chosen
        _add_unlisted(earlier, site, original, record, code)
        number = max(earlier, default=0)
        if earlier.get(number) == report_uid(site, original, number, code) or not (earlier or code):
            record_outcome(record, number, code)
            return None
        before = {name: getattr(record, name) for name in ("attempted_number", "attempted_code", "sent")}
        number += 1
        record.attempted_number, record.attempted_code = number, code
        record.sent = timezone.now() if code else record.sent
        record.save()
        decided = record.image.decision.at if record.image.decision else record.sent
    report = Report(
        original=original,
        series=series,
        uid=report_uid(site, original, number, code),
        number=number,
        predecessor=earlier.get(number - 1),
        described=site_scheme(site).describe(code) if code else None,
        decided=timezone.localtime(decided),
        from_pacs=from_pacs,
    )
    still_ours = SentReport.objects.filter(pk=record.pk, attempted_number=number)
    try:
        pacs.store(original.study, encoded(report))
    except PacsError as error:
        if not isinstance(error, TransientError):  # A refusal: this report is known not to have arrived.
            still_ours.update(**before)
        raise
    with transaction.atomic():
        Site.locked()
        if now := still_ours.first():
            record_outcome(now, number, code)
    return number


def _add_unlisted(earlier: dict[int, str], site: Site, original: Instance, record: SentReport, code: str) -> None:
    """Add to `earlier` the reports that we have sent but that the PACS does not list yet.

    An unanswered report with this same code is left out, so that it is sent again.
    """
    if record.number:
        earlier.setdefault(record.number, report_uid(site, original, record.number, record.code))
    if record.attempted_number and record.attempted_code != code:
        uid = report_uid(site, original, record.attempted_number, record.attempted_code)
        if uid in earlier.values() or not record.attempted_code or timezone.now() - record.sent < LISTED_WITHIN:
            earlier.setdefault(record.attempted_number, uid)
            record.number, record.code = record.attempted_number, record.attempted_code


def record_outcome(record: SentReport, number: int, code: str) -> None:
    """Record which code the PACS now has. If it has none and the source was deleted, delete the record too."""
    if not code and record.source_id is None:
        record.delete()
        return
    record.number, record.code, record.attempted_number, record.attempted_code = number, code, 0, ""
    if not code:
        record.withdraw_after, record.problem = None, ""
    record.save()


def report_uid(site: Site, original: Instance, number: int = 0, code: str = "") -> str:
    """The UID of a report, or of its series if no number is given."""
    digest = keyed_digest(site, "report", f"{original.study}/{original.uid}/{number}/{code}")
    return f"2.25.{int(digest[:32], 16)}"
