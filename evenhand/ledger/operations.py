"""Does reports, exports and other long work: a request asks for it, and any free worker takes it."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from io import BytesIO
from typing import IO, Any

from django.conf import settings
from django.db import DatabaseError, Error, InterfaceError, OperationalError, connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from evenhand.errors import InputError, WorkError
from evenhand.ledger import leases
from evenhand.ledger.jobs import job_key
from evenhand.ledger.waking import wake_workers
from evenhand.studies.children import Child, Orders
from evenhand.studies.models import Operation, StoredFile, Study, User
from evenhand.studies.storage.erasure import delete_files
from evenhand.studies.storage.files import store_file
from evenhand.studies.tokens import new_token

LEASE_SECONDS = 30
MOST_TRIES = 3
KEPT_OF_A_KIND = 10
UPLOADS_KEPT = timedelta(days=1)
logger = logging.getLogger(__name__)

# Two, so that a cost estimate does not wait behind a long simulation.
AT_ONCE = 2
NICENESS = 10


@dataclass(frozen=True)
class Outcome:
    """What a handler returns. A handler may be run again after a crash."""

    result: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes | IO[bytes]] = field(default_factory=dict)


def request_operation(
    study: Study,
    kind: str,
    params: dict[str, Any] | None = None,
    *,
    user: User | None = None,
    version: str | None = None,
) -> Operation:
    """Ask for an operation.

    Requests with the same `version` share one result. Without one, each is done afresh.
    """
    params = params or {}
    key = job_key(kind, params, new_token() if version is None else version)
    operation, created = study.operations.get_or_create(
        key=key, defaults={"kind": kind, "params": params, "user": user}
    )
    if operation.state == Operation.State.FAILED:
        failed = study.operations.filter(pk=operation.pk, state=Operation.State.FAILED)
        failed.update(state=Operation.State.QUEUED, tries=0, message="", finished_at=None)
        operation.refresh_from_db()
    if created:
        _discard_old(study, kind)
    if operation.state == Operation.State.QUEUED:
        wake_workers()
    return operation


def work_off_operations() -> None:
    while operation := _claim():
        with _renewing(operation):
            _perform(operation)


def due_operations() -> QuerySet[Operation]:
    abandoned = Q(state=Operation.State.RUNNING, expires_at__lt=leases.now())
    return Operation.objects.filter(Q(state=Operation.State.QUEUED) | abandoned)


def _claim() -> Operation | None:
    due = due_operations()
    for operation in due.select_related("study").order_by("pk")[:10]:
        # Of two workers, only one finds the row as both read it.
        unclaimed = due.filter(pk=operation.pk, tries=operation.tries)
        operation.tries += 1
        if unclaimed.update(state=Operation.State.RUNNING, tries=operation.tries, expires_at=_lease_end()):
            return operation
    return None


def _perform(operation: Operation) -> None:
    try:
        if operation.tries > MOST_TRIES:
            raise WorkError(
                f"This work was interrupted {MOST_TRIES} times. The server may be short of memory or disk."
            )
        _store(operation, import_string(settings.OPERATION_HANDLERS[operation.kind])(operation))
    except (OperationalError, InterfaceError):
        raise  # The database is at fault, so the lease runs out and the work is done again.
    except (InputError, WorkError) as error:
        _finish(operation, Operation.State.FAILED, message=str(error))
    except Exception as error:
        message = f"It failed unexpectedly ({type(error).__name__}). The server's log has the details."
        if _finish(operation, Operation.State.FAILED, message=message):
            logger.exception("A `%s` operation failed.", operation.kind)


def _store(operation: Operation, outcome: Outcome) -> None:
    ids = []
    for name, content in outcome.files.items():
        with BytesIO(content) if isinstance(content, bytes) else content as stream:
            ids.append(store_file(operation.study, name, stream).pk)
    files = StoredFile.objects.filter(pk__in=ids)
    with transaction.atomic():
        if _finish(operation, Operation.State.DONE, result=outcome.result):
            files.update(operation=operation)
        else:
            delete_files(files)


def _finish(operation: Operation, state: Operation.State, **values: Any) -> bool:
    return bool(_held(operation).update(state=state, expires_at=None, finished_at=timezone.now(), **values))


def _held(operation: Operation) -> QuerySet[Operation]:
    return Operation.objects.filter(pk=operation.pk, state=Operation.State.RUNNING, tries=operation.tries)


def _lease_end() -> datetime:
    return leases.now() + timedelta(seconds=LEASE_SECONDS)


@contextmanager
def _renewing(operation: Operation) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(DatabaseError, InterfaceError):
                _held(operation).update(expires_at=_lease_end())
            connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _discard_old(study: Study, kind: str) -> None:
    ended = study.operations.filter(kind=kind, finished_at__isnull=False).order_by("-pk")
    old = study.operations.filter(pk__in=list(ended.values_list("pk", flat=True)[KEPT_OF_A_KIND:]))
    delete_files(study.files.filter(operation__in=old))
    old.delete()
    delete_files(StoredFile.objects.filter(operation=None, created_at__lt=timezone.now() - UPLOADS_KEPT))


class OperationsProcess:
    """Does a worker's operations in a process of their own, at a low priority.

    In a thread, a report would hold the interpreter while a run needs it to renew leases and to leave its
    transactions. A report that runs out of memory also takes no call in flight with it. The process starts
    when it is first needed, and again if it has died. It ends with its worker.
    """

    def __init__(self) -> None:
        self._child: Child | None = None

    def wake(self) -> None:
        if not self._child or not self._child.process.is_alive():
            self.close()
            self._child = Child(f"{__name__}.main", daemon=True)
        self._child.order()

    def close(self) -> None:
        """End the process. An operation that is cut off is done again."""
        if self._child:
            self._child.kill()


def main(orders: Orders) -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    threads: list[threading.Thread] = []
    while orders.take():
        threads = [thread for thread in threads if thread.is_alive()]
        while len(threads) < AT_ONCE:
            threads.append(threading.Thread(target=work_off, daemon=True))
            threads[-1].start()


def work_off() -> None:
    try:
        work_off_operations()
    except Error as error:
        logger.warning("The worker could not reach the database (%s).", error)
    finally:
        connection.close()
