from django.db import models
from django.db.models import Q
from django.utils import timezone


class JobState(models.TextChoices):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class Job(models.Model):
    """A unit of work. Its arguments and result hold ids, never names."""

    kind = models.CharField(max_length=30)
    arguments = models.JSONField(default=dict)
    key = models.CharField(max_length=120, blank=True)
    """At most one unfinished job has a given key."""
    priority = models.SmallIntegerField()
    host = models.CharField(max_length=255, blank=True)
    """Set when only that machine can see the files."""
    batch = models.ForeignKey("Batch", models.PROTECT, null=True, related_name="jobs")
    created = models.DateTimeField(default=timezone.now)
    created_by = models.ForeignKey("User", models.PROTECT, null=True, related_name="+")

    state = models.CharField(max_length=10, choices=JobState, default=JobState.WAITING)
    attempts = models.IntegerField(default=0)
    interruptions = models.IntegerField(default=0)
    """The attempts that ended because their worker stopped."""
    not_before = models.DateTimeField(default=timezone.now)
    scheduled = models.DateTimeField(default=timezone.now)
    """When `not_before` was set. If this is in the future, the clock has been set back."""
    worker = models.CharField(max_length=300, blank=True)
    lease = models.DateTimeField(null=True)

    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    result = models.JSONField(default=dict)
    error = models.TextField(blank=True)
    ended = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=Q(key__gt="", ended=None), name="one_job_per_key")
        ]
        indexes = [
            models.Index(fields=["state", "priority", "not_before"], name="job_queue"),
            models.Index(fields=["kind", "id"], name="job_by_kind"),
            models.Index(fields=["key", "id"], name="job_by_key"),
        ]


class Worker(models.Model):
    """A worker process's heartbeat."""

    name = models.CharField(max_length=300, primary_key=True)
    host = models.CharField(max_length=255)
    threads = models.IntegerField()
    queues = models.JSONField(default=list)
    seen = models.DateTimeField()
