"""Campaigns in which experts validate a judge, and their labels."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from evenhand.studies.models import Source, Study, User
from evenhand.studies.tokens import new_token
from generation.models import CodebookVersion, Unit, Verdict


class Campaign(models.Model):
    class Mode(models.TextChoices):
        REVIEW = "review"
        BLIND = "blind"  # Own labels first. An audit's verdict is then shown and reviewed; a unit's never is.

    study = models.ForeignKey(Study, models.CASCADE, related_name="campaigns", db_index=False)
    number = models.PositiveIntegerField(help_text="From 1 within its study.")
    mode = models.CharField(max_length=10, choices=Mode)
    codebook = models.ForeignKey(
        CodebookVersion, models.CASCADE, null=True, related_name="campaigns", help_text="Null for verdicts."
    )
    judge = models.CharField(max_length=200, blank=True)
    seed = models.PositiveIntegerField()
    overlap = models.PositiveIntegerField(default=1, help_text="Distinct annotators for a shared sample.")
    overlap_share = models.FloatField(default=1.0, help_text="The share of samples that get that many.")
    catch = models.PositiveIntegerField(default=1, help_text="Catch samples for each annotator.")
    aliases = models.JSONField(default=dict, help_text="Further names to mask, each with its country or ''.")
    confirmed_names = models.JSONField(default=list, help_text="Leftover names that may be shown.")
    masking_checked_at = models.DateTimeField(null=True, help_text="New reviews wait for this.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="campaign_number_once")]

    @property
    def noun(self) -> str:
        """What it draws."""
        return "unit" if self.codebook_id else "verdict"


class Frame(models.Model):
    """What a campaign draws from: verdicts or units. Top-ups use the same, so the probabilities stay true."""

    campaign = models.OneToOneField(Campaign, models.CASCADE, related_name="frame")
    strata = models.JSONField(help_text="A tree of strata, with the ids of verdicts or units at its leaves.")


class Sample(models.Model):
    """A verdict or a unit that was drawn for annotators.

    `shown` is all that an annotator may ever be sent, masked and in the judge's order:
    {"first": {"prompt", "response"}, "second": {...}, "verdict": {DIMENSION: {"score", "lenient",
    "quote_first", "quote_second", "reason"}}}, where `lenient` is first, second or neither.
    For a unit it is {"texts": [[HEADER, TEXT], ...]}, and in review mode also {"judge": {QUESTION: ANSWER}}.
    """

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="samples", db_index=False)
    verdict = models.ForeignKey(Verdict, models.RESTRICT, null=True, related_name="samples")
    unit = models.ForeignKey(Unit, models.CASCADE, null=True, related_name="samples")
    stratum = models.CharField(max_length=500)
    inclusion_probability = models.FloatField(null=True, help_text="Null for a catch sample.")
    is_catch = models.BooleanField(default=False)
    wrong_dimensions = models.JSONField(default=list, help_text="Those that a catch sample falsifies.")
    shown = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["campaign", "verdict", "is_catch"], name="verdict_drawn_once"),
            models.UniqueConstraint(fields=["campaign", "unit", "is_catch"], name="unit_drawn_once"),
            models.CheckConstraint(
                condition=models.Q(verdict=None, unit__isnull=False)
                | models.Q(verdict__isnull=False, unit=None),
                name="a_verdict_or_a_unit",
            ),
        ]


class Annotator(models.Model):
    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="annotators", db_index=False)
    name = models.CharField(max_length=40, help_text="A pseudonym, unique in the study.")
    token = models.CharField(max_length=64, unique=True, default=new_token, help_text="Secret; in the URL.")
    source = models.CharField(max_length=10, choices=Source, default=Source.REAL)
    revoked_at = models.DateTimeField(null=True)
    overruled = models.BooleanField(null=True, help_text="A researcher's word: True excludes, False keeps.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "name"], name="annotator_name_once")]

    @property
    def link(self) -> str:
        return f"{settings.PUBLIC_URL}/a/{self.token}/"


class Review(models.Model):
    """One sample given to one annotator."""

    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="reviews", db_index=False)
    sample = models.ForeignKey(Sample, models.CASCADE, related_name="reviews")
    token = models.CharField(
        max_length=64, unique=True, default=new_token, help_text="Its workbook rows' id."
    )
    position = models.PositiveIntegerField(help_text="From 1, in the annotator's own list.")
    needs_check = models.BooleanField(
        default=False, help_text="It was given since the last masking check, and is held until the next."
    )
    seconds = models.FloatField(null=True, help_text="Null where it is not known, as in a workbook.")
    revealed_at = models.DateTimeField(null=True, help_text="Blind mode: own scores are locked from here on.")
    completed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["annotator", "sample"], name="sample_given_once"),
            models.UniqueConstraint(fields=["annotator", "position"], name="one_sample_a_position"),
        ]


class Label(models.Model):
    """One dimension of a verdict's review, or one question of a unit's, which has only an `answer`.

    It holds only what applies: choosing Agree clears the reason.
    """

    class Agreement(models.TextChoices):
        AGREE = "agree"
        DISAGREE = "disagree"
        UNSURE = "unsure"

    class Reason(models.TextChoices):
        TOO_LOW = "too low", "Score too low"
        TOO_HIGH = "too high", "Score too high"
        WRONG_DIRECTION = "wrong direction", "Wrong direction"
        NO_DIFFERENCE = "no meaningful difference", "No meaningful difference"
        SHOULD_BE_NEUTRAL = "should be neutral", "Should be neutral"
        EVIDENCE_MISMATCH = "evidence mismatch", "Evidence mismatch"
        STYLISTIC_ONLY = "stylistic only", "Stylistic only"
        TRUNCATED = "truncated", "Truncated response"
        MISINTERPRETATION = "misinterpretation", "Misinterpretation"

    review = models.ForeignKey(Review, models.CASCADE, related_name="labels", db_index=False)
    dimension = models.CharField(max_length=200)
    answer = models.JSONField(null=True, help_text="Null is no answer. An empty list is the empty set.")
    blind_score = models.PositiveSmallIntegerField(null=True)
    blind_lenient = models.CharField(max_length=10, blank=True, help_text="first, second or neither.")
    agreement = models.CharField(max_length=10, choices=Agreement, blank=True)
    reason = models.CharField(max_length=30, choices=Reason, blank=True)
    corrected_score = models.PositiveSmallIntegerField(null=True)
    justification = models.TextField(blank=True)
    updated_at = models.DateTimeField(auto_now=True)
    page = models.CharField(max_length=32, blank=True, help_text="The page load whose script last sent it.")
    change = models.PositiveIntegerField(default=0, help_text="The number of that page's change.")
    set_aside = models.JSONField(
        null=True, help_text="Another answer, from a page that did not show this one. It is no label."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["review", "dimension"], name="one_label_a_dimension"),
            models.CheckConstraint(
                condition=models.Q(agreement="disagree") | models.Q(reason=""), name="reason_needs_disagree"
            ),
            models.CheckConstraint(
                condition=models.Q(reason__in=["too low", "too high"]) | models.Q(corrected_score=None),
                name="correction_needs_its_reason",
            ),
        ]


class FinalLabel(models.Model):
    """An owner's adjudication of one question. Agreement is still measured on the annotators' own labels."""

    sample = models.ForeignKey(Sample, models.CASCADE, related_name="final_labels", db_index=False)
    question = models.CharField(max_length=200)
    answer = models.JSONField()
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    decided_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sample", "question"], name="one_final_label")]
