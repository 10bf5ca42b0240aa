"""The job ledger: every model call that is to be made, every attempt at it, and what results share."""

from typing import ClassVar

from django.db import models
from django.utils import timezone

from evenhand.errors import Either, Message, page_text
from evenhand.studies.models.hidden import PublishedRows
from evenhand.studies.models.study import Study


class Run(models.Model):
    """Whether a study's jobs may be worked on. Every worker obeys it, in any process."""

    class State(models.TextChoices):
        ACTIVE = "active"
        PAUSED = "paused"
        FINISHED = "finished"

    study = models.OneToOneField(Study, models.CASCADE, related_name="run")
    state = models.CharField(max_length=10, choices=State)
    message = models.TextField(blank=True, help_text="Why it is paused.")
    page_message = models.TextField(blank=True, default="", help_text="The same, as a page words it.")
    max_cost = models.FloatField(null=True, help_text="A cap on `spent` and `unconfirmed` together.")
    prices = models.JSONField(default=dict, help_text="For each model: dollars a token, in and out.")
    overruns = models.JSONField(
        default=dict,
        help_text="For each model that has answered: the most that a call cost beyond its prices.",
    )
    probes = models.JSONField(default=dict, help_text="For each model: what its server accepts.")
    spent = models.FloatField(default=0, help_text="The known costs of all the study's attempts and probes.")
    unconfirmed = models.FloatField(default=0, help_text="The worst case of calls that gave no cost.")
    started_at = models.DateTimeField(default=timezone.now)

    @property
    def reason(self) -> str:
        """Why it is paused, in both wordings. Another process may have paused it."""
        return self.message and Message(Either(self.message, page=self.page_message or self.message))

    def pause(self, message: str) -> None:
        """The first reason stands: calls in flight often fail the same way after it."""
        if self.state == self.State.ACTIVE:
            self.state, self.message, self.page_message = self.State.PAUSED, str(message), page_text(message)
            self.save(update_fields=["state", "message", "page_message"])

    def pause_also(self, reason: str) -> None:
        """Give a paused run a line for each reason. Their first sentences tell them apart."""
        reason, given = " ".join(reason.split()), self.message.splitlines()
        if self.state != self.State.PAUSED:
            self.pause(reason)
        elif reason.partition(". ")[0] not in (line.partition(". ")[0] for line in given):
            self.page_message = "\n".join([*page_text(self.reason).splitlines(), reason])
            self.message = "\n".join([*given, reason])
            self.save(update_fields=["message", "page_message"])


class Job(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting"  # For other jobs.
        READY = "ready"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    study = models.ForeignKey(Study, models.CASCADE, related_name="jobs", db_index=False)
    key = models.CharField(max_length=64, help_text="A digest of what determines the result.")
    kind = models.CharField(max_length=30, help_text="Names its handler in evenhand/kinds.py.")
    model = models.CharField(max_length=200, help_text="The study's name for the model that is called.")
    params = models.JSONField(default=dict)
    prompt_tokens = models.PositiveIntegerField(default=0, help_text="An estimate.")
    completion_tokens = models.PositiveIntegerField(default=0, help_text="An estimate.")

    state = models.CharField(max_length=10, choices=State, default=State.READY)
    failure = models.CharField(max_length=30, blank=True, help_text="Why its last attempt gave no result.")
    message = models.TextField(blank=True)
    priority = models.SmallIntegerField(default=0, help_text="1 for retries and for jobs that have waited.")
    retry_at = models.DateTimeField(null=True)
    tries = models.PositiveSmallIntegerField(
        default=0, help_text="Attempts that failed for a passing reason."
    )
    rejected = models.PositiveSmallIntegerField(default=0, help_text="Replies that its handler rejected.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="job_planned_once")]
        indexes = [models.Index(fields=["study", "state", "priority", "model", "id"], name="job_queue")]


class Result(models.Model):
    """What a model or a judge gave. The row is empty until then, so that a missing result is counted.

    An imported result has no job. It has the key that its job would have, so no run asks for it again.
    """

    CALLED, IMPORTED = "call", "import"
    PENDING = "pending"
    GIVEN: ClassVar[models.Q]  # Selects the rows that are not empty.
    ENDPOINT_FIELDS: ClassVar[tuple[str, ...]]  # Those that hold a model's or a judge's name.

    study = models.ForeignKey(Study, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=64, help_text="A digest of what determines the result.")
    origin = models.CharField(max_length=200, default=CALLED, help_text="`call`, or what it came from.")
    job = models.OneToOneField(Job, models.CASCADE, null=True)
    failure = models.CharField(max_length=30, blank=True, help_text="Why a row without a job is empty.")

    objects = PublishedRows()

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="%(class)s_key_once")]

    @property
    def why_missing(self) -> str:
        """The reason why an empty row is empty. One whose job will be tried again is pending."""
        if self.job and self.job.state == Job.State.FAILED:
            return self.job.failure
        return self.failure or self.PENDING


class Dependency(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="dependencies", db_index=False)
    after = models.ForeignKey(Job, models.CASCADE, related_name="dependents")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "after"], name="dependency_once")]


class Lease(models.Model):
    """A call in flight. Only the worker that holds a job's lease may store its result."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="lease")
    worker = models.CharField(max_length=32)
    address = models.TextField(help_text="The endpoint that is being called.")
    reserved = models.FloatField(help_text="The most that the call can cost; 0 without prices.")
    expires_at = models.DateTimeField()


class Throttle(models.Model):
    """How far an endpoint has been slowed. It is shared by all studies and workers."""

    address = models.TextField(unique=True)
    resume_at = models.DateTimeField(default=timezone.now)
    limit = models.FloatField(null=True, help_text="Calls in flight; null when it is not slowed.")


class Attempt(models.Model):
    """One call, kept whatever came of it."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    request = models.JSONField(help_text="The body as sent. It holds no key.")
    status = models.PositiveIntegerField(null=True)
    raw_reply = models.TextField(blank=True)
    failure = models.CharField(max_length=30, blank=True)
    message = models.TextField(blank=True)
    served_model = models.CharField(max_length=200, blank=True)
    prompt_tokens = models.PositiveIntegerField(null=True)
    completion_tokens = models.PositiveIntegerField(null=True)
    cost = models.FloatField(null=True, help_text="In US dollars; null where it is not known.")
    seconds = models.FloatField()
    created_at = models.DateTimeField(default=timezone.now)
