"""The base of every route: the dashboard's permissions, and a query string that is checked."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from rest_framework.generics import GenericAPIView
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from evenhand.errors import InputError
from evenhand.kinds import Feature, kind_of, kinds_with
from evenhand.studies.models import Study, User
from evenhand.studies.permissions import owned_study, visible_study

SHOWN_VALUES = 20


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
    """Members may read, and owners may change."""

    needs: Feature | None = None
    readers_post = False

    def authorize(self, request: Request) -> None:
        reads = request.method in SAFE_METHODS or self.readers_post
        self.study = (visible_study if reads else owned_study)(request, self.kwargs["slug"])
        if self.needs and not self.study.has(self.needs):
            noun, others = kind_of(self.study).noun, " and ".join(kinds_with(self.needs))
            raise InputError(f"`{self.study.slug}` is {noun}; this is for {others} studies.")


def absolute_url(request: HttpRequest, path: str) -> str:
    """Behind a proxy the request looks like http, and a client would send its token to such a link."""
    if request.get_host() == urlsplit(settings.PUBLIC_URL).netloc or settings.PUBLIC_URL.startswith("https:"):
        return settings.PUBLIC_URL + path
    return request.build_absolute_uri(path)


def link(request: HttpRequest, route: str, *parts: str) -> str:
    return absolute_url(request, reverse(f"api:{route}", args=parts))
