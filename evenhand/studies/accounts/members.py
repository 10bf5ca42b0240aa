"""Gives people accounts and roles, directly or by one-time links. The set-up link is the first of these."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import IntegrityError, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.studies.models import Invitation, Membership, SignInLink, Study, User
from evenhand.studies.tokens import digest, new_token


@transaction.atomic
def set_role(study: Study, member: User, role: str | None, by: User) -> None:
    """Give a user a role in a study. None removes them from it."""
    # Locked, or two owners who step down at once would each count on the other.
    members = study.memberships.select_for_update(of=["self"]).select_related("user").order_by("pk")
    owners = [each.user for each in members if each.role == Membership.Role.OWNER and each.user.is_active]
    if role != Membership.Role.OWNER:
        if owners == [member]:
            raise InputError(
                f"{member.username} is the study's last owner. Make someone else an owner first."
            )
        if role is None or not member.is_admin:
            study.invitations.filter(invited_by=member).delete()
    membership = study.memberships.filter(user=member)
    if membership.exclude(role=role).update(role=role) if role else membership.delete()[0]:
        study.log("set role", by, member=member.username, role=role)


@transaction.atomic
def set_administrator(user: User, is_admin: bool) -> None:
    if not is_admin:
        _keep_an_administrator(user)
        SignInLink.objects.filter(reset_by=user).delete()
    User.objects.filter(pk=user.pk).update(is_admin=is_admin)


def set_creator(user: User, creates_studies: bool) -> None:
    """Give or take the right to create studies. The studies that they own stay theirs."""
    User.objects.filter(pk=user.pk).update(creates_studies=creates_studies)


@transaction.atomic
def deactivate(user: User) -> None:
    """Switch an account off.

    Their sessions, API tokens and links end for good. Their roles wait for a reactivation.
    """
    _keep_an_administrator(user)
    active = User.objects.filter(pk=user.pk, is_active=True)
    active.update(is_active=False, deactivations=F("deactivations") + 1)
    user.api_tokens.all().delete()
    SignInLink.objects.filter(Q(user=user) | Q(reset_by=user)).delete()
    Invitation.objects.filter(invited_by=user).delete()


def reactivate(user: User) -> None:
    User.objects.filter(pk=user.pk).update(is_active=True)


def _keep_an_administrator(leaving: User) -> None:
    administrators = User.objects.select_for_update(no_key=True).filter(is_admin=True, is_active=True)
    if list(administrators.order_by("pk")) == [leaving]:
        raise InputError(f"{leaving.username} is the last administrator. Make someone else one first.")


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
