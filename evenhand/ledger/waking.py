"""Tells Celery workers that there is work. A message carries nothing, so losing one only delays the work."""

import logging
import os
import ssl
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction

from evenhand.errors import InputError

# Celery is slow to import, so only `evenhand worker` and the thread that sends a message do that.
if TYPE_CHECKING:
    from celery import Celery

logger = logging.getLogger(__name__)
_due = threading.Event()
_sending = threading.Lock()

WAKE = "evenhand.wake"
QUEUE = "evenhand"
TIMEOUT_SECONDS = 5


def check_broker() -> None:
    """Refuse a broker that is not Redis. The error leaves out the address, which may hold a password."""
    if not settings.BROKER_URL:
        return
    try:
        address = urlsplit(settings.BROKER_URL)
        is_redis = address.scheme in ("redis", "rediss") and address.hostname and address.port != 0
        is_valid = is_redis and (address.path.removeprefix("/") or "0").isdecimal()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(
            "EVENHAND_BROKER_URL must name a Redis server, like redis://HOST:PORT/0, or rediss:// for TLS."
        )


def wake_workers() -> None:
    """Send a message once the transaction commits, from a thread so that a dead Redis holds nobody up."""
    if settings.BROKER_URL:
        transaction.on_commit(_send_soon)


def _send_soon() -> None:
    _due.set()
    if _sending.acquire(blocking=False):  # Otherwise the thread that is sending sends again.
        threading.Thread(target=_send, daemon=True).start()


def _send() -> None:
    try:
        _due.clear()
        broadcast_wake()
    except Exception as error:
        logger.warning("The broker failed (%s), so work waits for a worker's sweep.", type(error).__name__)
    finally:
        _sending.release()
    if _due.is_set():
        _send_soon()


@cache
def _celery_app() -> "Celery":
    from celery import Celery
    from celery.loaders.app import AppLoader
    from kombu.common import Broadcast

    # Another project's variables, left in the shell, would outrank our settings.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    # Celery's Django fixup, and finding a loader by name, would put the working directory on sys.path.
    app = Celery("evenhand", broker=settings.BROKER_URL, fixups=[], loader=AppLoader)
    verified = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    app.conf.update(
        broker_use_ssl=verified if settings.BROKER_URL.startswith("rediss:") else None,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
        },
        task_queues=[Broadcast(QUEUE, exchange=_every_worker())],
        task_default_queue=QUEUE,
        task_ignore_result=True,
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_enable_remote_control=False,
    )
    app.set_default()  # Other threads would otherwise each make an app of their own.
    return app


def _every_worker() -> Any:
    """Every worker gets every message, so that all of them join in one run."""
    from kombu import Exchange

    return Exchange(QUEUE, type="fanout")


def broadcast_wake() -> None:
    app = _celery_app()
    with app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0)
        app.send_task(WAKE, connection=broker, declare=[_every_worker()], retry=False, ignore_result=True)


def start_celery_worker(on_wake: Callable[[], None]) -> None:
    """Listen in a thread that nobody waits for, so that neither work nor stopping depends on Redis."""
    app = _celery_app()

    @app.task(name=WAKE, shared=False)
    def wake() -> None:
        on_wake()

    alone: dict[str, Any] = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    worker = app.WorkController(pool_cls="solo", concurrency=1, **alone)
    threading.Thread(target=worker.start, daemon=True).start()
