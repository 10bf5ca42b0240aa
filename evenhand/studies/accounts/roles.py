"""Changes what people may do, and leaves no study without an owner and no server without an administrator."""

from django.db import transaction
from django.db.models import F, Q

from evenhand.errors import InputError
from evenhand.studies.models import Invitation, Membership, SignInLink, Study, User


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
