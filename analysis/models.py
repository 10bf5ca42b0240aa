"""What a model made of participants' text, and the plan that a study registered."""

from functools import cached_property
from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Result, Study
from evenhand.studies.tokens import digest
from generation.models import Unit
from surveys.models import Assignment


class TextReview(Result):
    """A judge's label for one block's comment. It can flag, and never excludes."""

    GIVEN = ~models.Q(label="")
    ENDPOINT_FIELDS = ("judge",)

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="text_reviews")
    judge = models.CharField(max_length=200)
    label = models.CharField(max_length=20, blank=True, help_text="Blank until its job is done.")

    class Meta(Result.Meta):
        default_related_name = "text_review"


class Comment(models.Model):
    """Ties a block's comment to the unit that holds its screened text."""

    assignment = models.OneToOneField(Assignment, models.CASCADE, related_name="comment")
    unit = models.OneToOneField(Unit, models.CASCADE, related_name="comment")


class ThemeDraft(Result):
    """The themes that a model drafted from a sample of comments."""

    GIVEN = models.Q(themes__isnull=False)
    ENDPOINT_FIELDS = ()

    themes = models.JSONField(null=True, help_text="Null until its job is done.")

    class Meta(Result.Meta):
        default_related_name = "theme_draft"


class DraftedFrom(models.Model):
    """A comment that a draft's call quotes."""

    draft = models.ForeignKey(ThemeDraft, models.CASCADE, related_name="quoted")
    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="drafts")


class Registration(models.Model):
    """The plan that a researcher pre-registered. The report lists what differs from it."""

    study = models.OneToOneField(Study, models.CASCADE, related_name="registration")
    definition = models.TextField(help_text="As JSON, with stand-ins for its codes and addresses.")
    participants = models.PositiveIntegerField(null=True, help_text="The planned sample size.")
    options = models.JSONField(help_text="The report's covariates, replicates, seed and min_ratings.")
    earlier_participants = models.PositiveIntegerField(help_text="The real ones who had already begun.")
    created_at = models.DateTimeField(default=timezone.now)

    @cached_property
    def spec(self) -> ApprovalSpec:
        return ApprovalSpec.model_validate_json(self.definition)

    @property
    def digest(self) -> str:
        return digest(self.definition)

    @property
    def sample_size(self) -> int | None:
        return self.participants or self.spec.max_participants


@receiver(post_delete, sender=Comment)
def delete_unit(instance: Comment, **details: Any) -> None:
    """Its labels, samples and calls go with it."""
    Unit.objects.filter(pk=instance.unit_id).delete()


@receiver(post_delete, sender=DraftedFrom)
def delete_draft(instance: DraftedFrom, **details: Any) -> None:
    ThemeDraft.objects.filter(pk=instance.draft_id).delete()


@receiver(post_delete, sender=ThemeDraft)
@receiver(post_delete, sender=TextReview)
def delete_calls(instance: TextReview | ThemeDraft, **details: Any) -> None:
    """The job's attempts quote the participant, so they go when the participant does."""
    from evenhand.ledger.leases import delete_jobs  # The ledger is slow to import.

    if instance.job_id:
        delete_jobs([instance.job_id])
