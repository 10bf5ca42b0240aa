"""Write many rows in the quickest way that the database has."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from django.db import connection, models, transaction
from django.db.models.constants import OnConflict

from evenhand.batching import batches
from evenhand.studies.storage.staging import staged_step
from evenhand.studies.storage.transactions import in_pieces

Rows = Iterable[Sequence[Any]]
PLAIN_FIELDS = (models.CharField, models.TextField, models.IntegerField, models.ForeignKey)
ADAPTED_FOR_COPY = (models.JSONField, models.DateTimeField)
ROWS_AT_ONCE = 500
ROWS_IN_A_STATEMENT = 125
STATEMENTS_AT_ONCE = 16
ROWS_THAT_CHANGE_PLANS = 1_000
LARGER_CACHE_KB = 8_000


def insert_rows(model: type[models.Model], names: Sequence[str], rows: Rows) -> None:
    """Like bulk_create with ignore_conflicts, without the cost of an instance for each row.

    Foreign keys are given as ids. Fields that are not named take their defaults.
    """
    target, values, defaults = _prepare(model, names, rows, lambda field: not isinstance(field, PLAIN_FIELDS))
    insert = connection.ops.insert_statement(on_conflict=OnConflict.IGNORE)
    ignore = connection.ops.on_conflict_suffix_sql([], OnConflict.IGNORE, None, None)
    given, shared = ", ".join(["%s"] * len(names)), ", %s" * len(defaults)
    one = f"{insert} {target} VALUES ({given}{shared}) {ignore}"
    # SQLite is a third faster with many rows in a statement, and their defaults given once.
    listed = ", ".join([f"({given})"] * ROWS_IN_A_STATEMENT)
    many = f"{insert} {target} SELECT *{shared} FROM (VALUES {listed})"
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        for batch in batches(values, ROWS_IN_A_STATEMENT * STATEMENTS_AT_ONCE):
            grouped = len(batch) - len(batch) % ROWS_IN_A_STATEMENT if connection.vendor == "sqlite" else 0
            if groups := list(batches(batch[:grouped], ROWS_IN_A_STATEMENT)):
                cursor.executemany(many, [[*defaults, *chain(*group)] for group in groups])
            if rest := batch[grouped:]:
                cursor.executemany(one, [[*row, *defaults] for row in rest])


def insert_keyed_rows(
    model: type[models.Model], study_id: int, names: Sequence[str], rows: Rows
) -> dict[str, int]:
    """Insert a study's rows as `insert_rows` does, and return the new ones' ids by their `key`."""
    table = connection.ops.quote_name(model._meta.db_table)
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        (last,) = cursor.execute(f"SELECT COALESCE(MAX(id), 0) FROM {table}").fetchone()
        insert_rows(model, names, rows)
        # The sum keeps the database from going through all the study's rows, by its index.
        new = f'SELECT "key", id FROM {table} WHERE id > %s AND study_id + 0 = %s'
        return dict(cursor.execute(new, [last, study_id]).fetchall())


@contextmanager
def larger_cache() -> Iterator[None]:
    """Keep in memory SQLite's scratch files, and an index of digests, where new rows land all over."""
    if connection.vendor != "sqlite":
        yield
        return
    wanted = {"cache_size": str(-LARGER_CACHE_KB)}
    if not connection.in_atomic_block:  # SQLite may refuse this one inside a transaction.
        wanted["temp_store"] = "MEMORY"
    with connection.cursor() as cursor:
        usual = {name: cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in wanted}
        for name, value in wanted.items():
            cursor.execute(f"PRAGMA {name} = {value}")
    try:
        yield
    finally:
        for name, value in usual.items():
            connection.connection.execute(f"PRAGMA {name} = {value}")  # Even if a transaction has failed.


def update_rows(model: type[models.Model], names: Sequence[str], rows: Rows) -> None:
    """Like bulk_update, which takes a minute for what this does in a second. Each row ends with its id."""
    database, quote = transaction.get_connection(), connection.ops.quote_name
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    settings = ", ".join(f"{quote(field.column)} = %s" for field in fields)
    values = (
        [*(field.get_db_prep_save(value, database) for field, value in zip(fields, row, strict=True)), pk]
        for *row, pk in rows
    )
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        for batch in batches(values, ROWS_AT_ONCE):
            cursor.executemany(f"UPDATE {quote(model._meta.db_table)} SET {settings} WHERE id = %s", batch)


def load_rows(model: type[models.Model], names: Sequence[str], rows: Rows) -> int:
    """Insert an import's rows without holding up participants, and return how many were stored.

    SQLite passes over a row that breaks a constraint; PostgreSQL raises.
    """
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


def _copy_rows(model: type[models.Model], names: Sequence[str], rows: Rows) -> int:
    target, values, defaults = _prepare(model, names, rows, lambda field: isinstance(field, ADAPTED_FOR_COPY))
    with transaction.atomic(), connection.cursor() as cursor, connection.wrap_database_errors:
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in values:
                copy.write_row([*row, *defaults])
        if (stored := cursor.rowcount) >= ROWS_THAT_CHANGE_PLANS:
            # A planner that takes the new study for empty chooses joins whose time is quadratic.
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {connection.ops.quote_name(model._meta.db_table)}")
    return stored


def _prepare(
    model: type[models.Model], names: Sequence[str], rows: Rows, needs_adapting: Callable[[Any], bool]
) -> tuple[str, Rows, list[Any]]:
    """The table and its columns in SQL, each row as the database takes it, and the defaults that end it."""
    database = transaction.get_connection()
    named: list[Any] = [model._meta.get_field(name) for name in names]
    unnamed = [other for other in model._meta.fields if other not in named and not other.primary_key]
    others = [other for other in unnamed if other.get_default() is not None]
    defaults = [other.get_db_prep_save(other.get_default(), database) for other in others]
    adapted = [(at, field) for at, field in enumerate(named) if needs_adapting(field)]

    def adapt(row: Sequence[Any]) -> list[Any]:
        values = list(row)
        for at, field in adapted:
            values[at] = field.get_db_prep_save(values[at], database)
        return values

    quote = database.ops.quote_name
    columns = ", ".join(quote(field.column) for field in [*named, *others])
    return f"{quote(model._meta.db_table)} ({columns})", map(adapt, rows) if adapted else rows, defaults
