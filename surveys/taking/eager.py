"""The transaction that stores a participant's page."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import OperationalError, connection, transaction

QUICK_TRIES = 80
SECONDS_BETWEEN_TRIES = 0.0001


@contextmanager
def eager_transaction() -> Iterator[None]:
    """Like `atomic`, but on SQLite it begins as soon as another participant's page has been saved.

    SQLite's own wait sleeps for longer and longer, and leaves the database idle while a crowd is waiting.
    """
    with connection.execute_wrapper(_begin_eagerly), transaction.atomic():
        yield


def _begin_eagerly(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
    if sql != "BEGIN IMMEDIATE":
        return execute(sql, *rest)
    sqlite = connection.connection
    [patience] = sqlite.execute("PRAGMA busy_timeout").fetchone()
    sqlite.execute("PRAGMA busy_timeout = 0")
    try:
        for _ in range(QUICK_TRIES):
            try:
                return execute(sql, *rest)
            except OperationalError:
                time.sleep(SECONDS_BETWEEN_TRIES)
    finally:
        sqlite.execute(f"PRAGMA busy_timeout = {patience}")
    return execute(sql, *rest)  # A longer write is under way, so wait as everyone does.
