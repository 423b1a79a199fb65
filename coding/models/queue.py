from django.db import models
from django.utils import timezone


class Skip(models.Model):
    """A reader has put this image off."""

    reader = models.ForeignKey("User", models.CASCADE, related_name="+", db_index=False)
    image = models.ForeignKey("Image", models.CASCADE, related_name="skips")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reader", "image"], name="one_skip")]


class QueuePlan(models.Model):
    """The next images of an order that is worked out from vectors. Readers share it; it may be lost at any time."""

    key = models.CharField(max_length=64, unique=True)
    """A digest of `scope`."""
    scope = models.JSONField()
    images = models.JSONField(default=list)
    newest = models.BigIntegerField(default=0)
    """The last image that had arrived when it was made."""
    made = models.DateTimeField(default=timezone.now)
