"""Rows that are stored but that nobody may read: an unfinished import's, and those that await erasure."""

from contextvars import ContextVar
from typing import Any, TypeVar

from django.db import connection, models

Row = TypeVar("Row", bound=models.Model)


# True only for the import that is under way, which reads its own rows.
sees_staged_rows = ContextVar("sees_staged_rows", default=False)


class HiddenRows(models.Model):
    """A range of ids in one table. No id is given twice, so it can never come to cover another row."""

    table_name = models.CharField(max_length=100)
    first_id = models.BigIntegerField()
    last_id = models.BigIntegerField()
    is_staged = models.BooleanField(help_text="True: an import is storing them. False: they are discarded.")

    class Meta:
        indexes = [models.Index(fields=["table_name", "last_id"], name="hidden_rows")]


def visible_sql(table: str, id_column: str) -> str:
    """Return the SQL condition that leaves hidden rows out.

    The first half is worked out once, so that a row costs next to nothing while none is hidden.
    """
    ranges = f"SELECT first_id FROM {HiddenRows._meta.db_table} WHERE table_name = '{table}'"
    if sees_staged_rows.get():
        ranges += " AND NOT is_staged"
    nearest = f"{ranges} AND last_id >= {id_column} ORDER BY last_id LIMIT 1"
    return f"(NOT EXISTS ({ranges}) OR COALESCE(({nearest}) > {id_column}, TRUE))"


class _IsVisible(models.Func):
    output_field = models.BooleanField()

    def as_sql(self, compiler: Any, *args: Any, **options: Any) -> Any:
        column: Any = self.get_source_expressions()[0]
        return visible_sql(column.target.model._meta.db_table, compiler.compile(column)[0]), []


class VisibleRows(models.Manager[Row]):
    """The manager of a model whose rows can be discarded or staged."""

    def get_queryset(self) -> models.QuerySet[Row]:
        return super().get_queryset().filter(_IsVisible("pk"))


class PublishedRows(models.Manager[Row]):
    """The manager of a model whose rows can be staged. That happens only on SQLite."""

    def get_queryset(self) -> models.QuerySet[Row]:
        rows = super().get_queryset()
        return rows.filter(_IsVisible("pk")) if connection.vendor == "sqlite" else rows
