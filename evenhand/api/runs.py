"""A study's model calls: their progress, and estimating, starting and pausing them."""

from collections import Counter
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.evidence.personal_details import ModelAddresses
from evenhand.api.base import OperationSerializer, StudyView, find_operation
from evenhand.api.requests import Body
from evenhand.errors import InputError
from evenhand.studies.models import Operation, Run, Study
from evenhand.studies.permissions import may_change
from evenhand.workflow.calls import INCOMPLETE, summarize_calls
from evenhand.workflow.running import estimated_models, pause, request_estimate, request_start


class Cause(serializers.Serializer[Any]):
    reason = serializers.CharField()
    model = serializers.CharField()
    count = serializers.IntegerField()
    message = serializers.CharField(allow_blank=True)


class Progress(serializers.Serializer[Any]):
    state = serializers.ChoiceField(
        ["not_started", *Run.State.values, INCOMPLETE],
        help_text="`incomplete`: it had finished, and the study has gained calls since.",
    )
    message = serializers.CharField(allow_null=True, help_text="Why it is paused: a line for each reason.")
    total = serializers.IntegerField(help_text="Planned jobs. Each is one call, with its retries.")
    jobs = serializers.DictField(
        child=serializers.IntegerField(), help_text="By state: waiting, ready, running, done and failed."
    )
    unplanned = serializers.IntegerField(help_text="Calls that the design has gained since the last start.")
    blocked = serializers.IntegerField(help_text="Waiting jobs that depend on a failed one.")
    failures = serializers.DictField(child=serializers.IntegerField(), help_text="Failed jobs by reason.")
    causes = Cause(many=True, help_text="Failed jobs by reason, model and message, commonest first.")
    spend = serializers.FloatField(allow_null=True, help_text="US dollars. Null while no cost is known.")
    unconfirmed = serializers.FloatField(
        help_text="The most that calls in flight, cut off or without a cost may add. The cap counts it."
    )
    unpriced = serializers.IntegerField(help_text="Answered calls of unknown cost, which `spend` lacks.")
    max_cost = serializers.FloatField(allow_null=True)


class NewRun(Body):
    max_cost = serializers.FloatField(
        required=False,
        allow_null=True,
        min_value=0,
        max_value=10**9,
        help_text="A cap in US dollars on all that the study has spent and will spend. Null means no cap. "
        "Leave it out to keep the study's cap; a study without one requires it.",
    )
    retry_all = serializers.BooleanField(default=False, help_text="Retry every failed job, at further cost.")


class ModelEstimate(serializers.Serializer[Any]):
    model = serializers.CharField()
    calls = serializers.IntegerField()
    prompt_tokens = serializers.IntegerField()
    completion_tokens = serializers.IntegerField()
    cost = serializers.FloatField(allow_null=True, help_text="US dollars. Null if its prices are unknown.")
    worst_cost = serializers.FloatField(allow_null=True, help_text="If every reply reaches its token cap.")


class RunOperationSerializer(OperationSerializer):
    estimate = serializers.SerializerMethodField(
        help_text="For each model. Null unless this is a finished estimate."
    )

    @extend_schema_field(ModelEstimate(many=True, allow_null=True))
    def get_estimate(self, operation: Operation) -> Any:
        if (operation.kind, operation.state) != ("estimate", Operation.State.DONE):
            return None
        models = [{**each, "model": name} for name, each in estimated_models(operation).items()]
        return ModelEstimate(models, many=True).data


def _progress(request: Request, study: Study) -> Response:
    jobs = summarize_calls(study)
    addresses = None if may_change(request, study) else ModelAddresses(study.spec)

    def shown(message: str) -> str:
        return addresses.remove_from_error(message, Counter()) if addresses else message

    causes = [vars(cause) | {"message": shown(cause.message)} for cause in jobs.causes]
    facts = {"state": jobs.state or "not_started", "message": shown(jobs.message) or None, "causes": causes}
    counts = {"total": jobs.total - jobs.unplanned, "jobs": jobs.counts, "spend": jobs.spend}
    return Response(Progress(vars(jobs) | facts | counts).data)


@extend_schema(tags=["runs"], responses=Progress)
class Runs(StudyView):
    @extend_schema(operation_id="read_runs", summary="Read the progress")
    def get(self, request: Request, slug: str) -> Response:
        """All of a study's runs together: each start goes on from where the last one stopped."""
        return _progress(request, self.study)


@extend_schema(tags=["runs"], responses={200: RunOperationSerializer, 202: RunOperationSerializer})
class Estimate(StudyView):
    @extend_schema(operation_id="estimate_run", summary="Estimate the cost", request=None)
    def post(self, request: Request, slug: str) -> Response:
        """What the remaining calls would cost. No model is asked anything."""
        Body.read(request.data)
        return RunOperationSerializer.respond(request, request_estimate(self.study, self.user))


@extend_schema(tags=["runs"], responses={200: RunOperationSerializer, 202: RunOperationSerializer})
class Start(StudyView):
    @extend_schema(operation_id="start_run", summary="Start or resume", request=NewRun)
    def post(self, request: Request, slug: str) -> Response:
        """This spends money. The operation is `done` once the calls are planned; then follow `runs/`."""
        body = NewRun.read(request.data)
        if "max_cost" in body:
            body["no_cap"] = body["max_cost"] is None
        elif not Run.objects.filter(study=self.study, max_cost__isnull=False).exists():
            raise InputError("The study has no cap to keep. Give `max_cost`: US dollars, or null for no cap.")
        return RunOperationSerializer.respond(request, request_start(self.study, self.user, **body))


@extend_schema(tags=["runs"], responses=Progress)
class Pause(StudyView):
    @extend_schema(operation_id="pause_run", summary="Pause", request=None)
    def post(self, request: Request, slug: str) -> Response:
        """Calls in flight are finished and kept."""
        Body.read(request.data)
        pause(self.study, self.user)
        return _progress(request, self.study)


@extend_schema(tags=["runs"], responses={200: RunOperationSerializer, 202: RunOperationSerializer})
class RunOperation(StudyView):
    @extend_schema(operation_id="poll_run_operation", summary="Follow an estimate or a start")
    def get(self, request: Request, slug: str, id: str) -> Response:
        return RunOperationSerializer.respond(request, find_operation(self.study, id, "estimate", "start"))
