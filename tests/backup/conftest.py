"""Databases that the tests' own process can switch between, as `EVENHAND_DATABASE_URL` would."""

import itertools
from urllib.parse import urlsplit

import pytest
from django.db import connection, connections
from django.db.utils import ConnectionHandler

from evenhand.backup import restoring
from tests.migrated import copy_tables


@pytest.fixture
def switch(request, tmp_path, django_db_blocker):
    """`switch(kind)` moves this thread to a new, empty database and returns its URL.

    With `tables`, it is already migrated.
    """
    usual, numbers = connections["default"], itertools.count()

    def switch(kind, tables=False):
        if kind == "sqlite":
            name = tmp_path / f"database-{next(numbers)}.sqlite3"
            url = f"sqlite:///{name}"
            options = {"transaction_mode": "IMMEDIATE", "init_command": "PRAGMA journal_mode=WAL"}
            settings = {"NAME": name, "OPTIONS": options}
        else:
            url = request.getfixturevalue("postgres").new_database()
            parts = urlsplit(url)
            settings = {
                "NAME": parts.path[1:],
                "USER": parts.username,
                "HOST": parts.hostname,
                "PORT": parts.port,
            }
        leave()
        if tables:
            copy_tables(url)
        handler = ConnectionHandler({"default": {"ENGINE": ENGINES[kind], **settings}})
        connections["default"] = handler["default"]
        return url

    def leave():
        if connections["default"] is not usual:
            connections["default"].close()
            connections["default"] = usual

    with django_db_blocker.unblock():
        yield switch
        leave()


ENGINES = {"sqlite": "django.db.backends.sqlite3", "postgresql": "evenhand.studies.postgresql"}


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.service)])
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def statements_of_migrations():
    return {}


@pytest.fixture
def replayed_tables(monkeypatch, statements_of_migrations):
    """A restore makes its empty tables by repeating an earlier one's SQL, which takes seconds to work out.

    Migrations that meet the restored rows run as always.
    """
    create_tables = restoring._create_tables

    def create_or_replay(migrations):
        key, statements = (connection.vendor, frozenset(migrations)), []

        def record(execute, sql, values, many, context):
            statements.append((sql, values))
            return execute(sql, values, many, context)

        if key in statements_of_migrations:
            with connection.cursor() as cursor:
                for sql, values in statements_of_migrations[key]:
                    cursor.execute(sql, values)
        else:
            with connection.execute_wrapper(record):
                create_tables(migrations)
            statements_of_migrations[key] = statements

    monkeypatch.setattr(restoring, "_create_tables", create_or_replay)
