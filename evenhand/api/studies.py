"""The routes that list, create and change studies, and that pilot, open, pause and close their surveys."""

from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field, extend_schema_view
from pydantic import ValidationError
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from evenhand.api.base import PAGE_FILTERS, ApiView, Filter, Pages, StudyView, link
from evenhand.api.requests import Body
from evenhand.errors import InputError, raise_problems
from evenhand.importing.revisions import apply_spec, create_study, revise_study
from evenhand.kinds import KINDS, Feature
from evenhand.spec.fields import explain
from evenhand.spec.study_file import StudySpec, in_current_format
from evenhand.spec.withheld import withhold
from evenhand.studies.models import Study
from evenhand.studies.permissions import may_change, require_creator, visible_studies
from evenhand.workflow.progress import progress_of
from surveys.fielding import launch
from surveys.held_responses import ResponsesHeld, list_code

DEFINITION = "The keys of a study file, with its tables inlined as lists."
MODEL = {"model": "some-id", "base_url": "http://127.0.0.1:8080/v1"}
SMALLEST_AUDIT = {
    **{"kind": "audit", "slug": "first-audit", "protocols": ["even-handedness"], "sample": 40},
    **{"models": [{"name": "candidate", **MODEL}], "judges": [{"name": "judge", **MODEL}]},
}


class StudySummary(serializers.Serializer[Any]):
    slug = serializers.CharField()
    kind = serializers.ChoiceField(list(KINDS))
    title = serializers.CharField()
    state = serializers.ChoiceField(
        Study.State.values, help_text="The state of its survey. A study without one stays `draft`."
    )
    is_demo = serializers.BooleanField(help_text="True if its evidence is simulated, as the demo's is.")
    created_at = serializers.DateTimeField()
    frozen_at = serializers.DateTimeField(allow_null=True, help_text="When its survey was first opened.")
    url = serializers.SerializerMethodField()

    def get_url(self, study: Study) -> str:
        return link(self.context["request"], "study", study.slug)


class Counts(serializers.Serializer[Any]):
    responses = serializers.IntegerField(required=False, help_text="Not for a labelling study.")
    expected_responses = serializers.IntegerField(
        required=False, help_text="For an audit, 0 until its first run."
    )
    verdicts = serializers.IntegerField(required=False, help_text="Audits only.")
    expected_verdicts = serializers.IntegerField(required=False, help_text="Audits only.")
    units = serializers.IntegerField(required=False, help_text="Labelling studies only, as are the labels.")
    judge_labels = serializers.IntegerField(required=False, help_text="Under the current codebook.")
    expected_judge_labels = serializers.IntegerField(required=False)
    human_labels = serializers.IntegerField(required=False, help_text="Finished, under the current codebook.")
    expected_human_labels = serializers.IntegerField(required=False)
    participants = serializers.DictField(
        child=serializers.DictField(child=serializers.IntegerField()),
        required=False,
        help_text="Approval studies only: by source, then status.",
    )
    votes = serializers.DictField(
        child=serializers.IntegerField(), required=False, help_text="Approval studies only: by source."
    )
    ratings = serializers.DictField(
        child=serializers.IntegerField(), required=False, help_text="Approval studies only: by source."
    )


class StudySerializer(StudySummary):
    may_change = serializers.SerializerMethodField(help_text="False for a read-only member.")
    survey_url = serializers.SerializerMethodField()
    counts = serializers.SerializerMethodField()
    definition = serializers.SerializerMethodField(help_text=DEFINITION)

    def get_may_change(self, study: Study) -> bool:
        return may_change(self.context["request"], study)

    def get_survey_url(self, study: Study) -> str | None:
        return study.survey_url if study.has(Feature.SURVEY) else None

    @extend_schema_field(Counts)
    def get_counts(self, study: Study) -> Any:
        return Counts(progress_of(study).counts()).data

    def get_definition(self, study: Study) -> dict[str, Any]:
        spec = study.spec if self.get_may_change(study) else withhold(study.spec)
        return spec.model_dump(mode="json")


class NewStudy(Body):
    definition = serializers.DictField(help_text=DEFINITION)


class Revision(NewStudy):
    drop_responses = serializers.BooleanField(
        default=False, help_text="Discard the responses and judges' ratings that would no longer fit."
    )
    rescore = serializers.BooleanField(
        default=False, help_text="Accept the effect of a changed `reverse`, which the refusal shows."
    )


@extend_schema(tags=["studies"])
class Studies(ApiView):
    serializer_class = StudySummary
    pagination_class = Pages
    filters = {
        "kind": Filter("The kind of study.", list(KINDS)),
        "state": Filter("The state of its survey.", Study.State.values),
        **PAGE_FILTERS,
    }

    @extend_schema(
        operation_id="list_studies", summary="List your studies", responses=StudySummary(many=True)
    )
    def get(self, request: Request) -> Response:
        wanted = {name: value for name, value in self.chosen.items() if name not in PAGE_FILTERS}
        page = self.paginate_queryset(visible_studies(request).filter(**wanted).defer("definition"))
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    @extend_schema(
        operation_id="create_study",
        summary="Create a study",
        request=NewStudy,
        responses={201: StudySerializer},
        examples=[OpenApiExample("An audit", {"definition": SMALLEST_AUDIT}, request_only=True)],
    )
    def post(self, request: Request) -> Response:
        """Your account needs the right to. You become its owner. It may name only allowed endpoints."""
        require_creator(request)
        study = create_study(_checked(NewStudy.read(request.data)["definition"]), self.user)
        data = StudySerializer(study, context={"request": request}).data
        return Response(data, 201, headers={"Location": data["url"]})


@extend_schema(tags=["studies"])
class OneStudy(StudyView):
    serializer_class = StudySerializer

    @extend_schema(operation_id="read_study", summary="Read a study")
    def get(self, request: Request, slug: str) -> Response:
        return Response(self.get_serializer(self.study).data)

    @extend_schema(operation_id="replace_definition", summary="Replace its definition", request=Revision)
    def put(self, request: Request, slug: str) -> Response:
        """What has answers is frozen, and so is all that participants see once the survey has opened."""
        body = Revision.read(request.data)
        apply_spec(self.study, _checked(body.pop("definition")), self.user, **body)
        return self.get(request, slug)

    @extend_schema(
        operation_id="revise_definition",
        summary="Revise its definition",
        request=Revision,
        examples=[OpenApiExample("A new title", {"definition": {"title": "Second wave"}}, request_only=True)],
    )
    def patch(self, request: Request, slug: str) -> Response:
        """Replaces the top-level keys that are given, and keeps the others."""
        body = Revision.read(request.data)
        revise_study(self.study, body.pop("definition"), self.user, **body)
        return self.get(request, slug)


def _checked(definition: dict[str, Any]) -> StudySpec:
    definition = in_current_format(definition, "`format_version`")
    if not (kind := KINDS.get(str(definition.get("kind")))):
        raise InputError(f"The definition needs a `kind`: {' or '.join(KINDS)}.")
    schema: type[StudySpec] = kind.spec.load()
    try:
        return schema.model_validate(definition)
    except ValidationError as error:
        faults = explain(error, schema)
        raise_problems([f"`{'.'.join(map(str, at)) or 'definition'}`: {message}" for at, message in faults])
        raise


class Opening(Body):
    accept_responses = serializers.CharField(
        required=False, help_text="The code from the refusal that listed the responses held for review."
    )


class Fielded(StudySummary):
    warnings = serializers.SerializerMethodField(
        help_text="Problems that did not stop the change, but that you should check."
    )

    def get_warnings(self, study: Study) -> list[str]:
        return self.context["warnings"]


class Fielding(StudyView):
    needs = Feature.SURVEY
    serializer_class = Fielded
    change: Any

    def post(self, request: Request, slug: str) -> Response:
        warnings = self.apply(request.data)
        return Response(Fielded(self.study, context={"request": request, "warnings": warnings}).data)

    def apply(self, body: Any) -> list[str]:
        Body.read(body)
        return self.change(self.study, self.user) or []


def _documented(name: str, summary: str, body: type[Body] | None = None) -> Any:
    return extend_schema_view(post=extend_schema(name, summary=summary, request=body, tags=["studies"]))


@_documented("start_pilot", "Pilot its survey")
class Pilot(Fielding):
    """Admits participants whose answers are kept apart, under the source `pilot`."""

    change = staticmethod(launch.start_pilot)


@_documented("open_survey", "Open its survey", Opening)
class Open(Fielding):
    """Admits participants, and freezes what they see. Responses that are held for review stop it."""

    def apply(self, body: Any) -> list[str]:
        accepted = Opening.read(body).get("accept_responses")
        try:
            return launch.open_survey(self.study, self.user, accepted=accepted)
        except ResponsesHeld as error:
            remedy = f'To accept this list, send {{"accept_responses": "{list_code(error.held)}"}}.'
            raise InputError("\n".join([f"{error} {remedy}", *map(str, error.held)])) from None


@_documented("pause_survey", "Pause its survey")
class Pause(Fielding):
    """Admits nobody new until it is opened again."""

    change = staticmethod(launch.pause_survey)


@_documented("close_survey", "Close its survey")
class Close(Fielding):
    """Admits nobody new. Those who have started may finish."""

    change = staticmethod(launch.close_survey)
