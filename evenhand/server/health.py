"""Answer health checks, and requests from a proxy that a redirect to https would fail."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile

from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.views.decorators.cache import never_cache

from evenhand.server.supervision import Pulse
from evenhand.studies.models import Study
from evenhand.studies.storage.database_copies import sqlite_file

PATIENCE_SECONDS = 2
ROOM_BYTES = 2**20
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


@never_cache
def health(request: HttpRequest) -> HttpResponse:
    if fault := _find_fault(request.META.get("evenhand.pulse")):
        return HttpResponse(fault, status=503, content_type="text/plain")
    return HttpResponse("ok", content_type="text/plain")


def _find_fault(pulse: Pulse | None) -> str | None:
    """`pulse` is that of the worker beside this server, if it has one."""
    if not _has_room():  # First, because SQLite may not even open on a full disk.
        return "disk full or not writable"
    if not _can_read_database():
        return "database unavailable"
    if pulse and not pulse.is_beating():
        return "worker not running"
    return None


def _has_room() -> bool:
    """Write beside the temporary files and the SQLite file, since free space does not show a quota."""
    try:
        for folder in [None, sqlite_file().parent] if connection.vendor == "sqlite" else [None]:
            with TemporaryFile(dir=folder) as file:
                file.write(bytes(ROOM_BYTES))
    except OSError:
        return False
    return True


def _can_read_database() -> bool:
    """Read on a new connection, since an open one reads a deleted file and hangs on a frozen server."""
    probe = connection.copy()
    options = probe.settings_dict
    if probe.vendor == "sqlite":
        # In this mode a missing file is an error, and is not replaced by an empty one.
        options["NAME"] = f"{Path(options['NAME']).resolve().as_uri()}?mode=rw"
        options["OPTIONS"] = {"timeout": PATIENCE_SECONDS}
        limit = ""
    else:
        options["OPTIONS"]["connect_timeout"] = PATIENCE_SECONDS
        limit = f"SET LOCAL statement_timeout = '{PATIENCE_SECONDS}s'; "
    try:
        with closing(probe), probe.cursor() as cursor:
            cursor.execute(f"{limit}SELECT 1 FROM {Study._meta.db_table} LIMIT 1")
    except Error:
        return False
    return True
