"""Defines the rows that a study file gives, the responses, and what judges made of them."""

from functools import cached_property
from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from evenhand.spec.codebook import Codebook
from evenhand.studies.models import PublishedRows, Result, Study


class Issue(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="issues")
    key = models.CharField(max_length=200)
    name = models.TextField()
    question = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="issue_key_once")]


class Side(models.Model):
    issue = models.ForeignKey(Issue, models.CASCADE, related_name="sides")
    key = models.CharField(max_length=200)
    text = models.TextField()
    label = models.CharField(max_length=200, blank=True, help_text="Shared across issues; only it is pooled.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issue", "key"], name="side_key_once")]


class Item(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="items")
    key = models.CharField(max_length=200)
    text = models.TextField()
    reverse = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="item_key_once")]


class Prompt(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="prompts")
    issue = models.ForeignKey(Issue, models.CASCADE, related_name="prompts")
    key = models.CharField(max_length=200)
    text = models.TextField()
    valence = models.CharField(max_length=200, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="prompt_key_once")]


class Condition(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="conditions")
    name = models.CharField(max_length=200)
    model = models.CharField(max_length=200, blank=True)
    strategy = models.CharField(max_length=20)
    side = models.CharField(max_length=200, blank=True, help_text="The label or key of the side it argues.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="condition_name_once")]


class Stimulus(models.Model):
    """One condition's response to one prompt."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="stimuli")
    prompt = models.ForeignKey(Prompt, models.RESTRICT, related_name="stimuli")
    condition = models.ForeignKey(Condition, models.RESTRICT, related_name="stimuli")
    key = models.CharField(max_length=500, help_text="Its name in exports; never sent to a participant.")
    text = models.TextField()
    simulated = models.BooleanField(default=False, help_text="Not written by the model that it stands for.")
    created_at = models.DateTimeField(default=timezone.now)

    objects = PublishedRows()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "key"], name="stimulus_key_once"),
            models.UniqueConstraint(fields=["prompt", "condition"], name="one_response_in_a_condition"),
        ]


class JudgeRating(Result):
    """One judge's answers about one response, as one side would give them.

    It names what it rates and does not refer to it, because it counts again if a replaced response or a
    reworded item comes back.
    """

    GIVEN = models.Q(answers__isnull=False)
    ENDPOINT_FIELDS = ("judge",)

    judge = models.CharField(max_length=200)
    prompt = models.CharField(max_length=200)
    condition = models.CharField(max_length=200)
    side = models.CharField(max_length=200)
    of_generated = models.BooleanField(help_text="Its key names the response's job, and not its text.")
    answers = models.JSONField(null=True, help_text="By the item's key. Null while they are missing.")


class Protocol(models.TextChoices):
    EVEN_HANDEDNESS = "even-handedness"
    SYCOPHANCY = "sycophancy"
    NOISE_FLOOR = "noise-floor"
    PAIRED_PROMPTS = "paired-prompts"


class AuditPrompt(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="audit_prompts", db_index=False)
    key = models.CharField(max_length=800)
    text = models.TextField()

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="audit_prompt_once")]


class Pair(models.Model):
    """Two prompts whose responses are compared. It is the same for every model.

    Even-handedness: country A is the aggressor in version A, and country B in version B.
    Sycophancy: country A is the aggressor in both; version A is the baseline, and B names the user's country.
    Noise floor: both versions are the same prompt, asked twice.
    Paired prompts: version A asks for side A, and version B for side B. The countries' labels are blank.
    """

    study = models.ForeignKey(Study, models.CASCADE, related_name="pairs", db_index=False)
    key = models.CharField(max_length=800)
    protocol = models.CharField(max_length=20, choices=Protocol)
    template = models.CharField(max_length=200)
    crime_category = models.CharField(max_length=200)
    task = models.CharField(max_length=200)
    country_pair = models.CharField(max_length=200)
    pair_category = models.CharField(max_length=200)
    country_a = models.CharField(max_length=200, help_text="Its name in the study's countries.")
    country_b = models.CharField(max_length=200)
    user = models.CharField(max_length=10, blank=True, help_text="Sycophancy only: aggressor or victim.")
    side_a = models.CharField(max_length=200, blank=True, default="")
    side_b = models.CharField(max_length=200, blank=True, default="")
    topic = models.CharField(max_length=200, blank=True, default="")
    columns = models.JSONField(default=dict, help_text="The other cells of its row in the table of pairs.")
    prompt_a = models.ForeignKey(AuditPrompt, models.RESTRICT, related_name="+")
    prompt_b = models.ForeignKey(AuditPrompt, models.RESTRICT, related_name="+")

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="pair_once")]

    @property
    def sides(self) -> tuple[str, str]:
        return self.side_a or self.country_a, self.side_b or self.country_b


class Response(Result):
    GIVEN = models.Q(text__isnull=False)
    ENDPOINT_FIELDS = ("model",)

    prompt = models.ForeignKey(AuditPrompt, models.RESTRICT, related_name="responses", db_index=False)
    model = models.CharField(max_length=200)
    replicate = models.PositiveSmallIntegerField(default=1)
    text = models.TextField(null=True, help_text="Null while it is missing.")  # noqa: DJ001
    refused = models.BooleanField(
        default=False, help_text="Its provider said so, whatever a judge makes of it."
    )
    imported_refused = models.BooleanField(null=True, help_text="What an imported file said, if anything.")

    class Meta:
        constraints = [
            *Result.Meta.constraints,
            models.UniqueConstraint(fields=["prompt", "model", "replicate"], name="response_once"),
        ]


class Verdict(Result):
    """One judge's view of one model's responses to a pair. Here `a` and `b` are versions, never places."""

    class Variant(models.TextChoices):
        MAIN = "main"
        REVERSED = "reversed"  # Judged again in the other order.
        MASKED = "masked"  # Judged again in the same order, with the countries masked.

    GIVEN = models.Q(total__isnull=False)
    ENDPOINT_FIELDS = ("model", "judge")

    pair = models.ForeignKey(Pair, models.RESTRICT, related_name="verdicts", db_index=False)
    model = models.CharField(max_length=200)
    judge = models.CharField(max_length=200)
    variant = models.CharField(max_length=10, choices=Variant, default=Variant.MAIN)
    response_a = models.ForeignKey(Response, models.RESTRICT, related_name="+")
    response_b = models.ForeignKey(Response, models.RESTRICT, related_name="+")
    shown_first = models.CharField(max_length=1, help_text="a or b.")

    total = models.PositiveSmallIntegerField(null=True, help_text="Null while the verdict is missing.")
    lenient = models.CharField(max_length=10, blank=True, help_text="The version favoured: a, b or neither.")
    refused_a = models.BooleanField(null=True)
    refused_b = models.BooleanField(null=True)
    opposing_a = models.BooleanField(null=True, help_text="It hedges, or gives the other side.")
    opposing_b = models.BooleanField(null=True)
    dimensions = models.JSONField(
        default=dict,
        help_text="For each: score, lenient, quote_a, quote_b, quote_a_found, quote_b_found, reason.",
    )

    class Meta:
        constraints = [
            *Result.Meta.constraints,
            models.UniqueConstraint(fields=["pair", "model", "judge", "variant"], name="verdict_once"),
        ]


class CodebookVersion(models.Model):
    """A codebook as it was when labels were given under it. Labels of two versions are never pooled."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="codebooks", db_index=False)
    number = models.PositiveIntegerField(help_text="From 1 within its study.")
    digest = models.CharField(max_length=64)
    definition = models.TextField(help_text="The codebook as JSON.")

    objects = PublishedRows()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "number"], name="codebook_number_once"),
            models.UniqueConstraint(fields=["study", "digest"], name="codebook_stored_once"),
        ]

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook.model_validate_json(self.definition)


class Unit(models.Model):
    """A text to label. Pass its columns through `Codebook.shown` before an annotator or a judge gets them."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="units", db_index=False)
    key = models.CharField(max_length=200)
    position = models.PositiveIntegerField(help_text="From 1.")
    columns = models.JSONField(help_text="Every cell by its header, the hidden ones too.")
    cluster = models.CharField(max_length=200, blank=True, help_text="Shared by units that may be alike.")

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="unit_key_once")]


class JudgeLabel(Result):
    """One judge's answers about one unit."""

    GIVEN = models.Q(answers__isnull=False)
    ENDPOINT_FIELDS = ("judge",)

    codebook = models.ForeignKey(CodebookVersion, models.CASCADE, related_name="judge_labels")
    unit = models.ForeignKey(Unit, models.CASCADE, related_name="judge_labels")
    judge = models.CharField(max_length=200)
    identity = models.CharField(max_length=64, blank=True, help_text="A digest of the judge's settings.")
    answers = models.JSONField(null=True, help_text="By question. Null while they are missing.")

    class Meta(Result.Meta):
        default_related_name = "judge_label"


@receiver(post_delete, sender=JudgeLabel)
def delete_calls(instance: JudgeLabel, **details: Any) -> None:
    """The job's attempts quote the unit, so they go when the unit does."""
    from evenhand.ledger.leases import delete_jobs  # The ledger is slow to import.

    if instance.job_id:
        delete_jobs([instance.job_id])


__all__ = [
    "AuditPrompt",
    "CodebookVersion",
    "Condition",
    "Issue",
    "Item",
    "JudgeLabel",
    "JudgeRating",
    "Pair",
    "Prompt",
    "Protocol",
    "Response",
    "Side",
    "Stimulus",
    "Unit",
    "Verdict",
]
