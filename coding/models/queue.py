from django.db import models


class Skip(models.Model):
    """A reader has put this image off."""

    reader = models.ForeignKey("User", models.CASCADE, related_name="+", db_index=False)
    image = models.ForeignKey("Image", models.CASCADE, related_name="skips")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reader", "image"], name="one_skip")]
