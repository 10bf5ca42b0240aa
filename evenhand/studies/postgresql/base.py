"""Django's PostgreSQL backend, made safe behind a pooler that lends a connection for one transaction."""

from typing import Any

from django.db.backends.postgresql import base
from psycopg import Error
from psycopg.pq import ExecStatus


class DatabaseWrapper(base.DatabaseWrapper):
    def chunked_cursor(self) -> Any:
        """Outside a transaction, the next fetch might reach a connection that lacks the cursor."""
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()

    def is_usable(self) -> bool:
        """Ask what Django asks before each request, without the cost of a cursor."""
        if self.connection is None:
            return False
        try:
            return self.connection.pgconn.exec_(b"SELECT 1").status == ExecStatus.TUPLES_OK
        except Error:
            return False
