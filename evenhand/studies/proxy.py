"""The first middleware. It answers the two kinds of request that a redirect to https would fail."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

from evenhand.studies.health import health

Handler = Callable[[HttpRequest], HttpResponse]


def behind_proxy(get_response: Handler) -> Handler:
    def answer(request: HttpRequest) -> HttpResponse:
        # Health checks come over plain HTTP, under whatever address this machine has.
        if request.path == "/healthz":
            return health(request)
        # A proxy that does not say how it was reached would be redirected for ever.
        if settings.SECURE_SSL_REDIRECT and "HTTP_X_FORWARDED_PROTO" not in request.META:
            return HttpResponseBadRequest(
                f"This server is at {settings.PUBLIC_URL}/\n"
                "If you are there already, its proxy must send the header X-Forwarded-Proto.\n",
                content_type="text/plain",
            )
        return get_response(request)

    return answer
