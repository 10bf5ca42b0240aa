"""Django's PostgreSQL backend, made safe behind a pooler that lends a connection for one transaction."""

from typing import Any

from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def chunked_cursor(self) -> Any:
        """Outside a transaction, the next fetch might reach a connection that lacks the cursor."""
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()
