"""The tables that all apps share: accounts, studies, the ledger and stored files.

Hidden rows are stored, but nobody may read them: an unfinished import's, and those that await erasure.
"""

from contextvars import ContextVar
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import connection, models
from django.urls import reverse
from django.utils import timezone

from evenhand.errors import Either, InputError, Message, page_text
from evenhand.kinds import KINDS, Feature, kind_of, kinds_with
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.labelling import LabellingSpec
from evenhand.spec.study_file import StudySpec
from evenhand.studies.tokens import digest, new_token

Row = TypeVar("Row", bound=models.Model)
# True only for the import that is under way, which reads its own rows.
sees_staged_rows = ContextVar("sees_staged_rows", default=False)


class HiddenRows(models.Model):
    """A range of ids in one table. No id is given twice, so it can never come to cover another row."""

    table_name = models.CharField(max_length=100)
    first_id = models.BigIntegerField()
    last_id = models.BigIntegerField()
    is_staged = models.BooleanField(help_text="True: an import is storing them. False: they are discarded.")

    class Meta:
        indexes = [models.Index(fields=["table_name", "last_id"], name="hidden_rows")]


def visible_sql(table: str, id_column: str) -> str:
    """Return the SQL condition that leaves hidden rows out.

    The first half is worked out once, so that a row costs next to nothing while none is hidden.
    """
    ranges = f"SELECT first_id FROM {HiddenRows._meta.db_table} WHERE table_name = '{table}'"
    if sees_staged_rows.get():
        ranges += " AND NOT is_staged"
    nearest = f"{ranges} AND last_id >= {id_column} ORDER BY last_id LIMIT 1"
    return f"(NOT EXISTS ({ranges}) OR COALESCE(({nearest}) > {id_column}, TRUE))"


class _IsVisible(models.Func):
    output_field = models.BooleanField()

    def as_sql(self, compiler: Any, *args: Any, **options: Any) -> Any:
        column: Any = self.get_source_expressions()[0]
        return visible_sql(column.target.model._meta.db_table, compiler.compile(column)[0]), []


class VisibleRows(models.Manager[Row]):
    """The manager of a model whose rows can be discarded or staged."""

    def get_queryset(self) -> models.QuerySet[Row]:
        return super().get_queryset().filter(_IsVisible("pk"))


class PublishedRows(models.Manager[Row]):
    """The manager of a model whose rows can be staged. That happens only on SQLite."""

    def get_queryset(self) -> models.QuerySet[Row]:
        rows = super().get_queryset()
        return rows.filter(_IsVisible("pk")) if connection.vendor == "sqlite" else rows


# Accounts, studies, their event log, and the record of what has been erased for good.


class User(AbstractBaseUser):
    username = models.CharField(max_length=254, unique=True)
    is_admin = models.BooleanField(default=False)
    creates_studies = models.BooleanField(default=False, db_default=False)
    is_active = models.BooleanField(default=True)
    deactivations = models.PositiveIntegerField(default=0, db_default=0)

    USERNAME_FIELD = "username"
    objects = BaseUserManager()

    def get_session_auth_hash(self) -> str:
        """Sessions that a deactivation ended stay ended when the account is reactivated."""
        return f"{super().get_session_auth_hash()}:{self.deactivations}"


class SignInLink(models.Model):
    """Deleted when used. Only the token's digest is stored."""

    user = models.ForeignKey(User, models.CASCADE)
    reset_by = models.ForeignKey(
        User, models.CASCADE, null=True, related_name="+", help_text="Set if it asks for a new password."
    )
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class Source(models.TextChoices):
    """Where a row of evidence came from. Only real rows count by default."""

    REAL = "real"
    PILOT = "pilot"
    PREVIEW = "preview"
    SIMULATED = "simulated"


# A definition of a few hundred prompts is too slow to parse on every survey page.
_parsed_specs: dict[str, StudySpec] = {}


class Study(models.Model):
    class State(models.TextChoices):
        DRAFT = "draft"
        PILOT = "pilot"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    slug = models.SlugField(max_length=60, unique=True)
    kind = models.CharField(max_length=10, choices={name: name.capitalize() for name in KINDS})
    title = models.TextField()
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    definition = models.TextField(help_text="The checked study file as JSON, with its tables inlined.")
    definition_digest = models.CharField(max_length=64)
    is_demo = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    frozen_at = models.DateTimeField(null=True)

    objects = VisibleRows()

    @property
    def spec(self) -> StudySpec:
        if self.definition_digest not in _parsed_specs:
            if "definition" in self.get_deferred_fields():
                # Together, or a revision could be cached under the old digest.
                self.refresh_from_db(fields=["definition", "definition_digest"])
            schema = kind_of(self).spec.load()
            _parsed_specs[self.definition_digest] = schema.model_validate_json(self.definition)
        return _parsed_specs[self.definition_digest]

    @property
    def approval(self) -> ApprovalSpec:
        assert isinstance(self.spec, ApprovalSpec)
        return self.spec

    @property
    def audit(self) -> AuditSpec:
        assert isinstance(self.spec, AuditSpec)
        return self.spec

    @property
    def labelling(self) -> LabellingSpec:
        assert isinstance(self.spec, LabellingSpec)
        return self.spec

    def has(self, feature: Feature) -> bool:
        kind = kind_of(self)
        if feature in kind.with_codebook:
            return bool(self.definition and getattr(self.spec, "codebook", None))
        return kind.has(feature)

    @cached_property
    def survey_url(self) -> str:
        return f"{settings.PUBLIC_URL}/s/{self.slug}/"

    def log(self, action: str, user: User | None = None, **details: Any) -> None:
        self.events.create(action=action, user=user, details=details)


def find_study(slug: str, needs: Feature | None = None) -> Study:
    study = Study.objects.filter(slug=slug).first()
    if study is None:
        known = ", ".join(Study.objects.order_by("slug").values_list("slug", flat=True))
        remedy = f"The studies are: {known}." if known else "Create one with `evenhand load`."
        raise InputError(f"There is no study `{slug}`. {remedy}")
    if needs and not study.has(needs):
        if needs in kind_of(study).with_codebook:
            raise InputError(
                f"`{slug}` is {kind_of(study).noun} without `themes`, so it has nothing to label."
            )
        others = " and ".join(kinds_with(needs))
        raise InputError(f"`{slug}` is {kind_of(study).noun}, and this works on {others} studies.")
    return study


class Membership(models.Model):
    class Role(models.TextChoices):
        OWNER = "owner"
        READER = "reader"

    study = models.ForeignKey(Study, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_role_in_a_study")]


class Invitation(models.Model):
    """Deleted when accepted or revoked. It names no account, so it can never sign in as one."""

    study = models.ForeignKey(
        Study, models.CASCADE, null=True, related_name="invitations", help_text="Null: just an account."
    )
    role = models.CharField(max_length=10, choices=Membership.Role, blank=True)
    note = models.CharField(max_length=200, blank=True, help_text="Whom it is meant for.")
    invited_by = models.ForeignKey(
        User, models.CASCADE, null=True, related_name="+", help_text="Null: the server's set-up link."
    )
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class Event(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="events")
    user = models.ForeignKey(User, models.SET_NULL, null=True)
    action = models.CharField(max_length=40)
    details = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)


class Erasure(models.Model):
    """It holds only digests, which name nobody, and it outlives its study."""

    study = models.CharField(max_length=64, help_text="The study's mark.")
    participant = models.CharField(
        max_length=64, blank=True, help_text="The digest of their link's token. Empty for the whole study."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "participant"], name="erased_once")]


def study_mark(study: Study) -> str:
    """Return a mark that tells this study from every other.

    A later study may take a deleted one's slug, and another installation's may have its id.
    """
    return digest(f"{study.slug} {study.created_at.timestamp():.6f}")


# What the server lets people do: which endpoints, which API tokens, and how often.


class AllowedEndpoint(models.Model):
    """An address that studies edited in the browser may call, with the one key that may go there."""

    name = models.CharField(max_length=200, unique=True)
    base_url = models.CharField(max_length=500)
    api_key_env = models.CharField(max_length=200, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["base_url", "api_key_env"], name="allowed_once")]


class ApiToken(models.Model):
    """Deleted when revoked. Only the token's digest is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=200)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(null=True)


class RateCount(models.Model):
    """How often something was tried in the current window. All processes share it."""

    key = models.CharField(max_length=64, unique=True)
    count = models.PositiveIntegerField(default=0)
    resets_at = models.DateTimeField(db_index=True)


class Submission(models.Model):
    """A dashboard form that was sent, kept for a day so that sending it again does nothing more."""

    key = models.CharField(max_length=64, unique=True)
    location = models.TextField(blank=True)  # Where it led. Empty while it is being carried out.
    sent_at = models.DateTimeField(default=timezone.now, db_index=True)


# The job ledger: every model call that is to be made, every attempt at it, and what results share.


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


# Long work that calls no model, and the files that it reads and writes.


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
