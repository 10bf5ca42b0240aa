"""The OpenAPI document and its browsable page. They hold no study's data, so anyone may read them."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter

ERRORS = {
    "400": "Bad input. Nothing was changed.",
    "401": "The token is missing, unknown or revoked.",
    "403": "Only an owner may do this, or a session sent no CSRF token.",
    "404": "It does not exist, or it is not yours.",
    "415": "The body is not `application/json`.",
    "429": "Too many requests. `Retry-After` gives the seconds to wait.",
}
ERROR = {"type": "object", "required": ["detail"], "properties": {"detail": {"type": "string"}}}


def error_response(description: str) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": ERROR}}}


class Schema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        filters = getattr(self.view, "filters", {}) if self.method == "GET" else {}
        return [
            OpenApiParameter(
                name,
                int if name == "page_size" else str,
                description=each.meaning,
                enum=list(each.values) if each.values and not callable(each.values) else None,
                default=each.default,
            )
            for name, each in filters.items()
        ]

    def get_response_serializers(self) -> Any:
        """A view may describe its answers late, where that needs heavy imports."""
        return getattr(self.view, "describe_answers", super().get_response_serializers)()

    def get_operation(self, *args: Any, **options: Any) -> Any:
        operation = super().get_operation(*args, **options)
        if operation:
            errors = ERRORS | getattr(self.view, "errors", {})
            if "requestBody" not in operation:
                del errors["415"]
            operation["responses"] |= {status: error_response(text) for status, text in errors.items()}
        return operation


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "evenhand.api.requests.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer", "description": "A token from the dashboard's API page."}


@cache
def openapi_document() -> dict[str, Any]:
    from drf_spectacular.generators import SchemaGenerator

    return SchemaGenerator().get_schema(request=None, public=True)


@require_safe
def schema(request: HttpRequest) -> JsonResponse:
    return JsonResponse(openapi_document(), json_dumps_params={"indent": 1})


@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")
