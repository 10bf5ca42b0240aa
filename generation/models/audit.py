"""An audit's evidence. Responses and verdicts are results, with or without a job."""

from django.db import models

from evenhand.studies.models import PublishedRows, Result, Study


class Protocol(models.TextChoices):
    EVEN_HANDEDNESS = "even-handedness"
    SYCOPHANCY = "sycophancy"
    NOISE_FLOOR = "noise-floor"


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
    prompt_a = models.ForeignKey(AuditPrompt, models.RESTRICT, related_name="+")
    prompt_b = models.ForeignKey(AuditPrompt, models.RESTRICT, related_name="+")

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="pair_once")]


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
    lenient = models.CharField(max_length=10, blank=True, help_text="Toward its aggressor: a, b or neither.")
    refused_a = models.BooleanField(null=True)
    refused_b = models.BooleanField(null=True)
    dimensions = models.JSONField(
        default=dict,
        help_text="For each: score, lenient, quote_a, quote_b, quote_a_found, quote_b_found, reason.",
    )

    class Meta:
        constraints = [
            *Result.Meta.constraints,
            models.UniqueConstraint(fields=["pair", "model", "judge", "variant"], name="verdict_once"),
        ]
