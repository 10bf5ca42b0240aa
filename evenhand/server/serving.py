"""The production web server, and the worker that runs beside it."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import threading
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connections
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from evenhand.errors import InputError
from evenhand.server.supervision import Pulse, Supervisor
from evenhand.server.whole_requests import Application, WholeRequests
from evenhand.studies.children import keep_working_directory_off_path

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
# A second process takes half as many submits again. On Windows, granian runs only one.
DEFAULT_WORKERS = 1 if os.name == "nt" else min(2, os.cpu_count() or 1)
# Idle keep-alive connections count against this, so it has to be well above any crowd.
CONNECTIONS = 4096
# Each connection is an open file, and its answer may need another.
OPEN_FILES = 2 * CONNECTIONS


def point_links_at(host: str, port: int) -> None:
    """Make links name this server, unless the administrator has given a public address."""
    if not 0 < port < 2**16:
        raise InputError(f"--port is {port}. Give a number from 1 to 65535.")
    if os.environ.get("EVENHAND_PUBLIC_URL"):
        return
    name = DEFAULT_HOST if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    # The variable carries the address to worker processes that are spawned rather than forked.
    settings.PUBLIC_URL = os.environ["EVENHAND_PUBLIC_URL"] = f"http://{name}:{port}"
    settings.ALLOWED_HOSTS.append(name)


def check_address(host: str, port: int) -> str:
    """Return the numeric address. granian shares a busy port silently, so try it first."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as probe:
            return probe.getsockname()[0]
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another with --port.") from None


def allow_open_files() -> None:
    """Linux allows 1,024 and macOS 256 unless asked, and a crowd's connections would use them all."""
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if most == resource.RLIM_INFINITY else min(OPEN_FILES, most)
        if allowed != resource.RLIM_INFINITY and allowed < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def load_application(pulse: Pulse | None) -> Application:
    """Build the WSGI application. Each web process calls this once."""
    threading.Thread(target=end_with_server, daemon=True).start()
    application = WholeRequests(get_wsgi_application())
    import_module(settings.ROOT_URLCONF)
    gc.freeze()  # Or each full collection would walk through all the modules, while participants wait.
    return lambda environ, start_response: application(environ | {"evenhand.pulse": pulse}, start_response)


def end_with_server() -> None:
    """If the main process is killed, this one must not keep the port and answer without a worker."""
    server: Any = multiprocessing.parent_process()
    server.join()
    os._exit(1)


def stop_on_hangup(server: Any) -> None:
    """granian would take a closed terminal as a request to reload. Under `nohup` it is to be ignored."""
    if hasattr(signal, "SIGHUP"):
        is_ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        handler = signal.SIG_IGN if is_ignored else server.signal_handler_interrupt
        server.on_startup(partial(signal.signal, signal.SIGHUP, handler))


def serve(host: str, port: int, workers: int = 1) -> None:
    address = check_address(host, port)
    allow_open_files()
    connections.close_all()  # A connection must not cross a fork.
    server = Granian(
        "evenhand",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        workers=workers,
        blocking_threads=CONNECTIONS,  # Started as needed. They only wait for the network.
        backlog=CONNECTIONS,
        backpressure=CONNECTIONS,
        websockets=False,
        log_level=LogLevels.error,
        # Without handlers of its own, its messages go through our filter.
        log_dictconfig={"loggers": {"_granian": {"propagate": True}}},
        respawn_failed_workers=True,
        workers_kill_timeout=5,
    )
    stop_on_hangup(server)
    keep_working_directory_off_path()
    supervisor = None if settings.BROKER_URL else Supervisor(lambda: server.interrupt_signal)
    with supervisor.working() if supervisor else nullcontext():
        # granian's own loader would put the working directory on sys.path.
        loader = partial(load_application, supervisor.pulse if supervisor else None)
        server.serve(target_loader=loader, wrap_loader=False)
