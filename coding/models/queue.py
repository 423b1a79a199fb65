"""What the readers' queue stores: skipped images and planned orders."""

from django.db import models
from django.utils import timezone


class Skip(models.Model):
    """A reader has skipped this image, so the queue does not offer it to them again."""

    reader = models.ForeignKey("User", models.CASCADE, related_name="+", db_index=False)
    image = models.ForeignKey("Image", models.CASCADE, related_name="skips")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reader", "image"], name="one_skip")]


class QueuePlan(models.Model):
    """A cache of the next images in an order that is computed from vectors. Readers share it."""

    key = models.CharField(max_length=64, unique=True)
    """A digest of `scope`."""
    scope = models.JSONField()
    images = models.JSONField(default=list)
    newest = models.BigIntegerField(default=0)
    """The last image that had arrived when it was made."""
    made = models.DateTimeField(default=timezone.now)
