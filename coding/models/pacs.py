"""PACS servers, the reports sent to them, and receptions in progress."""

import json
from typing import Any, NamedTuple

from django.db import models
from django.db.models import Q
from django.db.models.deletion import Collector
from django.utils import timezone

from coding.models.encryption import CannotDecrypt, decrypt_text, encrypt_text

CREDENTIALS, ORIGINAL = "PACS credentials", "original of a report"
"""The purposes for which values here are encrypted."""
ASK_FOR_CREDENTIALS = (
    "The credentials of this PACS were encrypted under another secret key. "
    "Give them again in its settings, or set IRMA_SECRET_KEY to that key on every machine."
)


class PacsServer(models.Model):
    class SignIn(models.TextChoices):
        NONE = "none", "None"
        BASIC = "basic", "Name and password"
        BEARER = "bearer", "Token"

    name = models.CharField(max_length=100, unique=True)
    url = models.CharField(max_length=500, default="")
    """The DICOMweb root without credentials, or a `DicomAddress`."""
    sign_in = models.CharField(max_length=10, choices=SignIn, default=SignIn.NONE)
    encrypted_credentials = models.TextField(blank=True, default="")

    checked_change = models.BigIntegerField(default=0)
    """The change number up to which its reports have been checked for codes that were taken back."""
    withdraw_after = models.DateTimeField(null=True)
    """Set while the whole PACS fails: when to try its withdrawals again."""
    problem = models.TextField(blank=True, default="")
    """Why its withdrawals are waiting."""

    def __str__(self) -> str:
        return self.name

    @property
    def credentials(self) -> str | None:
        """What follows the scheme in the Authorization header. None if this site's key cannot decrypt it."""
        try:
            return decrypt_text(self.encrypted_credentials, CREDENTIALS)
        except CannotDecrypt:
            return None

    @credentials.setter
    def credentials(self, plain: str) -> None:
        self.encrypted_credentials = encrypt_text(plain, CREDENTIALS)

    @property
    def needs_credentials(self) -> bool:
        return self.credentials is None


class Instance(NamedTuple):
    """The UIDs that name a DICOM instance."""

    study: str
    series: str
    sop_class: str
    uid: str

    @classmethod
    def of(cls, source: Any) -> "Instance":
        return cls(source.study_uid, source.series_uid, source.sop_class_uid, source.sop_uid)

    def is_same_as(self, other: "Instance | None") -> bool:
        return other is not None and (self.study, self.uid) == (other.study, other.uid)


_HAS_CODE = Q(code__gt="") | Q(attempted_code__gt="")


def keep_original_encrypted(collector: Collector, field: Any, reports: Any, using: str) -> None:
    """When a source is deleted, a report that may have to be withdrawn keeps its UIDs, encrypted. Other reports go."""
    needed = _HAS_CODE & Q(server__isnull=False)
    models.CASCADE(collector, field, reports.exclude(needed), using)
    for report in reports.filter(needed).defer(None).select_related("source"):
        encrypted = encrypt_text(json.dumps(Instance.of(report.source)), ORIGINAL)
        collector.add_field_update(report._meta.get_field("encrypted_original"), encrypted, [report])
        collector.add_field_update(field, None, [report])


class SentReportQuerySet(models.QuerySet["SentReport"]):
    def standing(self) -> "SentReportQuerySet":
        """Those whose code is, or may be, valid in a PACS."""
        return self.filter(_HAS_CODE)

    def to_withdraw(self) -> "SentReportQuerySet":
        return self.filter(withdraw_after__isnull=False)


class SentReport(models.Model):
    """The newest report that a PACS has on an instance. After an erasure, the row stays until it has been withdrawn."""

    server = models.ForeignKey(PacsServer, models.SET_NULL, null=True, related_name="reports")
    image = models.ForeignKey("Image", models.PROTECT, related_name="reports")
    source = models.ForeignKey("Source", keep_original_encrypted, null=True, related_name="reports")
    encrypted_original = models.TextField(blank=True, default="")
    """Takes the place of a source that has been deleted."""
    number = models.IntegerField(default=0)
    """1 for the first report, and one more for each correction or withdrawal."""
    code = models.CharField(max_length=16, blank=True)
    """Empty for a withdrawal."""
    sent = models.DateTimeField(default=timezone.now)
    """When a code was last sent."""

    # Written before a report is sent and cleared afterwards, so that a lost answer or a kill cannot hide a report.
    attempted_number = models.IntegerField(default=0)
    attempted_code = models.CharField(max_length=16, blank=True, default="")

    withdraw_after = models.DateTimeField(null=True)
    """Set once its code has been taken back: when to try the withdrawal next."""
    problem = models.TextField(blank=True, default="")
    """Why the last try to withdraw it failed."""

    objects = SentReportQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server", "source"], name="one_newest_report")]
        indexes = [
            models.Index(
                fields=["server", "withdraw_after"],
                condition=Q(withdraw_after__isnull=False),
                name="report_to_withdraw",
            )
        ]

    @property
    def original(self) -> Instance | None:
        """None if its source is gone, and this site's key cannot decrypt the UIDs."""
        if self.source:
            return Instance.of(self.source)
        try:
            return Instance(*json.loads(decrypt_text(self.encrypted_original, ORIGINAL)))
        except CannotDecrypt:
            return None

    @property
    def obstacle(self) -> str:
        """Why the report cannot be withdrawn now, or empty if no reason is known."""
        if self.server is None:
            return "Its PACS has been removed from this site."
        if self.original is None:
            return "The UIDs of its original were encrypted under another secret key."
        return ASK_FOR_CREDENTIALS if self.server.needs_credentials else ""

    @property
    def standing_code(self) -> str:
        return self.attempted_code or self.code

    @property
    def why_waiting(self) -> str:
        return self.obstacle or (self.server and self.server.problem) or self.problem


class Reception(models.Model):
    """A receiver's lease on a batch that it is still filling. Once it expires, any process may close the batch."""

    batch = models.OneToOneField("Batch", models.CASCADE, primary_key=True, related_name="+")
    process = models.CharField(max_length=300)
    lease = models.DateTimeField()
