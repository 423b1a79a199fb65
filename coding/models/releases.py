from django.db import models
from django.utils import timezone


class Release(models.Model):
    """A named, frozen state of the reference."""

    name = models.CharField(max_length=100, unique=True)
    created = models.DateTimeField(default=timezone.now)


class ReleasedImage(models.Model):
    release = models.ForeignKey(Release, models.CASCADE, related_name="images")
    image = models.ForeignKey("Image", models.PROTECT, related_name="+")
    code = models.CharField(max_length=16)
