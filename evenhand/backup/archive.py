"""The backup file: a ZIP of a manifest and, for each table, one JSON array a row."""

import hashlib
import io
import json
import lzma
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.db import OperationalError, connection
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, Field

from analysis.formatting import count
from evenhand import __version__
from evenhand.backup.tables import PASSING, columns_of, dump_rows, last_id, tables_after
from evenhand.errors import InputError, WorkError
from evenhand.server.upgrades import applied_migrations, known_migrations, migration_lock
from evenhand.studies.storage.database_copies import sqlite_file
from evenhand.studies.storage.folders import scratch_folder
from evenhand.studies.storage.purging import purge_discarded
from evenhand.studies.storage.transactions import snapshot
from evenhand.whole_file import whole_file

FORMAT = "evenhand-backup"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
BUFFER_BYTES = 2**20
# What zipfile and the parsers raise, depending on which byte is wrong.
DAMAGE = (BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, KeyError, RuntimeError, ValueError)


class SavedTable(BaseModel):
    columns: list[str]
    rows: int
    sha256: str
    last_id: int | None = Field(description="The highest id ever given, even to a row since deleted.")


class Manifest(BaseModel):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    evenhand_version: str
    created_at: AwareDatetime
    database: str
    migrations: list[tuple[str, str]] = Field(min_length=1)
    tables: dict[str, SavedTable] = {}

    @property
    def summary(self) -> str:
        studies, rows = self.tables["studies_study"].rows, sum(table.rows for table in self.tables.values())
        return f"{count(studies, 'study', 'studies')}, {rows:,} rows"


def write_lines(archive: ZipFile, table: str, lines: Iterable[bytes]) -> tuple[int, str]:
    """Returns their count and checksum."""
    rows, digest = 0, hashlib.sha256()
    member: Any = archive.open(_member(table), "w", force_zip64=True)
    with io.BufferedWriter(member, BUFFER_BYTES) as stream:
        for line in lines:
            stream.write(line)
            digest.update(line)
            rows += 1
    return rows, digest.hexdigest()


def read_lines(archive: ZipFile, table: str) -> Iterator[bytes]:
    member: Any = archive.open(_member(table))
    with io.BufferedReader(member, BUFFER_BYTES) as stream:
        yield from stream


@contextmanager
def open_verified(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Reads the whole file once before it yields."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}).") from None
    with file:
        start = file.read(16)
        if start.startswith(b"SQLite format"):
            raise InputError(f"{path} is an SQLite database, not a backup. `evenhand backup` makes one.")
        if not start.startswith(b"PK"):
            raise _not_a_backup(path)
        try:
            archive = ZipFile(file)
            manifest = _read_manifest(archive, path)
            for name, table in manifest.tables.items():
                if _measure(archive, name) != (table.rows, table.sha256):
                    raise damaged(path, f"{name} does not match its checksum")
        except InputError:
            raise
        except DAMAGE:
            raise damaged(path, "it is cut short, or has been altered") from None
        yield archive, manifest


def damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. Nothing was changed. Use another copy.")


def _not_a_backup(path: Path) -> InputError:
    return InputError(f"{path} is not a backup. Give a file that `evenhand backup` wrote.")


def _read_manifest(archive: ZipFile, path: Path) -> Manifest:
    fields = json.loads(archive.read(MANIFEST)) if MANIFEST in archive.namelist() else None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise _not_a_backup(path)
    if fields["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{path} is from a newer version of Evenhand: its format is {fields['format_version']}, and "
            f"this version reads {FORMAT_VERSION}. Nothing was changed. Upgrade Evenhand to use it."
        )
    return Manifest.model_validate(fields)


def _measure(archive: ZipFile, table: str) -> tuple[int, str]:
    rows, digest = 0, hashlib.sha256()
    with archive.open(_member(table)) as stream:
        while block := stream.read(BUFFER_BYTES):
            digest.update(block)
            rows += block.count(b"\n")
    return rows, digest.hexdigest()


def _member(table: str) -> str:
    return f"tables/{table}.jsonl"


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
