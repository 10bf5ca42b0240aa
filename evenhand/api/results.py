"""The routes that request, poll and deliver a report's tables and a study's dataset."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.datasets.publication import FORMATS, Publication
from analysis.evidence.approval_data import INTERVALS
from analysis.evidence.sample import ANALYSABLE
from analysis.operations import intervals_of, is_for_owners, request_export, request_report
from analysis.sample_options import SampleOptions, Share
from evenhand.api.base import Conflict, Filter, OperationSerializer, StudyView, find_operation, link
from evenhand.api.requests import Body
from evenhand.studies.models import Operation, Source
from evenhand.studies.permissions import may_change
from evenhand.studies.storage.files import download

ROWS = {"type": "array", "items": {"type": "object", "additionalProperties": {}}}
WEIGHT = "The column of survey weights. Default: the imported weights, if any."
UNWEIGHTED = "With true, the study's imported weights are not used."
WEIGHT_FILTERS = {
    "weight": Filter(f"Approval studies only. {WEIGHT}"),
    "unweighted": Filter(f"Approval studies only. {UNWEIGHTED}", ("true", "false")),
}


class Result(OperationSerializer):
    notes = serializers.ListField(source="result.notes", child=serializers.CharField(), default=list)
    source = serializers.SerializerMethodField(help_text="Whose ratings were analysed. Null for an audit.")  # type: ignore[assignment]
    simulated = serializers.SerializerMethodField(help_text="True for simulated participants, or the demo.")
    intervals = serializers.SerializerMethodField(help_text="calibrated or bootstrap. Null for an audit.")
    weighted = serializers.SerializerMethodField(help_text="True if approval and its gaps are weighted.")
    tables = serializers.SerializerMethodField(
        help_text="The rows of each of the report's CSV files, by its name. Null unless `state` is `done`."
    )

    def get_source(self, operation: Operation) -> str | None:
        return operation.params.get("source")

    def get_intervals(self, operation: Operation) -> str | None:
        return intervals_of(operation) if self.get_source(operation) else None

    def get_weighted(self, operation: Operation) -> bool:
        return bool(operation.result.get("weighted") or {"weight", "shares"} & set(operation.params))

    def get_simulated(self, operation: Operation) -> bool:
        return operation.study.is_demo or self.get_source(operation) == Source.SIMULATED

    @extend_schema_field({"type": "object", "additionalProperties": ROWS, "nullable": True})
    def get_tables(self, operation: Operation) -> dict[str, Any] | None:
        from analysis.reports.typed_tables import read_tables

        return read_tables(operation) if operation.state == Operation.State.DONE else None


class PopulationShare(serializers.Serializer[Any]):
    variable = serializers.CharField(max_length=500)
    value = serializers.CharField(max_length=500, help_text="An answer, a range such as 18-29, or (other).")
    share = serializers.FloatField(help_text="A variable's shares add up to 1, or to 100.")


class NewResults(Body):
    source = serializers.ChoiceField(ANALYSABLE, required=False)  # type: ignore[assignment]
    intervals = serializers.ChoiceField(INTERVALS, required=False)
    reference = serializers.CharField(
        required=False, max_length=500, help_text="The regression's reference condition."
    )
    covariates = serializers.ListField(
        child=serializers.CharField(max_length=500),
        default=list,
        max_length=100,
        help_text="The demographics or questions that enter the regression.",
    )
    weight = serializers.CharField(default="", allow_blank=True, max_length=500, help_text=WEIGHT)
    unweighted = serializers.BooleanField(default=False, help_text=UNWEIGHTED)
    rake = serializers.ListField(
        child=PopulationShare(), default=list, max_length=1000, help_text="The shares to weight to."
    )
    by = serializers.ListField(
        child=serializers.CharField(max_length=500),
        default=list,
        max_length=100,
        help_text="What to split the results by: demographics, screening questions or questions.",
    )


@extend_schema(tags=["results"], responses={200: Result, 202: Result})
class Results(StudyView):
    readers_post = True
    filters = {
        "source": Filter(
            "Approval studies only. Default: real, or simulated if there are no others.", ANALYSABLE
        ),
        "intervals": Filter("Approval studies only. Default: calibrated.", INTERVALS),
        **WEIGHT_FILTERS,
    }

    @extend_schema(operation_id="read_results", summary="Read the current results")
    def get(self, request: Request, slug: str) -> Response:
        """Builds the report if the evidence has changed. On 202, ask `url`, which names that build."""
        chosen = self.chosen
        options = SampleOptions(chosen.get("weight", ""), unweighted=chosen.get("unweighted") == "true")
        operation = request_report(
            self.study,
            self.user,
            chosen.get("source"),
            sample_options=options,
            intervals=chosen.get("intervals"),
        )
        return Result.respond(request, operation)

    @extend_schema(
        operation_id="request_results",
        summary="Request results with weights, groups or covariates",
        request=NewResults,
    )
    def post(self, request: Request, slug: str) -> Response:
        """Answers as GET does. For approval studies. Read-only members may ask too."""
        from analysis.readers.shares import check_shares

        body = NewResults.read(request.data)
        if shares := [Share(**row) for row in body.pop("rake")]:
            check_shares(shares)
        options = SampleOptions(body.pop("weight"), shares, body.pop("by"), body.pop("unweighted"))
        return Result.respond(request, request_report(self.study, self.user, **body, sample_options=options))


@extend_schema(tags=["results"], responses={200: Result, 202: Result})
class OneResult(StudyView):
    @extend_schema(operation_id="poll_results", summary="Read one build of the results")
    def get(self, request: Request, slug: str, id: str) -> Response:
        operation = find_operation(self.study, id, "report")
        if is_for_owners(operation) and not may_change(request, self.study):
            raise PermissionDenied("This build may hold personal details, so it is for the study's owners.")
        return Result.respond(request, operation)


class NewExport(Body):
    format = serializers.ChoiceField(FORMATS, default="csv")
    licence = serializers.CharField(
        default="", allow_blank=True, max_length=500, help_text="Such as cc-by-4.0."
    )
    creators = serializers.ListField(
        child=serializers.CharField(max_length=200), default=list, max_length=100
    )
    url = serializers.CharField(
        default="", allow_blank=True, max_length=500, help_text="Where it will be published."
    )
    keep_personal = serializers.BooleanField(
        default=False,
        help_text="Keep personal details. Such an export is not for publishing. For owners only.",
    )
    source = serializers.ChoiceField(  # type: ignore[assignment]
        ANALYSABLE, required=False, help_text="Whose rows. Default: real, else simulated, else pilot."
    )


class Export(OperationSerializer):
    notes = serializers.ListField(source="result.notes", child=serializers.CharField(), default=list)
    download_url = serializers.SerializerMethodField(help_text="The zip file. Null unless `state` is `done`.")

    def get_download_url(self, operation: Operation) -> str | None:
        if operation.state != Operation.State.DONE:
            return None
        return link(self.context["request"], "download", operation.study.slug, operation.token)


class ExportView(StudyView):
    def find(self, token: str) -> Operation:
        operation = find_operation(self.study, token, "export")
        self.guard(is_for_owners(operation))
        return operation

    def guard(self, keep_personal: bool) -> None:
        if keep_personal and not may_change(self.request, self.study):
            raise PermissionDenied("An export that keeps personal details is for the study's owners.")


@extend_schema(tags=["exports"], responses={200: Export, 202: Export})
class Exports(ExportView):
    readers_post = True

    @extend_schema(operation_id="request_export", summary="Request an export", request=NewExport)
    def post(self, request: Request, slug: str) -> Response:
        """The dataset as a zip file, with its codebook. Read-only members may ask too."""
        body = NewExport.read(request.data)
        self.guard(body["keep_personal"])
        publication = Publication(
            body["licence"],
            tuple(body["creators"]),
            body["url"],
            body["keep_personal"],
            body.get("source", ""),
        )
        return Export.respond(request, request_export(self.study, body["format"], publication, self.user))


@extend_schema(tags=["exports"], responses={200: Export, 202: Export})
class OneExport(ExportView):
    @extend_schema(operation_id="poll_export", summary="See whether an export is ready")
    def get(self, request: Request, slug: str, id: str) -> Response:
        return Export.respond(request, self.find(id))


@extend_schema(tags=["exports"], responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
class Download(ExportView):
    errors = {"409": "It is not ready, or it failed."}

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # A client may accept only the file.

    @extend_schema(operation_id="download_export", summary="Download an export")
    def get(self, request: Request, slug: str, id: str) -> HttpResponseBase:
        operation = self.find(id)
        if file := operation.files.filter(name__endswith=".zip").first():
            return download(file)
        raise Conflict(
            operation.message or "This export is still being built. Ask its `url` until it is done."
        )
