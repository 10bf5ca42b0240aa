"""The copies of the SQLite file that are made before an upgrade."""

import glob
import sqlite3
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

from django.db import connection

from evenhand.errors import WorkError
from evenhand.whole_file import whole_file

MARK = ".before-upgrade-"


def sqlite_file() -> Path:
    return Path(connection.settings_dict["NAME"])


def files_beside(mark: str) -> list[Path]:
    """Return the files whose names begin with the database's name and then `mark`."""
    return list(sqlite_file().parent.glob(f"{glob.escape(sqlite_file().name)}{mark}*"))


def copy_database(version: int) -> Path:
    """Copy the file once for each version, so that an upgrade which keeps failing cannot fill the disk."""
    path = Path(f"{sqlite_file()}{MARK}{version}")
    partial = Path(f"{path}.partial")
    try:
        partial.unlink(missing_ok=True)
        # Copying the file itself would miss what is still in the write-ahead log.
        with whole_file(path, partial, mode=0o600), closing(sqlite3.connect(partial)) as copy:
            connection.connection.backup(copy)
        return path
    except (OSError, sqlite3.Error) as error:
        raise WorkError(f"The database was not upgraded: copying it to {path} failed ({error}).") from None


def discard_copies(since: datetime | None = None) -> None:
    """Delete the copies that hold what has been erased.

    Those made before `since`, when it first existed, stay.
    """
    if connection.vendor != "sqlite":
        return
    for path in files_beside(MARK):
        with suppress(FileNotFoundError):
            if since is None or path.stat().st_mtime >= since.timestamp():
                path.unlink()
