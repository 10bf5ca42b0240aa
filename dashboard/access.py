"""Decorators that put the permission check in front of a researcher's page."""

import functools
from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from dashboard.submissions import View, carried_out_once
from evenhand.kinds import Feature
from evenhand.studies.models import User
from evenhand.studies.permissions import owned_study, require_administrator, visible_study


def current_user(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def posted_name(request: HttpRequest, field: str) -> str:
    """A value to look a row up by. PostgreSQL cannot even look for a NUL."""
    if "\0" in (name := request.POST.get(field, "")):
        raise BadRequest
    return name


def signed_in_page(view: View) -> View:
    return login_required(require_http_methods(["GET", "HEAD", "POST"])(never_cache(carried_out_once(view))))


def admin_page(view: View) -> View:
    @functools.wraps(view)
    def guarded(request: HttpRequest, **parts: Any) -> HttpResponseBase:
        require_administrator(request)
        return view(request, **parts)

    return signed_in_page(guarded)


def study_page(
    *, needs: Feature | None = None, owners_only: bool = False, readers_post: bool = False
) -> Callable[[View], View]:
    """Members may read and owners may post. The view gets the study in place of its slug."""

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: HttpRequest, slug: str, **parts: Any) -> HttpResponseBase:
            changes = owners_only or (request.method == "POST" and not readers_post)
            study = (owned_study if changes else visible_study)(request, slug, needs)
            return view(request, study, **parts)

        return signed_in_page(guarded)

    return decorate
