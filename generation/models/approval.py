"""An approval study: rows made from its study file, its responses, and its judges' ratings."""

from django.db import models
from django.utils import timezone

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
