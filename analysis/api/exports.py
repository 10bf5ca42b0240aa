"""Request, poll and download a study's dataset."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.approval.sample import ANALYSABLE
from analysis.operations import is_for_owners, request_export
from analysis.publishing.publication import FORMATS, Publication
from evenhand.studies.api.bodies import Body
from evenhand.studies.api.errors import Conflict
from evenhand.studies.api.operations import OperationSerializer, find_operation, operation_response
from evenhand.studies.api.views import StudyView, link
from evenhand.studies.files import download
from evenhand.studies.models import Operation
from evenhand.studies.permissions import may_change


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
        default=False, help_text="The whole, which is not for publishing. For owners only."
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

    def show(self, operation: Operation) -> Response:
        return operation_response(operation, Export(operation, context={"request": self.request}).data)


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
        return self.show(request_export(self.study, body["format"], publication, self.user))


@extend_schema(tags=["exports"], responses={200: Export, 202: Export})
class OneExport(ExportView):
    @extend_schema(operation_id="poll_export", summary="See whether an export is ready")
    def get(self, request: Request, slug: str, id: str) -> Response:
        return self.show(self.find(id))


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
