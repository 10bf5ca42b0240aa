"""Keep the worker beside `serve` running, and answer health checks on it and on the server."""

import logging
import multiprocessing
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.views.decorators.cache import never_cache

from evenhand.studies.children import Child
from evenhand.studies.models import Study
from evenhand.studies.storage.database_copies import sqlite_file

WORKER = "evenhand.ledger.crew.work_beside_server"
# How long a server that is stopping waits for the model calls in flight.
LANDING_SECONDS = 60
# A worker that is alive but has not swept for so long is stuck.
SILENCE_SECONDS = 60
LOOK_SECONDS = 0.5
# Each death may buy the calls in flight again, so a worker that keeps dying is left dead.
MOST_DEATHS = 5
DEATHS_MINUTES = 10
logger = logging.getLogger(__name__)


class Pulse:
    """When the worker last showed life, in memory that one server's processes share."""

    def __init__(self) -> None:
        self._good_until = multiprocessing.RawValue("d", 0.0)

    def beat(self) -> None:
        self._good_until.value = time.monotonic() + SILENCE_SECONDS

    def stop(self) -> None:
        self._good_until.value = 0.0

    def is_beating(self) -> bool:
        return time.monotonic() < self._good_until.value


class Supervisor:
    def __init__(self, is_stopping: Callable[[], bool]) -> None:
        self.pulse = Pulse()
        self._is_stopping = is_stopping
        self._done = threading.Event()

    @contextmanager
    def working(self) -> Iterator[None]:
        """The worker is a process of its own, so that a run does not slow participants' pages."""
        self.pulse.beat()  # Only the first worker is trusted while it starts.
        self._start()
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            self._done.set()
            watcher.join()
            try:
                # The server has taken over Ctrl-C, and one more should end the wait.
                signal.signal(signal.SIGINT, signal.default_int_handler)
                self._land()
            finally:
                self._worker.kill()

    def _start(self) -> None:
        self._worker = Child(WORKER, self.pulse, daemon=False)

    def _watch(self) -> None:
        deaths: list[float] = []
        while not self._done.wait(LOOK_SECONDS):
            if self._worker.process.is_alive() or self._is_stopping():
                continue
            self.pulse.stop()
            now = time.monotonic()
            deaths = [*(death for death in deaths if now - death < DEATHS_MINUTES * 60), now]
            if len(deaths) == MOST_DEATHS:
                logger.error(
                    "The worker died %s times in %s minutes. Surveys go on, but runs and reports wait "
                    "until you restart the server.",
                    MOST_DEATHS,
                    DEATHS_MINUTES,
                )
                return
            logger.error("The worker died (exit code %s). Starting another.", self._worker.process.exitcode)
            self._start()

    def _land(self) -> None:
        self._worker.order()
        deadline = time.monotonic() + LANDING_SECONDS
        # In short waits, because Windows lets Ctrl-C through only between them.
        while self._worker.process.is_alive() and time.monotonic() < deadline:
            self._worker.process.join(LOOK_SECONDS)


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
