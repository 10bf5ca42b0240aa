"""The report's tables as JSON."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.approval.sample import ANALYSABLE
from analysis.operations import is_for_owners, request_report
from evenhand.studies.api.operations import OperationSerializer, find_operation, operation_response
from evenhand.studies.api.views import Filter, StudyView
from evenhand.studies.models import Operation, Source
from evenhand.studies.permissions import may_change

ROWS = {"type": "array", "items": {"type": "object", "additionalProperties": {}}}


class Result(OperationSerializer):
    notes = serializers.ListField(source="result.notes", child=serializers.CharField(), default=list)
    source = serializers.SerializerMethodField(help_text="Whose ratings were analysed. Null for an audit.")  # type: ignore[assignment]
    simulated = serializers.SerializerMethodField(help_text="True for simulated participants, or the demo.")
    tables = serializers.SerializerMethodField(
        help_text="The rows of each of the report's CSV files, by its name. Null unless `state` is `done`."
    )

    def get_source(self, operation: Operation) -> str | None:
        return operation.params.get("source")

    def get_simulated(self, operation: Operation) -> bool:
        return operation.study.is_demo or self.get_source(operation) == Source.SIMULATED

    @extend_schema_field({"type": "object", "additionalProperties": ROWS, "nullable": True})
    def get_tables(self, operation: Operation) -> dict[str, Any] | None:
        from analysis.reports.typed_tables import read_tables

        return read_tables(operation) if operation.state == Operation.State.DONE else None


@extend_schema(tags=["results"], responses={200: Result, 202: Result})
class Results(StudyView):
    filters = {
        "source": Filter(
            "Approval studies only. Default: real, or simulated if there are no others.", ANALYSABLE
        )
    }

    @extend_schema(operation_id="read_results", summary="Read the current results")
    def get(self, request: Request, slug: str) -> Response:
        """Builds the report if the evidence has changed. On 202, ask `url`, which names that build."""
        operation = request_report(self.study, self.user, self.chosen.get("source"))
        return operation_response(operation, Result(operation, context={"request": request}).data)


@extend_schema(tags=["results"], responses={200: Result, 202: Result})
class OneResult(StudyView):
    @extend_schema(operation_id="poll_results", summary="Read one build of the results")
    def get(self, request: Request, slug: str, id: str) -> Response:
        operation = find_operation(self.study, id, "report")
        if is_for_owners(operation) and not may_change(request, self.study):
            raise PermissionDenied("This build may hold personal details, so it is for the study's owners.")
        return operation_response(operation, Result(operation, context={"request": request}).data)
