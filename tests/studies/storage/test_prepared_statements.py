"""A direct connection to PostgreSQL. tests/faults/test_pooler.py takes the survey through a pooler."""

import math
from contextlib import closing

import pytest
from django.db import NotSupportedError, connection

from evenhand.studies.postgresql import base
from evenhand.studies.storage.rows import change, select

pytestmark = pytest.mark.postgresql
FIND = "SELECT name FROM things WHERE id = %s"


def make_table():
    change("CREATE TABLE things (id integer PRIMARY KEY, name varchar(10))")
    change("INSERT INTO things VALUES (1, 'one'), (2, 'two')")


def test_only_a_statement_that_asks_for_it_is_prepared(db):
    make_table()
    for _ in range(10):
        assert [select(FIND, key, prepare=True) for key in (1, 3, 2)] == [[("one",)], [], [("two",)]]
        select("SELECT id FROM things WHERE name = %s", "one")
    sql = "SELECT statement, generic_plans + custom_plans FROM pg_prepared_statements WHERE statement ~ %s"
    assert select(sql, "things") == [("SELECT name FROM things WHERE id = $1", 30)]


def test_a_plan_for_a_small_table_is_not_kept_once_the_table_is_large(db, monkeypatch):
    def reads_whole_table():
        scans = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'things'"
        before = select(scans)
        assert select(FIND, 1, prepare=True) == [("one",)]
        return select(scans) != before

    monkeypatch.setattr(base, "PLAN_SECONDS", math.inf)
    make_table()
    change("ANALYZE things")
    assert all(reads_whole_table() for _ in range(10))
    change("INSERT INTO things SELECT generate_series(3, 5000), 'more'")
    assert reads_whole_table()

    monkeypatch.setattr(base, "PLAN_SECONDS", 0)
    assert not reads_whole_table()


@pytest.fixture
def web(db):
    """A connection outside the test's transaction, as a web server's thread has."""
    web = connection.copy()
    yield web
    web.close()


def test_a_statement_that_a_migration_broke_works_in_the_next_request(web):
    def find():
        return web.prepared_cursor(FIND).execute(FIND, [1]).fetchall()

    with closing(connection.copy()) as migration, migration.cursor() as cursor:
        cursor.execute("CREATE TABLE things AS SELECT 1 AS id, 'one'::varchar(10) AS name")
        try:
            assert find() == [("one",)]
            cursor.execute("ALTER TABLE things ALTER name TYPE text")
            with pytest.raises(NotSupportedError, match="cached plan"):
                find()
            web.close_if_unusable_or_obsolete()
            assert find() == [("one",)]
        finally:
            cursor.execute("DROP TABLE things")


def test_a_connection_is_kept_between_requests_unless_it_was_lost(web):
    def next_request():
        web.close_if_unusable_or_obsolete()
        sql = "SELECT pg_backend_pid()"
        return web.prepared_cursor(sql).execute(sql).fetchone()[0]

    first = next_request()
    assert next_request() == first
    assert select("SELECT pg_terminate_backend(%s, 60000)", first) == [(True,)]
    assert next_request() != first
