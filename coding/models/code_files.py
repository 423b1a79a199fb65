"""Code files that were imported, what each row changed, and their labels in words."""

from django.db import models
from django.db.models import Count, F, Q
from django.utils import timezone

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


class LabelQuerySet(models.QuerySet["Label"]):
    def take_off(self, rows: "models.QuerySet[AppliedRow]") -> None:
        """Detach these rows from their labels, and delete the labels that no image has any longer."""
        counts = dict(rows.exclude(label=None).order_by().values_list("label").annotate(Count("id")))
        for label_id, count in counts.items():
            self.filter(pk=label_id).update(images=F("images") - count)
        if counts:
            rows.update(label=None)
            self.filter(pk__in=counts, images=0).delete()


class Label(models.Model):
    """Words that stand for a code in one batch, from a code file or a folder's name. Only admins see them."""

    batch = models.ForeignKey("Batch", models.PROTECT, related_name="labels", db_index=False)
    text = models.TextField()
    key = models.CharField(max_length=255)
    """The text without differences of letter case and spacing."""
    code = models.CharField(max_length=16, blank=True)
    candidates = models.JSONField(default=list)
    """Other codes that the words may mean."""
    is_picked = models.BooleanField(default=False)
    """An admin or a mapping gave the code, or left it empty. Otherwise it is the words' plain meaning."""
    picked_by = models.ForeignKey("User", models.PROTECT, null=True, related_name="+")
    is_pending = models.BooleanField(default=False)
    """The code has changed, and some of its images do not have the new one yet."""
    images = models.IntegerField(default=0)

    objects = LabelQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "key"], name="one_label")]

    def examples(self) -> list[int]:
        """The ids of a few of its images."""
        return list(self.rows.order_by("id").values_list("image", flat=True)[:4])


class KeptTable(models.Model):
    """A code file whose columns an admin has to pick, or has picked. It is deleted once it has been applied."""

    source = models.OneToOneField("Source", models.CASCADE, related_name="kept_table")
    content = models.BinaryField(default=b"")
    """The whole file. Empty if the command named the columns, since the file is then read where it lies."""
    headings = models.JSONField(default=list)
    sample = models.JSONField(default=list)
    """Its first rows."""
    columns = models.JSONField(default=dict)
    """The heading that was picked for each field."""
    created = models.DateTimeField(default=timezone.now)


class AppliedRow(models.Model):
    """What a code file said of one image, and what the image had before."""

    code_file = models.ForeignKey(CodeFile, models.CASCADE, related_name="rows")
    image = models.ForeignKey("Image", models.CASCADE, related_name="applied_rows")
    decision = models.ForeignKey("Decision", models.PROTECT, null=True, related_name="applied_rows")
    """The imported decision that gives the image the row's code. Two files that say the same share it."""
    owns_decision = models.BooleanField(default=False)
    """Undoing this row takes the decision back."""
    labels = models.JSONField(default=dict)
    """The finding and regions that the row gave, keyed by the names of the image's fields."""
    labels_before = models.JSONField(default=dict)
    undone = models.BooleanField(default=False)
    line = models.IntegerField(default=0)
    is_counted = models.BooleanField(default=True)
    """It is among the code file's applied rows: it was not overruled, and its label has a code."""
    label = models.ForeignKey(Label, models.PROTECT, null=True, related_name="rows")
    label_code = models.CharField(max_length=16, blank=True)
    """The code that its label had when the row was last applied."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["image", "code_file"], condition=Q(undone=False), name="one_standing_row")
        ]


class ErasedNamesake(models.Model):
    """An erased file had the same name as files that remain. Rows meant for it must not be applied to those."""

    name_key = models.CharField(max_length=255, primary_key=True)
    last_source = models.BigIntegerField(default=0)
    """Files that came after this source are not affected."""
    shared_folders = models.IntegerField(default=0)
    """How many parent folders' names it shared with a remaining file. A row must name one more folder to match."""
