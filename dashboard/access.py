"""The guards in front of every researcher's page: permissions, and forms that are sent twice."""

import functools
import hashlib
import json
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.middleware.csrf import get_token
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from evenhand.kinds import Feature
from evenhand.studies.models import Submission, User
from evenhand.studies.permissions import owned_study, require_administrator, visible_study
from evenhand.studies.tokens import new_token

View = Callable[..., HttpResponseBase]

KEPT = timedelta(days=1)
DOUBLE_CLICK = timedelta(seconds=5)
PATIENCE_SECONDS = 20
POLL_SECONDS = 0.05


def _carried_out_once(view: View) -> View:
    """Make a view's forms safe to send twice.

    Django writes a differently masked CSRF token into each page that it serves. So two requests with the same
    token and the same values are one form sent twice, by a double click, a reload or a retry. The repeat is
    sent where the first led. A form that came back, as with an error, may be sent again.
    """

    @functools.wraps(view)
    def guarded(request: HttpRequest, **parts: Any) -> HttpResponseBase:
        if "csrfmiddlewaretoken" not in request.POST:
            return view(request, **parts)
        submission, is_first = _claim(_key(request))
        if not is_first:
            return _repeat(request, submission)
        row, location = Submission.objects.filter(pk=submission.pk), ""
        try:
            response = view(request, **parts)
            location = response.get("Location", "")
            return response
        finally:
            if location:
                row.update(location=location)
            else:
                row.delete()

    return guarded


def _key(request: HttpRequest) -> str:
    """Return a digest of what was sent. It is keyed, because a form may hold a password."""
    files = []
    for name, uploads in sorted(request.FILES.lists()):
        for upload in uploads:
            files.append((name, hashlib.file_digest(upload, "sha256").hexdigest()))
            upload.seek(0)
    sent = [request.user.pk, request.get_full_path(), sorted(request.POST.lists()), files]
    return salted_hmac("submission", json.dumps(sent), algorithm="sha256").hexdigest()


def _claim(key: str) -> tuple[Submission, bool]:
    """Record a submission, and say if it is the first.

    A repeat waits while the first is carried out, since that may yet come back with an error.
    """
    Submission.objects.filter(sent_at__lt=timezone.now() - KEPT).delete()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        submission, is_first = Submission.objects.get_or_create(key=key)
        if is_first or submission.location or time.monotonic() > deadline:
            return submission, is_first
        time.sleep(POLL_SECONDS)


def _repeat(request: HttpRequest, first: Submission) -> HttpResponseBase:
    if not first.location:
        messages.info(
            request,
            "This form was already sent, and is still being processed. Check the result before you send it "
            "again.",
        )
    elif first.sent_at < timezone.now() - DOUBLE_CLICK:
        messages.info(request, "This form was already sent, so nothing was done again.")
    return HttpResponseRedirect(first.location or reverse("studies"))


def new_secret(request: HttpRequest) -> tuple[str, str]:
    """Make a secret for a link or an API token, and the address of the page that will show it."""
    label = new_token()
    return _secret(request, label), f"{request.path}?new={label}"


def shown_secret(request: HttpRequest) -> str:
    """Return the secret that this page's address stands for. The caller checks that it is in use."""
    return _secret(request, request.GET["new"]) if "new" in request.GET else ""


def _secret(request: HttpRequest, label: str) -> str:
    """Derive a secret from this browser's CSRF cookie, so that it can be shown again yet is never stored."""
    get_token(request)
    known = json.dumps([request.user.pk, request.META["CSRF_COOKIE"], label])
    return salted_hmac("shown secret", known, algorithm="sha256").hexdigest()[:40]


def current_user(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def posted_name(request: HttpRequest, field: str) -> str:
    """Return a posted value to look a row up by. It refuses a NUL, which PostgreSQL cannot look for."""
    if "\0" in (name := request.POST.get(field, "")):
        raise BadRequest
    return name


def attachment(name: str, content: bytes | str, kind: str = "application/octet-stream") -> HttpResponse:
    return HttpResponse(
        content, kind, headers={"Content-Disposition": content_disposition_header(True, name)}
    )


def signed_in_page(view: View) -> View:
    return login_required(require_http_methods(["GET", "HEAD", "POST"])(never_cache(_carried_out_once(view))))


def admin_page(view: View) -> View:
    @functools.wraps(view)
    def guarded(request: HttpRequest, **parts: Any) -> HttpResponseBase:
        require_administrator(request)
        return view(request, **parts)

    return signed_in_page(guarded)


def study_page(
    *, needs: Feature | None = None, owners_only: bool = False, readers_post: bool = False
) -> Callable[[View], View]:
    """Guard a study's page.

    Members may read and owners may post. The view gets the study in place of its slug.
    """

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: HttpRequest, slug: str, **parts: Any) -> HttpResponseBase:
            changes = owners_only or (request.method == "POST" and not readers_post)
            study = (owned_study if changes else visible_study)(request, slug, needs)
            return view(request, study, **parts)

        return signed_in_page(guarded)

    return decorate
