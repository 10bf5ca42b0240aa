"""Pages of a table of evidence, which carry the export's columns and are described in its words."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.db.models import Q, QuerySet
from rest_framework import serializers
from rest_framework.response import Response

from evenhand.studies.api.paging import Pages
from evenhand.studies.api.views import StudyView
from evenhand.studies.snapshots import snapshot

if TYPE_CHECKING:
    from analysis.evidence.table import Columns, Scope, StoredTable

Row = dict[str, Any]
FIELDS = {
    "integer": serializers.IntegerField,
    "number": serializers.FloatField,
    "boolean": serializers.BooleanField,
}
_described: dict[str, type] = {}


class RowsView(StudyView):
    """Call `paginate` and `read` in one snapshot."""

    pagination_class = Pages

    def paginate(self, table: StoredTable, *conditions: Q) -> QuerySet[Any]:
        """The stored rows of the page asked for. A chosen filter that names a column narrows them."""
        columns = table.stored_columns(self.study)
        wanted = {columns[name].lookup: value for name, value in self.chosen.items() if name in columns}
        stored = table.rows(self.scope).filter(*conditions, **wanted)
        page = self.paginate_queryset(stored.values("pk")) or []
        return stored.model.objects.filter(pk__in=[row["pk"] for row in page]).order_by("pk")

    def read(self, table: StoredTable, page: QuerySet[Any]) -> list[Row]:
        from analysis.evidence.table import json_rows
        from analysis.publishing.privacy import PrivacyScreen

        chunks = replace(table, rows=lambda _: page).read(self.scope)
        if any(column.personal for column in table.columns.values()):
            screen = PrivacyScreen(self.study)
            chunks = (screen.table(table, chunk) for chunk in chunks)
        return [row for chunk in chunks for row in json_rows(chunk)]

    def list_table(self, table: StoredTable) -> Response:
        with snapshot():
            return self.get_paginated_response(self.read(table, self.paginate(table)))

    @property
    def scope(self) -> Scope:
        from analysis.evidence.table import Scope

        return Scope(self.study, [self.chosen.get("source", "")])


def describe_rows(name: str, columns: Columns, **nested: Any) -> Any:
    """A serializer for the OpenAPI document alone: rows are sent as they are read."""
    if name not in _described:  # The document takes two classes of one name for a mistake.
        fields = {
            key: FIELDS.get(column.kind, serializers.CharField)(help_text=column.meaning, allow_null=True)
            for key, column in columns.items()
        }
        _described[name] = type(name, (serializers.Serializer,), fields | nested)
    return _described[name]
