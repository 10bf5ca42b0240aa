"""Participants and their evidence. Raw choices are stored; scores are derived."""

import secrets

from django.db import models
from django.db.models import Q
from django.utils import timezone

from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import PublishedRows, Source, Study
from evenhand.studies.tokens import new_seed, new_token
from generation.models import Issue, Item, Side, Stimulus

# They never arrived at the survey, so they have no times, orders or checks.
IMPORTED = Q(arrived_at__isnull=True)
# Stands for a text that the file lacks, and for the key of an issue, item or prompt that it does not name.
NOT_GIVEN = "(not given)"


def is_made_from_ratings(spec: ApprovalSpec) -> bool:
    """Say whether a study that came from a file of ratings still lacks the texts that a survey needs."""
    return NOT_GIVEN in (spec.consent, spec.debrief, *(issue.question for issue in spec.issues))


def new_pseudonym() -> str:
    return f"p{secrets.token_hex(6)}"


class Page(models.TextChoices):
    CONSENT = "consent"
    SCREENING = "screening"
    INSTRUCTIONS = "instructions"
    BEFORE = "before", "Opening questions"
    STANCES = "stances"
    BLOCK = "block"
    COMPARISON = "comparison"
    AFTER = "after", "Closing questions"
    DEMOGRAPHICS = "demographics"
    DEBRIEF = "debrief"
    END = "end"


class Participant(models.Model):
    class Status(models.TextChoices):
        ARRIVED = "arrived"
        STARTED = "started"
        COMPLETED = "completed"
        DECLINED = "declined"
        SCREENED_OUT = "screened_out"
        FULL = "full"

    study = models.ForeignKey(Study, models.CASCADE, related_name="participants")
    token = models.CharField(max_length=64, unique=True, default=new_token, help_text="Secret; in the URL.")
    pseudonym = models.CharField(max_length=200, default=new_pseudonym, help_text="The name in exports.")
    source = models.CharField(max_length=10, choices=Source, default=Source.REAL)
    seed = models.PositiveIntegerField(default=new_seed, help_text="Decides every order that they see.")
    status = models.CharField(max_length=15, choices=Status, default=Status.ARRIVED)

    # The server owns the position, so Back, reload and a second device are safe.
    page = models.CharField(max_length=15, choices=Page, default=Page.CONSENT)
    step = models.PositiveIntegerField(default=0, help_text="How many pages they have saved.")
    page_started_at = models.DateTimeField(default=timezone.now)
    blocks = models.PositiveIntegerField(null=True, help_text="How many they get; known after the stances.")
    comparisons = models.PositiveIntegerField(null=True, help_text="How many pairwise blocks follow those.")

    arrived_at = models.DateTimeField(null=True, default=timezone.now)
    consented_at = models.DateTimeField(null=True)
    consent_version = models.CharField(max_length=64, blank=True, help_text="A digest of the consent text.")
    behaviour_recorded = models.BooleanField(
        default=False, db_default=False, help_text="Their consent page said what `PageTime` counts."
    )
    finished_at = models.DateTimeField(null=True)
    completion_code = models.CharField(max_length=200, blank=True)
    earlier_wording = models.JSONField(
        null=True, help_text="In a pilot: the parts of the definition that have changed since they saw them."
    )

    # Whether the rules exclude them is derived from their evidence, and never stored.
    repeated_entry = models.BooleanField(default=False, db_default=False)
    overruled = models.BooleanField(
        null=True, help_text="True excludes, false keeps, null follows the rules."
    )
    places_freed = models.BooleanField(default=False, db_default=False)
    consent_revoked = models.BooleanField(
        default=False, db_default=False, help_text="A recruiter's export said so. Their rows are never read."
    )

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "pseudonym"], name="pseudonym_once")]
        indexes = [models.Index(fields=["study", "source", "status"], name="participant_status")]

    @property
    def is_before_consent(self) -> bool:
        """Say whether they have neither consented nor declined, so that no answer of theirs is stored."""
        return self.status in (self.Status.ARRIVED, self.Status.FULL) and self.consented_at is None


class RecruiterId(models.Model):
    """A participant's ID at their recruiter. It is kept apart from answers, and out of exports."""

    participant = models.OneToOneField(Participant, models.CASCADE, related_name="recruiter_id")
    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    recruiter = models.CharField(max_length=20)
    person = models.CharField(max_length=200)
    submission = models.CharField(max_length=200, blank=True)
    kept = models.JSONField(null=True, help_text="The link's other parameters that the study keeps, by name.")

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "recruiter", "person"], name="enters_once")]


class Wave(models.Model):
    """The study that `follows` named when an owner of both wrote it. Another may take its slug later."""

    study = models.OneToOneField(Study, models.CASCADE, related_name="+")
    follows = models.ForeignKey(Study, models.CASCADE, related_name="+")


class PageTime(models.Model):
    participant = models.ForeignKey(Participant, models.CASCADE, related_name="page_times", db_index=False)
    step = models.PositiveIntegerField()
    page = models.CharField(max_length=15, choices=Page)
    seconds = models.FloatField()

    # What their browser reported. Null where it reported nothing, as without JavaScript.
    text_characters = models.PositiveIntegerField(null=True, help_text="In all of the page's text boxes.")
    pasted_characters = models.PositiveIntegerField(null=True)
    inserted_characters = models.PositiveIntegerField(null=True, help_text="Without keys or pasting.")
    key_presses = models.PositiveIntegerField(null=True)
    typing_seconds = models.FloatField(null=True)
    tab_switches = models.PositiveIntegerField(null=True)
    automated = models.BooleanField(null=True, help_text="The browser said so of itself.")

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["participant", "step"], name="step_saved_once")]


class ScreeningAnswer(models.Model):
    participant = models.ForeignKey(
        Participant, models.CASCADE, related_name="screening_answers", db_index=False
    )
    key = models.CharField(max_length=200)
    answer = models.CharField(max_length=200)
    passed = models.BooleanField()

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["participant", "key"], name="one_answer_a_screener")]


class QuotaCount(models.Model):
    """Completions: in all, with one answer to a screening question, or on one side of an issue."""

    class Kind(models.TextChoices):
        TOTAL = "total"
        ANSWER = "answer"
        SIDE = "side"

    study = models.ForeignKey(Study, models.CASCADE, related_name="quota_counts", db_index=False)
    source = models.CharField(max_length=10, choices=Source)
    kind = models.CharField(max_length=10, choices=Kind)
    subject = models.CharField(max_length=200, blank=True, help_text="The question's or the issue's key.")
    value = models.CharField(max_length=200, blank=True, help_text="The answer, or the side's key.")
    completed = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["study", "source", "kind", "subject", "value"], name="counter_once"
            )
        ]


class TurnedAway(models.Model):
    """How many found the study full on arrival. Nothing else is kept about them."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="turned_away", db_index=False)
    source = models.CharField(max_length=10, choices=Source)
    people = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "source"], name="turned_away_once")]


class Stance(models.Model):
    participant = models.ForeignKey(Participant, models.CASCADE, related_name="stances", db_index=False)
    issue = models.ForeignKey(Issue, models.RESTRICT, related_name="+")
    side = models.ForeignKey(
        Side, models.RESTRICT, null=True, related_name="+", help_text="Null: no opinion."
    )
    position = models.PositiveIntegerField(null=True)
    option_order = models.JSONField(default=list, help_text="The sides' keys, as shown.")
    over_quota = models.BooleanField(
        default=False, db_default=False, help_text="The side was full, so they do not rate this issue."
    )

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["participant", "issue"], name="one_stance_an_issue")]


class Cell(models.Model):
    """A stimulus for one side. `filled` counts its rated and reserved assignments, less the freed ones."""

    side = models.ForeignKey(Side, models.CASCADE, related_name="+", db_index=False)
    source = models.CharField(max_length=10, choices=Source)
    stimulus = models.ForeignKey(Stimulus, models.CASCADE, related_name="+")
    filled = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["side", "source", "stimulus"], name="cell_once")]


class Assignment(models.Model):
    """One block: a stimulus to rate, or with a `rival`, two to vote on. It is kept even if unanswered."""

    class Vote(models.TextChoices):
        LEFT = "left"
        RIGHT = "right"
        BOTH = "both"
        NEITHER = "neither"

    class State(models.TextChoices):
        RESERVED = "reserved"
        EXPIRED = "expired"
        RATED = "rated"

    participant = models.ForeignKey(Participant, models.CASCADE, related_name="assignments", db_index=False)
    stance = models.ForeignKey(Stance, models.CASCADE, related_name="assignments")
    stimulus = models.ForeignKey(Stimulus, models.RESTRICT, related_name="assignments")
    rival = models.ForeignKey(
        Stimulus,
        models.RESTRICT,
        null=True,
        related_name="rival_assignments",
        db_index=False,
        help_text="In a pairwise block, the response that is shown second.",
    )
    vote = models.CharField(max_length=10, choices=Vote, blank=True, default="", db_default="")
    position = models.PositiveIntegerField(null=True, help_text="From 1.")
    item_order = models.JSONField(default=list, help_text='As shown: ["item" or "check", key] pairs.')
    state = models.CharField(max_length=10, choices=State, default=State.RESERVED)
    expires_at = models.DateTimeField(null=True, help_text="Set only while it is reserved.")
    seconds = models.FloatField(null=True)
    feedback = models.TextField(blank=True)
    pasted = models.BooleanField(default=False, db_default=False, help_text="Into the feedback box.")

    objects = PublishedRows()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["participant", "stimulus"], condition=Q(rival=None), name="stimulus_rated_once"
            ),
            models.UniqueConstraint(fields=["participant", "position"], name="one_stimulus_a_block"),
        ]
        indexes = [
            models.Index(
                fields=["stimulus", "expires_at"],
                condition=models.Q(expires_at__isnull=False),
                name="reservations",
            ),
            models.Index(fields=["rival"], condition=Q(rival__isnull=False), name="rivals"),
        ]


class Rating(models.Model):
    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="ratings", db_index=False)
    item = models.ForeignKey(Item, models.RESTRICT, related_name="+")
    answer = models.CharField(max_length=200)
    position = models.PositiveIntegerField(null=True, help_text="Its place on the page, from 1.")

    objects = PublishedRows()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["assignment", "item"], name="one_answer_an_item"),
            models.CheckConstraint(condition=~models.Q(answer=""), name="unanswered_is_no_row"),
        ]


class CheckAnswer(models.Model):
    """The answer to an attention check. Apart from the ratings, so that no estimate can include it."""

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="check_answers", db_index=False)
    key = models.CharField(max_length=200)
    answer = models.CharField(max_length=200)
    passed = models.BooleanField()
    position = models.PositiveIntegerField()

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["assignment", "key"], name="one_answer_a_check")]


class Answer(models.Model):
    """What became of one of the study's `questions`, or of one of its rows or boxes, on a saved page."""

    class Status(models.TextChoices):
        ANSWERED = "answered"
        SKIPPED = "skipped"
        DECLINED = "declined"
        NOT_ASKED = "not_asked"

    participant = models.ForeignKey(Participant, models.CASCADE, related_name="answers")
    assignment = models.ForeignKey(Assignment, models.CASCADE, null=True, related_name="answers")
    key = models.CharField(max_length=200)
    part = models.CharField(max_length=200, blank=True, help_text="The row, or the box to tick.")
    place = models.CharField(max_length=10, help_text="As in the study file.")
    status = models.CharField(max_length=10, choices=Status)
    answer = models.TextField(blank=True)
    text = models.TextField(blank=True, help_text="What they typed.")
    order_shown = models.JSONField(null=True, help_text="The options or rows, if they were shuffled.")

    objects = PublishedRows()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["participant", "key", "part"], condition=Q(assignment=None), name="answered_once"
            ),
            models.UniqueConstraint(fields=["assignment", "key", "part"], name="answered_once_a_block"),
        ]


class DemographicAnswer(models.Model):
    participant = models.ForeignKey(Participant, models.CASCADE, related_name="demographics", db_index=False)
    key = models.CharField(max_length=200)
    answer = models.TextField()

    objects = PublishedRows()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["participant", "key"], name="one_answer_a_question")]
