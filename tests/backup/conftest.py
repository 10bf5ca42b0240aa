"""Databases that the tests' own process can switch between, as `EVENHAND_DATABASE_URL` would."""

import itertools
from urllib.parse import urlsplit

import pytest
from django.db import connections
from django.db.utils import ConnectionHandler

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
        handler = ConnectionHandler(
            {"default": {"ENGINE": f"django.db.backends.{ENGINES[kind]}", **settings}}
        )
        connections["default"] = handler["default"]
        return url

    def leave():
        if connections["default"] is not usual:
            connections["default"].close()
            connections["default"] = usual

    with django_db_blocker.unblock():
        yield switch
        leave()


ENGINES = {"sqlite": "sqlite3", "postgresql": "postgresql"}


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.service)])
def kind(request):
    return request.param
