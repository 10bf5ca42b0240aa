"""What every route shares: errors as JSON, permissions, checked filters, pages and long work."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, JsonResponse
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, serializers
from rest_framework.exceptions import NotFound
from rest_framework.generics import GenericAPIView
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import exception_handler

from evenhand.errors import InputError
from evenhand.kinds import Feature, kind_of, kinds_with
from evenhand.studies.models import Operation, Study, User
from evenhand.studies.permissions import owned_study, visible_study

SHOWN_VALUES = 20


class Conflict(exceptions.APIException):
    status_code = 409


def explain_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InputError):
        error = exceptions.ParseError(str(error))
    elif isinstance(error, exceptions.ValidationError):
        error = exceptions.ParseError("\n".join(_problems(error.detail)))
    elif isinstance(error, Http404):
        error = exceptions.NotFound("There is no such study, or you are not a member of it.")
    elif isinstance(error, exceptions.NotAuthenticated):
        error.detail = exceptions.ErrorDetail(
            "Send `Authorization: Bearer TOKEN`, with a token from the dashboard's API page."
        )
    return exception_handler(error, context)


def _problems(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for name, part in detail.items():
            yield from _problems(part, place if name == "non_field_errors" else f"{place}.{name}")
    elif isinstance(detail, list):
        for part in detail:
            yield from _problems(part, place)
    else:
        yield f"`{place[1:]}`: {detail}" if place else str(detail)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"detail": "There is no such route. /api/v1/docs/ lists them."}, status=404)


@dataclass(frozen=True)
class Filter:
    """A query parameter. Its `values` are fixed, or the study's own, or None if the view checks them."""

    meaning: str
    values: Collection[str] | Callable[[Study], Collection[str]] | None = None
    default: str | None = None


class ApiView(GenericAPIView[Any]):
    filters: dict[str, Filter] = {}  # Of GET.
    study: Study

    def initial(self, request: Request, *args: Any, **parts: Any) -> None:
        super().initial(request, *args, **parts)
        assert isinstance(request.user, User)
        self.user = request.user
        self.authorize(request)
        if request.method in self.allowed_methods:  # Any other gets 405, whatever its query.
            self.chosen = self._read_query(request)

    def authorize(self, request: Request) -> None:
        """Being signed in is enough outside a study."""

    def finalize_response(self, request: Request, response: Response, *args: Any, **parts: Any) -> Response:
        add_never_cache_headers(response)
        return super().finalize_response(request, response, *args, **parts)

    def _read_query(self, request: Request) -> dict[str, str]:
        filters = self.filters if request.method in SAFE_METHODS else {}
        chosen = {name: each.default for name, each in filters.items() if each.default}
        for name, given in request.query_params.lists():
            if name not in filters:
                known = f"It takes: {', '.join(filters)}." if filters else "It takes none."
                raise InputError(f"This route has no parameter {name!r}. {known}")
            if len(given) > 1:
                raise InputError(f"Give `{name}` once.")
            values = filters[name].values
            values = values(self.study) if callable(values) else values
            if values is not None and given[0] not in values:
                known = ", ".join(sorted(set(values))[:SHOWN_VALUES]) or "none yet"
                more = " and more" if len(set(values)) > SHOWN_VALUES else ""
                raise InputError(f"There is no {name} {given[0]!r}. The values are: {known}{more}.")
            chosen[name] = given[0]
        return chosen


class StudyView(ApiView):
    """A route of one study, which its members may read and its owners may change."""

    needs: Feature | None = None
    readers_post = False

    def authorize(self, request: Request) -> None:
        reads = request.method in SAFE_METHODS or self.readers_post
        self.study = (visible_study if reads else owned_study)(request, self.kwargs["slug"])
        if self.needs and not self.study.has(self.needs):
            noun, others = kind_of(self.study).noun, " and ".join(kinds_with(self.needs))
            raise InputError(f"`{self.study.slug}` is {noun}; this is for {others} studies.")


def absolute_url(request: HttpRequest, path: str) -> str:
    """Return a path's full address.

    Behind a proxy the request looks like http, and a client would send its token to such a link.
    """
    if request.get_host() == urlsplit(settings.PUBLIC_URL).netloc or settings.PUBLIC_URL.startswith("https:"):
        return settings.PUBLIC_URL + path
    return request.build_absolute_uri(path)


def link(request: HttpRequest, route: str, *parts: str) -> str:
    return absolute_url(request, reverse(f"api:{route}", args=parts))


PAGE_SIZE = 500
LARGEST_PAGE = 5000
PAGE_FILTERS = {
    "cursor": Filter("Where the page begins. Follow `next` rather than setting it."),
    "page_size": Filter(f"Rows on a page, from 1 to {LARGEST_PAGE}. The default is {PAGE_SIZE}."),
}


class Pages(CursorPagination):
    ordering = "pk"

    def paginate_queryset(self, queryset: QuerySet[Any], request: Request, view: Any = None) -> Any:  # type: ignore[override]
        page = super().paginate_queryset(queryset, request, view)
        self.base_url = absolute_url(request, request.get_full_path())
        return page

    def get_page_size(self, request: Request) -> int:
        size = request.query_params.get("page_size", str(PAGE_SIZE))
        if not re.fullmatch("[0-9]{1,4}", size) or not 1 <= int(size) <= LARGEST_PAGE:
            raise InputError(f"`page_size` must be a whole number from 1 to {LARGEST_PAGE}.")
        return int(size)

    def decode_cursor(self, request: Request) -> Cursor | None:
        try:
            cursor = super().decode_cursor(request)
            if cursor is None or re.fullmatch("[0-9]{1,18}", str(cursor.position)):
                return cursor
        except NotFound:
            pass
        raise InputError("This `cursor` is not valid. Follow the `next` link as it is.")

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        address = {"type": "string", "format": "uri", "nullable": True}
        properties = {"next": dict(address), "previous": dict(address), "results": schema}
        return {"type": "object", "required": list(properties), "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        return []  # The view's filters describe them.


# No other kind is ever shown: an upload's result can hold recruiter IDs.
ROUTES = {"report": "result", "export": "export", "estimate": "run-operation", "start": "run-operation"}
RETRY_SECONDS = 1


class OperationSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="token")
    kind = serializers.ChoiceField(list(ROUTES))
    state = serializers.ChoiceField(Operation.State.values)
    message = serializers.SerializerMethodField(help_text="Why it failed.")
    url = serializers.SerializerMethodField(help_text="Ask here until the status is no longer 202.")
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)

    def get_message(self, operation: Operation) -> str | None:
        return operation.message or None

    def get_url(self, operation: Operation) -> str:
        return link(self.context["request"], ROUTES[operation.kind], operation.study.slug, operation.token)

    @classmethod
    def respond(cls, request: Request, operation: Operation) -> Response:
        data = cls(operation, context={"request": request}).data
        if operation.is_pending:
            return Response(data, 202, headers={"Location": data["url"], "Retry-After": str(RETRY_SECONDS)})
        return Response(data)


def find_operation(study: Study, token: str, *kinds: str) -> Operation:
    # PostgreSQL cannot even look for a NUL.
    if token.isprintable() and (operation := study.operations.filter(token=token, kind__in=kinds).first()):
        return operation
    raise NotFound(
        "There is no such ID. Old results are discarded, and a participant's withdrawal erases them all. "
        "Request it again."
    )
