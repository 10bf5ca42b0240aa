"""Django's PostgreSQL backend, made safe behind a pooler that lends a connection for one transaction."""

import sys
import time
from functools import lru_cache
from typing import Any

import psycopg
from django.db.backends.postgresql import base, operations
from psycopg.pq import ExecStatus, Format

# A plan that was made for a small table reads all of it, however much an import has added since.
PLAN_SECONDS = 5
TIMESTAMP = psycopg.adapters.types["timestamptz"].oid


class PreparingCursor(psycopg.Cursor[Any]):
    """Runs one statement again and again, which PostgreSQL then parses and plans only once."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        super().__init__(connection)
        # Django's own loader gives the same times in UTC, but is written in Python.
        loader: Any = psycopg.adapters.get_loader(TIMESTAMP, Format.TEXT)
        self.adapters.register_loader(TIMESTAMP, loader)

    def execute(self, query: Any, params: Any = None, **options: Any) -> Any:
        # Only for this statement, or psycopg would keep the text of the ORM's last hundred, however large.
        self.connection.prepare_threshold = 0
        try:
            # psycopg keeps its converters if it gets the very same string as last time.
            return super().execute(sys.intern(query), params, **options)
        finally:
            self.connection.prepare_threshold = None


class DatabaseOperations(operations.DatabaseOperations):
    def last_executed_query(self, cursor: Any, sql: Any, params: Any) -> Any:
        """psycopg does not keep a prepared statement's text, which Django's log of queries needs."""
        return super().last_executed_query(cursor, sql, params) or sql


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = DatabaseOperations
    _is_direct = False

    def init_connection_state(self) -> None:
        super().init_connection_state()
        # A pooler makes up the process id that it announces, because it has no one process to name.
        [process] = self.connection.execute("SELECT pg_backend_pid()").fetchone()
        self._is_direct = process == self.connection.info.backend_pid
        self._cursor_for = lru_cache(self.connection.prepared_max)(lambda _: PreparingCursor(self.connection))
        self._planned_at = time.monotonic()

    def prepared_cursor(self, sql: str) -> Any:
        """Return this statement's own cursor, which stays open. Behind a pooler, return an ordinary one."""
        self.close_if_health_check_failed()
        self.ensure_connection()
        if not self._is_direct:
            return self.cursor()
        with self.wrap_database_errors:
            if time.monotonic() - self._planned_at >= PLAN_SECONDS:
                self.connection.execute("DISCARD PLANS")
                self._planned_at = time.monotonic()
            return self._prepare_cursor(self._cursor_for(sql))  # type: ignore[attr-defined]

    def chunked_cursor(self) -> Any:
        """Outside a transaction, the next fetch might reach a connection that lacks the cursor."""
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()

    def is_usable(self) -> bool:
        """Answer Django before each request, without the cost of a cursor or a query.

        After an error, a prepared statement may be to blame: it fails for good once a migration has changed
        the type of one of its columns.
        """
        if self.connection is None or self.errors_occurred:
            return False
        try:
            return self.connection.pgconn.exec_(b"").status == ExecStatus.EMPTY_QUERY
        except psycopg.Error:
            return False
