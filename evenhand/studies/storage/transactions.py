"""Share the database: lock a study, read one moment, write in short pieces, and retry a deadlock."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from django.db import DatabaseError, InterfaceError, connection, transaction

from evenhand.studies.models import Run, Study

Batch = TypeVar("Batch")
PIECE_SECONDS = 0.1
# SQLite has no queue. A writer that is kept waiting tries again after 0.1 s at most, so none misses this.
PAUSE_SECONDS = 0.12
MOST_PAUSES = 5
_since_pause = threading.local()
# A connection that was lost in the middle of a request raises the second.
DATABASE_FAULTS = (DatabaseError, InterfaceError)
DEADLOCK_STATE = "40P01"
TRIES = 4
Result = TypeVar("Result")


def hold_workers(study: Study) -> None:
    """Take the run's lock, so that no worker claims a job or stores a reply until the transaction ends."""
    list(Run.objects.select_for_update().filter(study=study).values_list("pk"))


def lock_study(study: Study) -> Study:
    """Lock the study and return it as it is now. Workers and editors wait until the transaction ends.

    The run comes first, as it does for a worker: on PostgreSQL the other order deadlocks with one. A full
    lock on the study would also hold up every participant who enters.
    """
    hold_workers(study)
    return Study.objects.select_for_update(no_key=True).get(pk=study.pk)


@contextmanager
def snapshot() -> Iterator[None]:
    """Let several queries see one moment of a live survey, without holding up its participants."""
    connection.ensure_connection()
    on_sqlite = connection.vendor == "sqlite"
    if connection.in_atomic_block or (on_sqlite and connection.connection.in_transaction):
        yield
    elif on_sqlite:
        # atomic() begins IMMEDIATE here, which takes the write lock.
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            connection.rollback()
    else:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            # Cursors are otherwise planned for their first rows, and ours are read to the end.
            cursor.execute("SET LOCAL cursor_tuple_fraction = 1")
            yield


@contextmanager
def short_transaction() -> Iterator[None]:
    """Open a transaction, and pause after it once this thread has held SQLite for the length of a piece."""
    with transaction.atomic():
        started = time.monotonic()
        yield
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        _since_pause.seconds = getattr(_since_pause, "seconds", 0) + time.monotonic() - started
        if _since_pause.seconds >= PIECE_SECONDS:
            _since_pause.seconds = 0
            pause()


def pause() -> None:
    """Wait while others write, so that a busy survey keeps most of the database's time."""
    for _ in range(MOST_PAUSES):
        before = others_commits()
        time.sleep(PAUSE_SECONDS)
        if others_commits() == before:
            return


def others_commits() -> int:
    """Return a number that changes whenever another connection to SQLite commits."""
    with connection.cursor() as cursor:
        return cursor.execute("PRAGMA data_version").fetchone()[0]


def in_pieces(
    batches: Iterable[Batch],
    write: Callable[[Batch], object],
    piece: Callable[[], AbstractContextManager[None]] = short_transaction,
) -> None:
    """Write batches in short transactions.

    A piece takes as many batches as its time allows, so a slow or busy machine has smaller ones.
    """
    remaining = iter(batches)
    for first in remaining:
        with piece():
            ends = time.monotonic() + PIECE_SECONDS
            write(first)
            while time.monotonic() < ends and (batch := next(remaining, None)) is not None:
                write(batch)


def is_deadlock(error: Exception) -> bool:
    return getattr(error.__cause__, "sqlstate", None) == DEADLOCK_STATE


def despite_deadlocks(work: Callable[[], Result]) -> Result:
    """Do the work, and again if PostgreSQL undid its transaction to end a deadlock."""
    for _ in range(TRIES - 1):
        try:
            return work()
        except DatabaseError as error:
            if not is_deadlock(error):
                raise
    return work()
