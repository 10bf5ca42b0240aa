"""API tokens: made once, stored as digests, and worth only what their user may do."""

from datetime import timedelta

from django.utils import timezone

from evenhand.studies.models import ApiToken, User
from evenhand.studies.tokens import digest, new_token

PREFIX = "evh_"  # Lets a secret scanner recognise one.
USE_NOTED_EVERY = timedelta(minutes=1)


def create_token(user: User, name: str, token: str = "") -> str:
    secret = PREFIX + (token or new_token())
    user.api_tokens.create(name=name, digest=digest(secret))
    return secret


def use_token(secret: str) -> User | None:
    stored = ApiToken.objects.filter(digest=digest(secret), user__is_active=True)
    token, now = stored.select_related("user").first(), timezone.now()
    if token and (token.used_at is None or token.used_at < now - USE_NOTED_EVERY):
        ApiToken.objects.filter(pk=token.pk).update(used_at=now)
    return token.user if token else None
