"""Hides rows at once, and deletes them in pieces afterwards. After a crash, anyone can carry on."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from graphlib import TopologicalSorter
from typing import Any

from django.apps import apps
from django.db import IntegrityError, connection, models
from filelock import FileLock, Timeout

from evenhand.batching import batches
from evenhand.studies.models import FileChunk, HiddenRows
from evenhand.studies.storage.database_copies import sqlite_file
from evenhand.studies.storage.transactions import in_pieces, short_transaction

Rows = models.QuerySet[Any]
ROWS_AT_ONCE = 200
CHUNKS_AT_ONCE = 2  # A stored file's are 1 MB each.


def discard(rows: Rows) -> None:
    """Hide rows until the next `purge_discarded` deletes them.

    Their model's manager must be `VisibleRows`.
    """
    HiddenRows.objects.bulk_create(
        HiddenRows(table_name=rows.model._meta.db_table, first_id=pk, last_id=pk, is_staged=False)
        for pk in list(rows.values_list("pk", flat=True))
    )


def purge_discarded(*, wait: bool = False) -> None:
    """Delete the discarded rows in pieces.

    On SQLite it is left to a process that is at it already: two would fill each other's pauses.
    """
    if connection.vendor != "sqlite":
        _purge_discarded()
    elif HiddenRows.objects.filter(is_staged=False).exists():
        with suppress(Timeout), FileLock(f"{sqlite_file()}-purge.lock", timeout=-1 if wait else 0):
            _purge_discarded()


def _purge_discarded() -> None:
    while hidden := HiddenRows.objects.filter(is_staged=False).order_by("pk").first():
        rows = _rows_of(hidden)
        # A page that was being saved can add a row behind our back. The last step takes it.
        with suppress(IntegrityError):
            _delete_in_order(list(_dependents(rows)))
        with short_transaction():
            list(rows.select_for_update().values_list("pk"))
            delete_with_dependents(rows)
            HiddenRows.objects.filter(pk=hidden.pk).delete()


def purge_staged() -> None:
    """Undoes an import. Call only while no other can be under way."""
    if ranges := list(HiddenRows.objects.filter(is_staged=True)):
        _delete_in_order([_rows_of(hidden) for hidden in ranges])
        HiddenRows.objects.filter(is_staged=True).delete()


def _rows_of(hidden: HiddenRows) -> Rows:
    (model,) = (each for each in apps.get_models() if each._meta.db_table == hidden.table_name)
    return model._base_manager.filter(pk__range=(hidden.first_id, hidden.last_id))


def _delete_in_order(selections: list[Rows]) -> None:
    """Delete rows in pieces.

    A row goes before those that it refers to, because the database checks that as each piece ends.
    """
    referrers = {
        rows.model: {relation.field.model for relation in _relations(rows)} - {rows.model}
        for rows in selections
    }
    for model in TopologicalSorter(referrers).static_order():
        ids = array("q")
        for rows in selections:
            if rows.model is model:
                ids.extend(rows.values_list("pk", flat=True).iterator())
        found = batches(ids, CHUNKS_AT_ONCE if model is FileChunk else ROWS_AT_ONCE)
        in_pieces((model._base_manager.filter(pk__in=batch) for batch in found), delete_with_dependents)


def delete_with_dependents(rows: Rows) -> None:
    """Delete with one statement for each relation, where `delete()` would load every rating into memory."""
    for each in [*_dependents(rows), rows]:
        each._raw_delete(each.db)


def _dependents(rows: Rows) -> Iterator[Rows]:
    """Yield the rows that cascade from these, the furthest first.

    Each row that restricts a study's deletion also cascades from the study.
    """
    for relation in _relations(rows):
        if relation.on_delete is models.CASCADE:
            dependents = relation.field.model._base_manager.filter(**{f"{relation.field.name}__in": rows})
            yield from _dependents(dependents)
            yield dependents


def _relations(rows: Rows) -> list[models.ForeignObjectRel]:
    fields = rows.model._meta.get_fields(include_hidden=True)
    return [field for field in fields if isinstance(field, models.ForeignObjectRel)]
