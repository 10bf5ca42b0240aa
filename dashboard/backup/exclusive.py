"""One transaction that may change the schema, on a database that no server is using."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, connection, transaction

from evenhand.errors import InputError
from evenhand.studies.database import MIGRATION_LOCK

# Long enough for a server that has just been stopped to let go.
WAIT_SECONDS = 3.0
IN_USE = (
    "The database is in use. Stop the server, the workers and whatever else has it open, "
    "then restore. Nothing was changed."
)


@contextmanager
def exclusive_transaction() -> Iterator[None]:
    """A server would go on with what it remembers of the old rows, and accept answers that then vanish."""
    if connection.vendor == "sqlite":
        # Migrations need foreign keys unchecked, which cannot be arranged inside a transaction.
        with _holding_sqlite(), connection.constraint_checks_disabled(), transaction.atomic():
            yield
    else:
        _wait_for_postgres()
        with transaction.atomic():
            yield


@contextmanager
def _holding_sqlite() -> Iterator[None]:
    """With a write-ahead log, even an idle connection stands in the way of the exclusive lock."""
    try:
        with connection.cursor() as cursor:
            cursor.execute(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000:.0f}")
            cursor.execute("PRAGMA locking_mode=EXCLUSIVE")
            try:
                cursor.execute("BEGIN IMMEDIATE")
            except OperationalError as error:
                raise InputError(IN_USE) if "locked" in str(error) else error from None
            cursor.execute("COMMIT")
        yield
    finally:
        connection.close()  # Gives up the lock and both settings.


def _wait_for_postgres() -> None:
    """Other roles do not count, since a host's monitoring is always connected. Nor does our own lock."""
    deadline = time.monotonic() + WAIT_SECONDS
    with connection.cursor() as cursor:
        while True:
            cursor.execute(
                "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND usename = session_user"
                " AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND pid NOT IN"
                " (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted"
                " AND classid::bigint << 32 | objid::bigint = %s)",
                [MIGRATION_LOCK],
            )
            if not cursor.fetchone():
                return
            if time.monotonic() > deadline:
                raise InputError(IN_USE)
            time.sleep(0.1)
