"""What the server lets people do: which endpoints, which API tokens, and how often."""

from django.db import models
from django.utils import timezone

from evenhand.studies.models.study import User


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
