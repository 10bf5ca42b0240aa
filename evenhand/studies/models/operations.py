"""Long work that calls no model, and the files that it reads and writes."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from evenhand.studies.models.accounts import User
from evenhand.studies.models.hidden import VisibleRows
from evenhand.studies.models.study import Study
from evenhand.studies.tokens import new_token


class Operation(models.Model):
    """Apart from the jobs, because a paused run or a cost cap must not hold up a report."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    study = models.ForeignKey(Study, models.CASCADE, related_name="operations", db_index=False)
    token = models.CharField(max_length=64, unique=True, default=new_token)
    key = models.CharField(max_length=64, help_text="A digest of what determines the result.")
    kind = models.CharField(max_length=30, help_text="Names its handler in settings.OPERATION_HANDLERS.")
    params = models.JSONField(default=dict)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    tries = models.PositiveSmallIntegerField(default=0, help_text="Only the latest try may store a result.")
    expires_at = models.DateTimeField(null=True, help_text="Its lease, while it runs.")
    message = models.TextField(blank=True, help_text="Why it failed.")
    result = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="operation_asked_once")]

    @property
    def is_pending(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.RUNNING)


class StoredFile(models.Model):
    """In the database, so that every machine sees it and a withdrawal can erase it."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="files")
    operation = models.ForeignKey(
        Operation, models.CASCADE, null=True, related_name="files", help_text="Null for an upload."
    )
    token = models.CharField(max_length=64, unique=True, default=new_token)
    name = models.TextField()
    size = models.PositiveBigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    objects = VisibleRows()

    def get_absolute_url(self) -> str:
        return reverse("stored-file", args=[self.study.slug, self.token])


class FileChunk(models.Model):
    file = models.ForeignKey(StoredFile, models.CASCADE, related_name="chunks", db_index=False)
    number = models.PositiveIntegerField()
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "number"], name="chunk_once")]
