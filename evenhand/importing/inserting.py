"""Insert many rows in the quickest way that the database has."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection, models, transaction

from evenhand.batching import batches
from evenhand.ledger import insert_rows
from evenhand.studies.storage.staging import staged_step
from evenhand.studies.storage.transactions import in_pieces

ADAPTED = (models.JSONField, models.DateTimeField)
ROWS_AT_ONCE = 500
ROWS_THAT_CHANGE_PLANS = 1_000


def load_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    """Returns how many were stored. SQLite passes over a row that breaks a constraint; PostgreSQL raises."""
    if connection.vendor == "postgresql":
        return _copy_rows(model, names, rows)
    stored = 0

    def insert(batch: list[Sequence[Any]]) -> None:
        nonlocal stored
        before = connection.connection.total_changes
        insert_rows(model, names, batch)
        stored += connection.connection.total_changes - before

    in_pieces(batches(rows, ROWS_AT_ONCE), insert, staged_step)
    return stored


def _copy_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    database = transaction.get_connection()
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    others = [other for other in model._meta.fields if other not in fields and not other.primary_key]
    defaults = [other.get_db_prep_save(other.get_default(), database) for other in others]
    adapted = [(at, field) for at, field in enumerate(fields) if isinstance(field, ADAPTED)]
    table = database.ops.quote_name(model._meta.db_table)
    columns = ", ".join(database.ops.quote_name(field.column) for field in [*fields, *others])
    with transaction.atomic(), database.cursor() as cursor, database.wrap_database_errors:
        with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
            for row in rows:
                values = [*row, *defaults]
                for at, field in adapted:
                    values[at] = field.get_db_prep_save(values[at], database)
                copy.write_row(values)
        if (stored := cursor.rowcount) >= ROWS_THAT_CHANGE_PLANS:
            # A planner that takes the new study for empty chooses joins whose time is quadratic.
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {table}")
    return stored
