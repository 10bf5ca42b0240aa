"""One-time links that make an account or give a role in a study. The set-up link is the first of them."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.studies.models import Invitation, Membership, Study, User
from evenhand.studies.tokens import digest, new_token

LIFETIME = timedelta(days=7)
SET_UP_LIFETIME = timedelta(hours=24)
TAKEN = "Someone has this username already. Choose another, or sign in if it is you."


class SpentInvitationError(InputError):
    pass


@transaction.atomic
def create_set_up_link() -> str:
    """Make the link for the first account.

    It replaces any earlier one, and works until there is an account.
    """
    Invitation.objects.filter(invited_by=None).delete()
    token = new_token()
    Invitation.objects.create(digest=digest(token), expires_at=timezone.now() + SET_UP_LIFETIME)
    return settings.PUBLIC_URL + reverse("set-up", args=[token])


@transaction.atomic
def invite(by: User, note: str = "", study: Study | None = None, role: str = "", token: str = "") -> str:
    token, now = token or new_token(), timezone.now()
    Invitation.objects.filter(expires_at__lte=now).delete()
    Invitation.objects.create(
        invited_by=by, note=note, study=study, role=role, digest=digest(token), expires_at=now + LIFETIME
    )
    if study:
        study.log("invite", by, role=role)
    return invitation_link(token)


def invitation_link(token: str) -> str:
    return settings.PUBLIC_URL + reverse("invitation", args=[token])


def open_invitations() -> QuerySet[Invitation]:
    """Return the invitations that still work. One lapses with its sender's right to invite."""
    owns = Membership.objects.filter(
        study=OuterRef("study"), user=OuterRef("invited_by"), role=Membership.Role.OWNER
    )
    entitled = Q(invited_by__is_active=True) & (Q(invited_by__is_admin=True) | Exists(owns))
    first = Q(invited_by=None) & ~Exists(User.objects.all())
    return Invitation.objects.filter(entitled | first, expires_at__gt=timezone.now()).order_by("pk")


def find_invitation(token: str) -> Invitation | None:
    return open_invitations().filter(digest=digest(token)).first()


def offers_more(invitation: Invitation, user: User) -> bool:
    """Return whether accepting would give the user anything.

    Accepting never lowers a role, and a sender who tries the link does not spend it.
    """
    if not invitation.study or user == invitation.invited_by:
        return False
    held = invitation.study.memberships.filter(user=user, role__in=[invitation.role, Membership.Role.OWNER])
    return not held.exists()


def join(invitation: Invitation, username: str, password: str) -> User:
    """Make a new account with the invitation."""
    hashed = make_password(password)  # Slow on purpose, so before the transaction takes its lock.
    with transaction.atomic():
        _spend(invitation)
        try:
            user = User.objects.create(
                username=username,
                password=hashed,
                is_admin=not invitation.invited_by,
                creates_studies=not invitation.study,
            )
        except IntegrityError:
            raise InputError(TAKEN) from None
        _give_role(invitation, user)
    return user


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    if offers_more(invitation, user):
        _spend(invitation)
        _give_role(invitation, user)


def _spend(invitation: Invitation) -> None:
    # Of two simultaneous uses, only the one that deletes the row gets in.
    still_open = open_invitations().filter(pk=invitation.pk).exists()
    if not (still_open and Invitation.objects.filter(pk=invitation.pk).delete()[0]):
        raise SpentInvitationError


def _give_role(invitation: Invitation, user: User) -> None:
    if study := invitation.study:
        study.memberships.update_or_create(user=user, defaults={"role": invitation.role})
        study.log("join", user, role=invitation.role)
