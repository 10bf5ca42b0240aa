"""Replace the database with a backup, in one transaction: all of it, or nothing."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from zipfile import ZipFile

from django.contrib.contenttypes.models import ContentType
from django.db import DataError, IntegrityError, OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from evenhand.backup.archive import Manifest, damaged, open_verified, read_lines
from evenhand.backup.since_backup import ErasedAgain, Replaced, erase_again, revoke_again
from evenhand.backup.tables import PASSING, Model, columns_of, continue_ids, load_rows, tables_after
from evenhand.errors import InputError
from evenhand.ledger.leases import write_off
from evenhand.server import upgrades
from evenhand.server.upgrades import MIGRATION_LOCK
from evenhand.studies.models import Lease, Operation, Run
from evenhand.studies.storage.database_copies import MARK, files_beside
from evenhand.studies.storage.erasure import finish_scrubbing, leave_no_trace

# Long enough for a server that has just been stopped to let go.
WAIT_SECONDS = 3.0
IN_USE = (
    "The database is in use. Stop the server, the workers and whatever else has it open, "
    "then restore. Nothing was changed."
)
# Starting an installation fills these, before anyone has put anything in.
FILLED_AT_START = PASSING | {"django_content_type", "auth_permission", "studies_invitation"}
PAUSED = "It was restored from a backup. Calls made after the backup will be made, and paid for, again."
CUT_OFF = "It was under way when the backup was made. Ask for it again."


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    paused: list[str]
    knows_what_followed: bool
    erased: ErasedAgain
    revoked: list[str]
    discarded_copies: list[Path]
    dropped_participants: int
    participants_set_back: int


def restore_backup(path: Path, *, overwrite: bool = False, undelete: Collection[str] = ()) -> Restored:
    """`undelete` names studies that were deleted since the backup, and are wanted back."""
    with open_verified(path) as (archive, manifest):
        migrations = set(manifest.migrations)
        upgrades.refuse_newer(migrations, str(path))
        tables = tables_after(migrations)
        listed = {name: sorted(table.columns) for name, table in manifest.tables.items()}
        if listed != {name: sorted(columns_of(model)) for name, model in tables.items()}:
            raise damaged(path, "its tables are not those of its migrations")
        with upgrades.migration_lock():
            present = tables_after(upgrades.applied_migrations())
            with exclusive_transaction():
                copies = _give_up_data(overwrite) if _holds_data(present) else []
                replaced = Replaced.read(present)
                _drop_tables(present)
                _create_tables(migrations)
                _fill_tables(tables, archive, manifest, path)
                ContentType.objects.clear_cache()
                _migrate_forward()
                is_later = replaced.has_gone_on_from_backup()
                losses = replaced.count_losses()
                erased = erase_again(replaced, manifest, undelete)
                revoked = revoke_again(replaced) if is_later else []
                restored = Restored(manifest, _halt_work(), is_later, erased, revoked, copies, *losses)
    finish_scrubbing()
    return restored


def _holds_data(tables: dict[str, Model]) -> bool:
    return any(model._base_manager.exists() for name, model in tables.items() if name not in FILLED_AT_START)


def _give_up_data(overwrite: bool) -> list[Path]:
    """Returns the copies from before upgrades. They go too: whoever is only in them cannot withdraw."""
    if not overwrite:
        raise InputError(
            "The database already holds studies or accounts, and a restore replaces all of them. "
            "Save them with `evenhand backup`, then restore with --overwrite."
        )
    leave_no_trace()
    return sorted(files_beside(MARK)) if connection.vendor == "sqlite" else []


def _drop_tables(tables: dict[str, Model]) -> None:
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        for name in [*tables, "django_migrations"]:
            cursor.execute(f"DROP TABLE IF EXISTS {connection.ops.quote_name(name)}{cascade}")


def _create_tables(migrations: upgrades.Migrations) -> None:
    """Create the tables as they were in the version that made the backup."""
    executor = MigrationExecutor(connection)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [(step, False) for step, _ in everything if (step.app_label, step.name) in migrations]
    executor.migrate(sorted(migrations), plan)


def _fill_tables(tables: dict[str, Model], archive: ZipFile, manifest: Manifest, path: Path) -> None:
    _check_links("DEFERRED")  # Adding a foreign key has made it immediate.
    name = ""
    try:
        for name, table in manifest.tables.items():
            with connection.cursor() as cursor:  # A migration may have added rows.
                cursor.execute(f"DELETE FROM {connection.ops.quote_name(name)}")
            load_rows(tables[name], table.columns, read_lines(archive, name))
            if table.last_id:
                continue_ids(tables[name], table.last_id)
        name = "the links between tables"
        if connection.vendor == "sqlite":
            connection.check_constraints()
        else:
            _check_links("IMMEDIATE")
            with connection.cursor() as cursor:
                cursor.execute(f"ANALYZE {', '.join(map(connection.ops.quote_name, tables))}")
    except (DataError, IntegrityError) as error:
        raise InputError(
            f"{connection.display_name} refuses what {path} holds in {name}: "
            f"{upgrades.describe_failure(error)}. Nothing was changed."
        ) from None


def _migrate_forward() -> None:
    """Links are checked as each migration ends, as they would be in a transaction of its own.

    One may break them on its way, and none can alter a table with checks outstanding.
    """

    def around_each(moment: str, *details: object) -> None:
        _check_links("DEFERRED" if moment == "apply_start" else "IMMEDIATE")

    executor = MigrationExecutor(connection, around_each)
    executor.migrate(executor.loader.graph.leaf_nodes())
    upgrades.migrate()  # For what Django does after migrating.
    _check_links("DEFERRED")  # Deleting a study breaks them on its way too.


def _check_links(when: Literal["DEFERRED", "IMMEDIATE"]) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SET CONSTRAINTS ALL {when}")


def _halt_work() -> list[str]:
    """Nothing may spend money until someone asks again. A queued operation can start a run."""
    pending = Operation.objects.filter(state__in=[Operation.State.QUEUED, Operation.State.RUNNING])
    pending.update(state=Operation.State.FAILED, message=CUT_OFF, expires_at=None, finished_at=timezone.now())
    paused = []
    for run in Run.objects.select_related("study").order_by("pk"):
        write_off(run, Lease.objects.filter(job__study=run.study))
        if run.state == Run.State.ACTIVE:
            run.pause(PAUSED)
            paused.append(run.study.slug)
    return paused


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
    """Take SQLite's exclusive lock. With a write-ahead log, even an idle connection stands in its way."""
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
