"""Writes much in short transactions, with pauses in which participants can save their pages."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from django.db import connection, transaction

Batch = TypeVar("Batch")
PIECE_SECONDS = 0.1
# SQLite has no queue. A writer that is kept waiting tries again after 0.1 s at most, so none misses this.
PAUSE_SECONDS = 0.12
MOST_PAUSES = 5
_since_pause = threading.local()


@contextmanager
def short_transaction() -> Iterator[None]:
    """Pauses once this thread's short transactions have held SQLite for the length of a piece."""
    with transaction.atomic():
        started = time.monotonic()
        yield
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        _since_pause.seconds = getattr(_since_pause, "seconds", 0) + time.monotonic() - started
        if _since_pause.seconds >= PIECE_SECONDS:
            _since_pause.seconds = 0
            pause()


def pause() -> None:
    """Goes on while others write, so that a busy survey keeps most of the database's time."""
    for _ in range(MOST_PAUSES):
        before = _others_commits()
        time.sleep(PAUSE_SECONDS)
        if _others_commits() == before:
            return


def _others_commits() -> int:
    with connection.cursor() as cursor:
        return cursor.execute("PRAGMA data_version").fetchone()[0]


def in_pieces(
    batches: Iterable[Batch],
    write: Callable[[Batch], object],
    piece: Callable[[], AbstractContextManager[None]] = short_transaction,
) -> None:
    """A piece takes as many batches as its time allows, so a slow or busy machine has smaller ones."""
    remaining = iter(batches)
    for first in remaining:
        with piece():
            ends = time.monotonic() + PIECE_SECONDS
            write(first)
            while time.monotonic() < ends and (batch := next(remaining, None)) is not None:
                write(batch)
