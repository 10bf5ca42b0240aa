"""The models' responses: an approval study's stimuli.csv, or an audit's responses.csv."""

from typing import Any

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.api.rows import RowsView, describe_rows
from evenhand.kinds import Feature
from evenhand.studies.api.paging import PAGE_FILTERS
from evenhand.studies.api.views import Filter
from evenhand.studies.models import Study


def _models(study: Study) -> list[str]:
    if study.has(Feature.PAIRS):
        return [model.name for model in study.audit.models]
    return list(study.conditions.exclude(model="").values_list("model", flat=True))


def _prompts(study: Study) -> list[str]:
    prompts = study.audit_prompts if study.has(Feature.PAIRS) else study.prompts
    return list(prompts.values_list("key", flat=True))


class Responses(RowsView):
    filters = {
        "model": Filter("The study's name for a model.", _models),
        "prompt": Filter("A prompt's key.", _prompts),
        "issue": Filter("Approval studies only.", lambda study: study.issues.values_list("key", flat=True)),
        "condition": Filter("Approval studies only.", lambda s: s.conditions.values_list("name", flat=True)),
        **PAGE_FILTERS,
    }

    def describe_answers(self) -> Any:
        from analysis.evidence.approval import STIMULI
        from analysis.evidence.audit import RESPONSES

        kinds = [
            describe_rows("ApprovalResponse", STIMULI.columns),
            describe_rows("AuditResponse", RESPONSES.columns),
        ]
        return PolymorphicProxySerializer("Response", kinds, resource_type_field_name=None, many=True)

    @extend_schema(operation_id="list_responses", tags=["responses"], summary="List responses")
    def get(self, request: Request, slug: str) -> Response:
        """An approval study's responses, or an audit's planned responses with why any is `missing`."""
        from analysis.publishing.layouts import layout_of

        return self.list_table(layout_of(self.study).responses)
