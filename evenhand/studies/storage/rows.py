"""Runs SQL, and reads and writes model instances, without the cost of the ORM's query builder."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, models, transaction

Row = TypeVar("Row", bound=models.Model)


class Columns(Generic[Row]):
    """A model's columns in a SELECT, where its table is called `alias`. The one `left_out` is deferred."""

    def __init__(self, model: type[Row], alias: str, left_out: str = "") -> None:
        self.model = model
        self.fields: list[Any] = [field for field in model._meta.concrete_fields if field.name != left_out]
        self.names = [field.attname for field in self.fields]
        self.sql = ", ".join(f'{alias}."{field.column}"' for field in self.fields)

    @cached_property
    def _converters(self) -> list[tuple[int, Any, Any]]:
        columns = [field.cached_col for field in self.fields]
        return [
            (at, convert, column)
            for at, column in enumerate(columns)
            for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
        ]

    def read(self, row: Sequence[Any], start: int = 0) -> Row:
        """Make an instance of the values from `start` on."""
        values = list(row[start : start + len(self.fields)])
        for at, convert, column in self._converters:
            values[at] = convert(values[at], column, connection)
        return self.model.from_db(DEFAULT_DB_ALIAS, self.names, values)


def select(sql: str, *parameters: Any, prepare: bool = False) -> list[Any]:
    return _execute(sql, parameters, prepare=prepare).fetchall()


def change(sql: str, *parameters: Any, prepare: bool = False) -> bool:
    """Run a statement, and say whether it changed any row."""
    return _execute(sql, parameters, prepare=prepare).rowcount > 0


def insert(instance: Row) -> Row:
    """Store a new instance, and give it its id."""
    fields: list[Any] = [field for field in instance._meta.concrete_fields if not field.primary_key]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    sql = f'INSERT INTO "{instance._meta.db_table}" ({columns}) VALUES ({marks})'
    if connection.vendor == "sqlite":
        instance.pk = _execute(sql, _values(instance, fields), prepare=True).lastrowid
    else:
        [(instance.pk,)] = select(f"{sql} RETURNING id", *_values(instance, fields), prepare=True)
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS
    return instance


def update(instance: models.Model, names: Sequence[str]) -> None:
    """Store some fields of an instance whose row this transaction has locked."""
    fields: list[Any] = [instance._meta.get_field(name) for name in names]
    settings = ", ".join(f'"{field.column}" = %s' for field in fields)
    sql = f"UPDATE {instance._meta.db_table} SET {settings} WHERE id = %s"
    change(sql, *_values(instance, fields), instance.pk, prepare=True)


def _execute(sql: str, parameters: Sequence[Any], *, prepare: bool) -> Any:
    """Use `prepare` for a statement that is run often with the same text. SQLite prepares it unasked."""
    database: Any = transaction.get_connection()
    cursor = database.prepared_cursor(sql) if prepare and database.vendor != "sqlite" else database.cursor()
    cursor.execute(sql, parameters)
    return cursor


def _values(instance: models.Model, fields: list[Any]) -> list[Any]:
    database = transaction.get_connection()
    return [field.get_db_prep_save(getattr(instance, field.attname), database) for field in fields]
