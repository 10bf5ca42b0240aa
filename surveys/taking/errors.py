"""Django's error views. At a survey's address they answer in the participant's language."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.utils.cache import add_never_cache_headers
from django.views import csrf, defaults

from evenhand.kinds import Feature, kinds_with
from evenhand.server.error_pages import error_page, last_seen, survey_slug
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study
from evenhand.studies.storage.transactions import DATABASE_FAULTS


def _error_view(status: int, for_others: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    def view(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        slug = survey_slug(request.path_info)
        # A request that is meant for another host learns nothing of our studies.
        if slug is None or isinstance(kwargs.get("exception"), DisallowedHost):
            return for_others(request, *args, **kwargs)
        # After a fault of ours, the database may be what failed.
        spec = last_seen.get(slug) if status == 500 else _find_spec(slug)
        response = HttpResponse(error_page(status, spec, request.META), status=status)
        add_never_cache_headers(response)
        return response

    return view


def _find_spec(slug: str) -> ApprovalSpec | None:
    with suppress(*DATABASE_FAULTS):
        surveys = Study.objects.defer("definition").filter(kind__in=kinds_with(Feature.SURVEY))
        study = surveys.filter(slug=slug.replace("\0", " ")).first()  # PostgreSQL cannot look for a NUL.
        return study.approval if study else None
    return last_seen.get(slug)


bad_request = _error_view(400, defaults.bad_request)
forbidden = _error_view(403, defaults.permission_denied)
csrf_failure = _error_view(403, csrf.csrf_failure)
not_found = _error_view(404, defaults.page_not_found)
server_error = _error_view(500, defaults.server_error)
