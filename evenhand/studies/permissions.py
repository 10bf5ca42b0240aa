"""The one place that decides who may run the server, and who may create, see or change a study."""

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from evenhand.kinds import Feature
from evenhand.studies.models import Membership, Study, User


def require_administrator(request: HttpRequest) -> None:
    if not (isinstance(request.user, User) and request.user.is_admin):
        raise PermissionDenied


def may_create(request: HttpRequest) -> bool:
    """Return whether the user may create studies.

    A study's owner can spend on the allowed keys, so having an account is not enough.
    """
    user = request.user
    return isinstance(user, User) and (user.is_admin or user.creates_studies)


def require_creator(request: HttpRequest) -> None:
    if not may_create(request):
        raise PermissionDenied("Your account may not create studies. An administrator can allow it.")


def visible_studies(request: HttpRequest) -> QuerySet[Study]:
    user = request.user
    if not isinstance(user, User):
        return Study.objects.none()
    return Study.objects.all() if user.is_admin else Study.objects.filter(memberships__user=user)


def visible_study(request: HttpRequest, slug: str, needs: Feature | None = None) -> Study:
    """Return a study that the user may read. Someone else's looks like one that does not exist."""
    study = get_object_or_404(visible_studies(request), slug=slug)
    if needs and not study.has(needs):
        raise Http404
    return study


def may_change(request: HttpRequest, study: Study) -> bool:
    return isinstance(request.user, User) and is_owner(request.user, study)


def is_owner(user: User, study: Study) -> bool:
    return user.is_admin or study.memberships.filter(role=Membership.Role.OWNER, user=user).exists()


def owned_study(request: HttpRequest, slug: str, needs: Feature | None = None) -> Study:
    study = visible_study(request, slug, needs)
    if not may_change(request, study):
        raise PermissionDenied
    return study
