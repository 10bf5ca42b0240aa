"""Turns a table's rows into lines that are the same on both databases, and back."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast

from evenhand.server.upgrades import Migrations
from evenhand.studies.models import HiddenRows

Model = type[models.Model]
# Ways to sign in, and counts that mean nothing later. Their tables are saved empty.
PASSING = {"django_session", "studies_signinlink", "studies_ratecount", "studies_submission"}
ROWS_AT_ONCE = 500
CHUNKS_AT_ONCE = 8  # A stored file's are 1 MB each.
# JSON columns travel as their text, which keeps the order of keys, and `null` apart from NULL.
AS_THEY_ARE = (
    models.IntegerField,
    models.FloatField,
    models.BooleanField,
    models.CharField,
    models.TextField,
    models.JSONField,
)


def tables_after(migrations: Migrations) -> dict[str, Model]:
    """Find the tables from the migrations, so that none is forgotten and old ones are known."""
    state = MigrationLoader(None).project_state(sorted(migrations))
    found = state.apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if model._meta.managed and not model._meta.proxy}


def columns_of(model: Model) -> dict[str, Any]:
    fields: Any = model._meta.local_concrete_fields
    return {field.column: field for field in fields if not field.generated}


def dump_rows(model: Model) -> Iterator[bytes]:
    fields = columns_of(model).values()
    selected = [
        Cast(field.attname, models.TextField()) if isinstance(field, models.JSONField) else field.attname
        for field in fields
    ]
    is_binary = any(isinstance(field, models.BinaryField) for field in fields)
    encode = json.JSONEncoder(separators=(",", ":"), default=_as_text).encode
    rows = _without_staged(model).order_by("pk").values_list(*selected)
    for row in rows.iterator(CHUNKS_AT_ONCE if is_binary else ROWS_AT_ONCE):
        yield f"{encode(row)}\n".encode()


def _without_staged(model: Model) -> models.QuerySet[Any]:
    """An import that is under way is left out, as if it had not begun."""
    rows, table = model._base_manager.all(), model._meta.db_table
    if table == HiddenRows._meta.db_table:
        return rows.filter(is_staged=False)
    # An older database lacks the table.
    if HiddenRows._meta.db_table not in connection.introspection.table_names():
        return rows
    staged = HiddenRows.objects.filter(table_name=table, is_staged=True)
    if not staged.exists():
        return rows
    own = models.OuterRef("pk")
    return rows.filter(~models.Exists(staged.filter(first_id__lte=own, last_id__gte=own)))


def load_rows(model: Model, columns: list[str], lines: Iterable[bytes]) -> None:
    """Insert a backup's rows without the ORM, whose defaults and signals would change rows."""
    fields, quote = columns_of(model), connection.ops.quote_name
    rows: Any = _parse(lines, [fields[column] for column in columns])
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "sqlite":
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", rows)
            return
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


def last_id(model: Model) -> int | None:
    if (field := model._meta.auto_field) is None:
        return None
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            cursor.execute(
                "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", [table, field.column]
            )
        (given,) = cursor.fetchone()
    highest = model._base_manager.aggregate(highest=models.Max("pk"))["highest"]
    return max(given or 0, highest or 0) or None


def continue_ids(model: Model, last: int) -> None:
    """Stored reports are known to be current by sums of ids, so no id may be given twice."""
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last])
        else:
            column = model._meta.pk.column
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, column, last])


def _as_text(value: Any) -> str:
    """Spell a value in the form that a field's `to_python` reads."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _parse(lines: Iterable[bytes], fields: list[Any]) -> Iterator[list[Any]]:
    readers = [(at, read) for at, field in enumerate(fields) if (read := _reader(field))]
    for line in lines:
        row = json.loads(line.decode())
        for at, read in readers:
            if row[at] is not None:
                row[at] = read(row[at])
        yield row


def _reader(field: Any) -> Callable[[Any], Any] | None:
    if field.is_relation:
        return _reader(field.target_field)
    if isinstance(field, AS_THEY_ARE):
        return None
    return lambda text: field.get_db_prep_save(field.to_python(text), connection)
