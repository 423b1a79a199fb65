from django.db import models


class PacsServer(models.Model):
    name = models.CharField(max_length=100, unique=True)


class SentReport(models.Model):
    server = models.ForeignKey(PacsServer, models.CASCADE, related_name="reports")
    image = models.ForeignKey("Image", models.PROTECT, related_name="reports")
    code = models.CharField(max_length=16)
