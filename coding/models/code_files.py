"""Code files that were imported, and what each row changed."""

from django.db import models

from coding.models.jobs import Job


class CodeFileQuerySet(models.QuerySet["CodeFile"]):
    def in_use(self) -> "CodeFileQuerySet":
        """Those that reached an image which is still stored."""
        return self.exclude(name="").order_by("id")


class CodeFile(models.Model):
    """A code file of a batch, recorded so that an admin can undo it."""

    batch = models.ForeignKey("Batch", models.PROTECT, related_name="code_files")
    place = models.CharField(max_length=32, blank=True)
    digest = models.CharField(max_length=32, blank=True)
    """A digest of its rows. With its source's `place`, this lets a retry find the record of the first try.

    Both are emptied when the batch finishes.
    """
    name = models.TextField(blank=True)
    """For admins alone. It is empty while the file has no applied rows, since it may be a patient's name."""
    has_own_folder = models.BooleanField(default=True)
    """False if the command named it and it lies apart from the images. Its rows may then mean any of them."""
    applied = models.IntegerField(default=0)
    replaced = models.IntegerField(default=0)
    undone = models.DateTimeField(null=True)
    taken_back = models.IntegerField(default=0)
    left = models.IntegerField(default=0)
    """Codes that the undo left, because a reader or another import has decided on their images too."""

    objects = CodeFileQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["batch", "place"], name="code_file_by_place")]

    @property
    def undo_key(self) -> str:
        return f"undo:{self.pk}"

    def last_undo_job(self) -> Job | None:
        return Job.objects.filter(key=self.undo_key).order_by("id").last()

    @property
    def list_key(self) -> str:
        """How `privacy.patients` knows the patient ids that this file gave."""
        return f"code_file:{self.pk}"


class AppliedRow(models.Model):
    """What a code file said of one image, and what the image had before."""

    code_file = models.ForeignKey(CodeFile, models.CASCADE, related_name="rows")
    image = models.ForeignKey("Image", models.CASCADE, related_name="applied_rows", db_index=False)
    decision = models.ForeignKey("Decision", models.PROTECT, null=True, related_name="applied_rows")
    """The imported decision that gives the image the row's code. Two files that say the same share it."""
    owns_decision = models.BooleanField(default=False)
    """Undoing this row takes the decision back."""
    labels = models.JSONField(default=dict)
    """The finding and regions that the row gave, keyed by the names of the image's fields."""
    labels_before = models.JSONField(default=dict)
    undone = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["image", "code_file"], name="one_applied_row")]


class ErasedNamesake(models.Model):
    """An erased file had the same name as files that remain. Rows meant for it must not be applied to those."""

    name_key = models.CharField(max_length=255, primary_key=True)
    last_source = models.BigIntegerField(default=0)
    """Files that came after this source are not affected."""
    shared_folders = models.IntegerField(default=0)
    """How many parent folders' names it shared with a remaining file. A row must name one more folder to match."""
