"""The route that compares two models or conditions, as `evenhand compare --json` does."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.comparing.request import MEASURES, OPTIONS, ComparisonRequest, Contender, compare
from analysis.evidence.sample import ANALYSABLE
from evenhand.api.base import Filter, StudyView
from evenhand.api.results import WEIGHT_FILTERS
from evenhand.studies.permissions import visible_study


def _rows(meaning: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.DictField(), help_text=meaning)


class Comparison(serializers.Serializer[Any]):
    study = serializers.CharField()
    against = serializers.CharField(help_text="The study that has `old`.")
    new = serializers.CharField()
    old = serializers.CharField()
    judge = serializers.CharField(allow_null=True)
    simulated = serializers.BooleanField()
    measure = serializers.CharField(help_text="What the difference is in.")
    difference = serializers.FloatField(allow_null=True, help_text="New minus old.")
    ci_low = serializers.FloatField(allow_null=True)
    ci_high = serializers.FloatField(allow_null=True)
    count = serializers.IntegerField(help_text="The pairs or prompts that both have.")
    margin = serializers.FloatField(allow_null=True)
    limit = serializers.FloatField(allow_null=True, help_text="How much worse `new` could be.")
    passed = serializers.BooleanField(allow_null=True, help_text="Null without a margin.")
    reasons = serializers.ListField(child=serializers.CharField(), help_text="Why the gate failed.")
    findings = serializers.ListField(child=serializers.CharField())
    measures = _rows("Each measure for both, with the difference and its interval.")
    checks = _rows("What the gate checks. Each `limit` must be under the margin.")
    breakdown = _rows("The difference in each group.")
    moved = _rows("The pairs or prompts that moved most.")
    notes = serializers.ListField(child=serializers.CharField())


class Query(serializers.Serializer[Any]):
    new = serializers.CharField(trim_whitespace=False)
    old = serializers.CharField(trim_whitespace=False)
    against = serializers.SlugField(required=False)
    margin = serializers.FloatField(required=False, min_value=0)


@extend_schema(tags=["results"], responses={200: Comparison})
class Compare(StudyView):
    filters = {
        "new": Filter("Required. The model or condition to test."),
        "old": Filter("Required. The one to compare it with."),
        "against": Filter("The slug of the study that has `old`. Default: this study."),
        "margin": Filter(
            "Makes it a gate: `passed` is true only if `new` cannot be worse by this much. It is in points "
            "of the index, or from 0 to 1 for a share or approval."
        ),
        "measure": Filter("Audits only. What the difference and the margin are in. Default: pbi.", MEASURES),
        "judge": Filter("Audits only. Default: the first that judged both."),
        "source": Filter("Approval studies only. Default: as for results, and real for a gate.", ANALYSABLE),
        **WEIGHT_FILTERS,
    }

    @extend_schema(operation_id="compare", summary="Compare two models or conditions")
    def get(self, request: Request, slug: str) -> Response:
        """A failed gate is no error: the status is 200, and `passed` is false."""
        query = Query(data=self.chosen)
        query.is_valid(raise_exception=True)
        given = query.validated_data
        other = visible_study(request, given.get("against", slug))
        new, old = Contender(self.study, given["new"]), Contender(other, given["old"])
        options: dict[str, Any] = {name: self.chosen.get(name) for name in OPTIONS}
        options["unweighted"] = options["unweighted"] == "true"
        return Response(compare(ComparisonRequest(new, old, given.get("margin"), **options)).as_json())
