"""Accounts, and what the server lets people do: which endpoints, which API tokens, and how often."""

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone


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
