"""The backup file: a ZIP of a manifest and, for each table, one JSON array a row."""

import hashlib
import io
import json
import lzma
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from pydantic import AwareDatetime, BaseModel, Field

from analysis.formatting import count
from evenhand.errors import InputError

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
