"""Gives Django only requests that have arrived whole, so that a slow sender holds up nobody else.

The web server has a thread for each request, which does nothing but wait for the network. Django has a few
threads of its own, each with a database connection, and they never wait for the network.
"""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO, Any

from django.db import connection

from evenhand.server.error_pages import error_page, last_seen, survey_slug

Application = Callable[[dict[str, Any], Callable[..., Any]], Iterable[bytes]]

THREADS = 4
# A study's link and a participant's page. A withdrawal may take long, so it is not among them.
TAKING_PART = re.compile(r"/s/[^/]+/(p/[^/]+/)?")
# Room for every file of an upload form, each at its own limit.
MOST_MEGABYTES = 500
# Any survey page fits, so a full disk does not keep it from being answered.
IN_MEMORY_BYTES = 2**18
# Anyone can send a body, and the database may be on the same disk. A small disk keeps a tenth.
KEPT_FREE_BYTES = 200 * 10**6
READ_BYTES = 2**16
SEND_BYTES = 2**20


class RefusedError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        self.status, self.reason = status, reason


class WholeRequests:
    def __init__(self, application: Application) -> None:
        self._application = application
        self._threads = ThreadPoolExecutor(THREADS)
        # SQLite has one writer, and several threads would pass the interpreter back and forth at every query.
        self._for_participants = ThreadPoolExecutor(1) if connection.vendor == "sqlite" else self._threads

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        threads = self._for_participants if TAKING_PART.fullmatch(environ["PATH_INFO"]) else self._threads
        try:
            with SpooledTemporaryFile(IN_MEMORY_BYTES) as body:
                size = _receive(environ, body)
                environ = environ | {"wsgi.input": body, "CONTENT_LENGTH": str(size)}
                parts = self._parts(environ, start_response)
                first = threads.submit(next, parts).result()
        except RefusedError as error:
            return _refuse(environ, start_response, error)
        except OSError:  # Django answers for its own, so this is from the temporary file.
            full = RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "The server's disk is full. Try again later.")
            return _refuse(environ, start_response, full)
        return [first] if len(first) < SEND_BYTES else self._download(first, parts)

    def _parts(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterator[bytes]:
        """The answer in large parts. Only the last is short, and the response is closed by then."""
        response: Any = self._application(environ, start_response)
        part = bytearray()
        try:
            for content in response:
                part += content
                if len(part) >= SEND_BYTES:
                    yield bytes(part)
                    part.clear()
        finally:
            response.close()
        yield bytes(part)

    def _download(self, part: bytes, parts: Any) -> Iterator[bytes]:
        """Django's threads fetch each part, because a stored file is read from the database."""
        try:
            while part:
                yield part
                part = self._threads.submit(next, parts, b"").result()
        finally:
            self._threads.submit(parts.close)


def _receive(environ: dict[str, Any], body: IO[bytes]) -> int:
    stated = int(environ["CONTENT_LENGTH"]) if environ.get("CONTENT_LENGTH") else None
    _check_size(stated or 0)
    while content := environ["wsgi.input"].read(READ_BYTES):
        body.write(content)
        _check_size(body.tell())
        if body.tell() > IN_MEMORY_BYTES:
            _check_room()
    size = body.tell()
    body.seek(0)
    if stated is not None and size != stated:
        raise RefusedError(HTTPStatus.BAD_REQUEST, "The request was cut off. Send it again.")
    if stated is None and (size or "HTTP_TRANSFER_ENCODING" in environ):
        # To us, chunks that were cut off look like a whole body. Only JSON shows the difference.
        is_json = environ.get("CONTENT_TYPE", "").lower().startswith("application/json")
        if is_json != bool(size):
            reason = "A body without a Content-Length header must be a JSON object. Send the header."
            raise RefusedError(HTTPStatus.LENGTH_REQUIRED, reason)
    return size


def _check_size(size: int) -> None:
    if size > MOST_MEGABYTES * 10**6:
        raise RefusedError(HTTPStatus(413), f"The request is larger than {MOST_MEGABYTES} MB.")


def _check_room() -> None:
    disk = shutil.disk_usage(gettempdir())
    if disk.free < min(KEPT_FREE_BYTES, disk.total / 10):
        raise RefusedError(
            HTTPStatus.SERVICE_UNAVAILABLE, "The server's disk is nearly full. Try again later."
        )


def _refuse(environ: dict[str, Any], start_response: Callable[..., Any], error: RefusedError) -> list[bytes]:
    status = f"{error.status.value} {error.status.phrase}"
    if (slug := survey_slug(environ["PATH_INFO"])) is not None:
        page = error_page(error.status, last_seen.get(slug), environ)
        start_response(status, [("Content-Type", "text/html; charset=utf-8")])
        return [page.encode()]
    is_api = environ["PATH_INFO"].startswith("/api/")
    kind = "application/json" if is_api else "text/plain"
    start_response(status, [("Content-Type", kind)])
    return [(json.dumps({"detail": error.reason}) if is_api else error.reason).encode()]
