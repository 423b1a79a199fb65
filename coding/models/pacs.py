from django.db import models
from django.utils import timezone


class PacsServer(models.Model):
    class SignIn(models.TextChoices):
        NONE = "none", "None"
        BASIC = "basic", "Name and password"
        BEARER = "bearer", "Token"

    name = models.CharField(max_length=100, unique=True)
    url = models.CharField(max_length=500, default="")
    """The DICOMweb root, without credentials."""
    sign_in = models.CharField(max_length=10, choices=SignIn, default=SignIn.NONE)
    credentials = models.TextField(blank=True, default="")
    """What follows the scheme in the Authorization header. Only `pacs.dicomweb` reads it."""

    def __str__(self) -> str:
        return self.name


class SentReport(models.Model):
    """The newest report that a PACS has on an instance. It holds no UID, and is erased with its source."""

    server = models.ForeignKey(PacsServer, models.CASCADE, related_name="reports")
    source = models.ForeignKey("Source", models.CASCADE, related_name="reports")
    number = models.IntegerField(default=1)
    """1 for the first report, and one more for each correction."""
    code = models.CharField(max_length=16)
    sent = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server", "source"], name="one_newest_report")]


class Reception(models.Model):
    """A receiver's hold on a batch that it is still filling. Once the hold lapses, anyone closes the batch."""

    batch = models.OneToOneField("Batch", models.CASCADE, primary_key=True, related_name="+")
    process = models.CharField(max_length=300)
    lease = models.DateTimeField()
