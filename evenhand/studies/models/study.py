"""Studies, their members and event log, and the record of what has been erased for good."""

from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.kinds import KINDS, Feature, kind_of, kinds_with
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.labelling import LabellingSpec
from evenhand.spec.study_file import StudySpec
from evenhand.studies.models.accounts import User
from evenhand.studies.models.hidden import VisibleRows
from evenhand.studies.tokens import digest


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
