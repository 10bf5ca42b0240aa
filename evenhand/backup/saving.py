"""Writes one moment of the database to a file, while others go on writing to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from django.db import OperationalError, connection
from django.utils import timezone

from evenhand import __version__
from evenhand.backup.archive import MANIFEST, Manifest, SavedTable, write_lines
from evenhand.backup.tables import PASSING, columns_of, dump_rows, last_id, tables_after
from evenhand.errors import InputError, WorkError
from evenhand.server.upgrades import applied_migrations, known_migrations, migration_lock
from evenhand.studies.storage.database_copies import sqlite_file
from evenhand.studies.storage.folders import scratch_folder
from evenhand.studies.storage.purging import purge_discarded
from evenhand.studies.storage.transactions import snapshot
from evenhand.whole_file import whole_file


def save_backup(path: Path, *, overwrite: bool = False) -> Manifest:
    """The database is saved as it is, never upgraded."""
    if connection.vendor == "sqlite":
        if not sqlite_file().exists():
            raise InputError(f"There is no database at {sqlite_file()} to back up. Check EVENHAND_HOME.")
        if str(path.resolve()) in [f"{sqlite_file().resolve()}{end}" for end in ("", "-wal", "-shm")]:
            raise InputError(f"{path} is the database itself. Give another name.")
    with _backup_file(path, overwrite) as file, _one_moment():
        return _write_archive(file)


def _write_archive(file: IO[bytes]) -> Manifest:
    migrations = applied_migrations()
    tables = tables_after(migrations)
    if "studies_study" not in tables:
        raise InputError("The database is empty, so there is nothing to back up.")
    manifest = Manifest(
        evenhand_version=__version__,
        created_at=timezone.now(),
        database=connection.vendor,
        migrations=sorted(migrations),
    )
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=3) as archive:
        for name, model in sorted(tables.items()):
            rows, digest = write_lines(archive, name, () if name in PASSING else dump_rows(model))
            columns = list(columns_of(model))
            manifest.tables[name] = SavedTable(
                columns=columns, rows=rows, sha256=digest, last_id=last_id(model)
            )
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


@contextmanager
def _one_moment() -> Iterator[None]:
    if applied_migrations() == known_migrations():
        # The backup would keep what is erased but not yet deleted. A full disk must not prevent a backup.
        with suppress(OperationalError):
            purge_discarded(wait=True)
    # On PostgreSQL, a table that a migration rewrites would look empty to the snapshot.
    with migration_lock() if connection.vendor == "postgresql" else nullcontext(), snapshot():
        yield


@contextmanager
def _backup_file(path: Path, overwrite: bool) -> Iterator[IO[bytes]]:
    """Open a file that only its owner can read, and that gets its name once all of it is on the disk."""
    with ExitStack() as held:
        try:
            _refuse_existing(path, overwrite)
            draft = held.enter_context(scratch_folder(path.parent.absolute())) / path.name
        except OSError as error:
            raise InputError(f"Cannot write {path} ({error.strerror}).") from None
        try:
            with whole_file(path, draft, mode=0o600) as file:
                yield file
                _refuse_existing(path, overwrite)
        except OSError as error:
            raise WorkError(f"Cannot write {path} ({error.strerror}). No backup was made.") from None


def _refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Give a file's name, such as evenhand.backup.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Give another name, or replace it with --overwrite.")
