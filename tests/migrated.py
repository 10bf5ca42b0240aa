"""Gives a new database its tables by copying them, since the migrations take seconds each time."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

import psycopg
from django.conf import settings

from tests.installation import Installation
from tests.services import create_database


@cache
def _original(server=None):
    """An installation without a study, on SQLite or on that PostgreSQL server."""
    folder = Path(tempfile.mkdtemp(dir=settings.DATA_HOME))
    installation = Installation(folder, database_url=server and create_database(server))
    installation.run("status")
    return installation


def copy_tables(url):
    """The database must be unused, and nothing may be connected to it."""
    if url.startswith("sqlite:///"):
        path = Path(url.removeprefix("sqlite:///"))
        assert not path.exists()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        shutil.copy(_original().home / "evenhand.sqlite3", path)
        return
    address, _, name = url.rpartition("/")
    server = f"{address}/postgres"
    template = _original(server).env["EVENHAND_DATABASE_URL"].rpartition("/")[2]
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name}")
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")


def migrated(installation):
    sqlite = f"sqlite:///{installation.home / 'evenhand.sqlite3'}"
    copy_tables(installation.env.get("EVENHAND_DATABASE_URL", sqlite))
    return installation
