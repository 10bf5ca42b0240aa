"""Creates or upgrades the database before a command uses it."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import Error, OperationalError, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

from evenhand import __version__
from evenhand.errors import InputError, WorkError
from evenhand.home import create_home
from evenhand.studies.storage.database_copies import copy_database, sqlite_file
from evenhand.studies.storage.erasure import finish_scrubbing

Migrations = set[tuple[str, str]]
# Any number will do that no other advisory lock uses.
MIGRATION_LOCK = int.from_bytes(b"evenhand")
LOCK_RETRY_SECONDS = 0.2


def prepare_database() -> None:
    # Unlocked, so that no command waits for a backup. SQLite's first connection already writes.
    if connection.vendor == "postgresql" and applied_migrations() == known_migrations():
        return
    with migration_lock():
        if (applied := applied_migrations()) != known_migrations():
            if applied and connection.vendor == "sqlite":
                print(
                    f"Upgrading the database. A copy from before is in {copy_database(len(applied))}. It is "
                    "kept until a participant in it withdraws, a study is deleted or a backup is restored.",
                    file=sys.stderr,
                )
            migrate()
    finish_scrubbing()


def migrate() -> None:
    call_command("migrate", verbosity=0, interactive=False)


def known_migrations() -> Migrations:
    return set(MigrationLoader(None).disk_migrations)


def applied_migrations() -> Migrations:
    """Return the database's migrations. Refuse a newer version's, whose rows this one could damage."""
    connect()
    applied = set(MigrationRecorder(connection).applied_migrations())
    refuse_newer(applied, "The database")
    return applied


def check_database() -> None:
    """Say in one line why the database cannot be used, before one of Django's own commands tries it."""
    if connection.vendor == "sqlite":
        create_home(settings.DATA_HOME)
    applied_migrations()


def refuse_newer(migrations: Migrations, what: str) -> None:
    if unknown := migrations - known_migrations():
        raise InputError(
            f"{what} is from a newer version of Evenhand: {__version__} does not know the migration "
            f"{'.'.join(min(unknown))}. Nothing was changed. Upgrade Evenhand to use it."
        )


def connect() -> None:
    try:
        connection.ensure_connection()
    except Error as error:
        reason = describe_failure(error)
        if connection.vendor == "postgresql":
            raise WorkError(f"Cannot reach PostgreSQL: {reason}. Check EVENHAND_DATABASE_URL.") from None
        if isinstance(error, OperationalError):
            raise WorkError(f"Cannot open {sqlite_file()}: {reason}.") from None
        raise InputError(
            f"Cannot use {sqlite_file()}: {reason}. If it is damaged, move it away and restore a backup."
        ) from None


def describe_failure(error: Exception) -> str:
    """Describe a database error by its first line only, since later ones quote rows."""
    line = str(error).strip().partition("\n")[0].rstrip(".")
    if password := connection.settings_dict.get("PASSWORD"):
        line = line.replace(str(password), "***")
    return " ".join(line.split())


@contextmanager
def migration_lock() -> Iterator[None]:
    """Let one command at a time migrate, or two that start together would both create the tables."""
    with ExitStack() as held:
        if connection.vendor == "sqlite":
            create_home(settings.DATA_HOME)
            try:
                held.enter_context(FileLock(sqlite_file().with_name("migrate.lock")))
            except OSError as error:
                raise InputError(f"Cannot write in {sqlite_file().parent} ({error.strerror}).") from None
        else:
            connect()
            _lock_postgres(held.enter_context(closing(connection.copy())))
        yield


def _lock_postgres(holder: Any) -> None:
    """Take the lock until `holder` closes.

    It is a transaction's, as a session's would outlive us in a pooler.
    """
    holder.set_autocommit(False)
    with holder.cursor() as cursor:
        for tries in count():
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [MIGRATION_LOCK])
            if cursor.fetchone()[0]:
                return
            holder.rollback()  # Whoever has the lock may need this place in the pool.
            if not tries:
                print("Waiting for another backup, restore or upgrade to end.", file=sys.stderr)
            time.sleep(LOCK_RETRY_SECONDS)
