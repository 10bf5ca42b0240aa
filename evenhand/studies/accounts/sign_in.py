"""Ways into an existing account. Whoever can run a command on the server is its administrator."""

import math
from datetime import timedelta

from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.studies.accounts.rate_limits import count_attempt, forget_attempts
from evenhand.studies.models import ApiToken, SignInLink, User
from evenhand.studies.tokens import digest, new_token

LIFETIME = timedelta(hours=24)
MOST_GUESSES = 10
GUESS_SECONDS = 15 * 60


class TooManyGuessesError(InputError):
    pass


def administrator() -> User:
    first = User.objects.filter(is_admin=True, is_active=True).order_by("pk").first()
    return first or User.objects.create(username="admin", is_admin=True, password=make_password(None))


def plain_username(typed: str) -> str:
    """Return a name as it is stored, so that a phone's capital letter is no other account."""
    return User.normalize_username(typed).strip().lower()


def check_password(username: str, password: str) -> User | None:
    """Return the user if the password is right.

    A name that nobody has is counted, timed and answered like any other.
    """
    username = plain_username(username)
    if wait := count_attempt(_guesses(username), limit=MOST_GUESSES, seconds=GUESS_SECONDS):
        raise TooManyGuessesError(
            f"There were too many attempts for this username. Try again in {math.ceil(wait / 60)} min."
        )
    user = authenticate(username=username, password=password)
    if not isinstance(user, User):
        return None
    forget_attempts(_guesses(username))
    return user


def change_password(user: User, password: str) -> None:
    """Set a new password, which ends the account's sessions and spends its links."""
    user.set_password(password)  # Slow on purpose, so before the transaction takes its lock.
    _store_password(user)


def create_link(user: User, *, reset_by: User | None = None, token: str = "") -> str:
    """Make a one-time sign-in link.

    With `reset_by`, an administrator, it asks for a new password and opening it does not spend it.
    """
    token = token or new_token()
    if reset_by:
        SignInLink.objects.filter(user=user, reset_by__isnull=False).delete()
    expires_at = timezone.now() + LIFETIME
    SignInLink.objects.create(user=user, reset_by=reset_by, digest=digest(token), expires_at=expires_at)
    return reset_link(token) if reset_by else settings.PUBLIC_URL + reverse("sign-in-link", args=[token])


def reset_link(token: str) -> str:
    return settings.PUBLIC_URL + reverse("reset-password", args=[token])


def redeem_link(token: str) -> User | None:
    link = _live_links(token).filter(reset_by=None).first()
    # Of two simultaneous uses, only the one that deletes the row gets in.
    return link.user if link and link.delete()[0] else None


def find_reset_link(token: str) -> SignInLink | None:
    return _live_links(token).filter(reset_by__is_admin=True, reset_by__is_active=True).first()


def reset_password(link: SignInLink, password: str) -> bool:
    """Set a new password through a link. Return False if the link was spent meanwhile."""
    link.user.set_password(password)
    with transaction.atomic():
        if spent := bool(link.delete()[0]):
            _store_password(link.user)
    return spent


@transaction.atomic
def _store_password(user: User) -> None:
    user.save(update_fields=["password"])
    SignInLink.objects.filter(user=user).delete()
    forget_attempts(_guesses(user.username))


def _live_links(token: str) -> QuerySet[SignInLink]:
    return SignInLink.objects.filter(
        digest=digest(token), expires_at__gt=timezone.now(), user__is_active=True
    )


def _guesses(username: str) -> str:
    return f"password {username}"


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
