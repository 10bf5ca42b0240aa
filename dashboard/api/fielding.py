"""Pilot, open, pause and close a study's survey."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.studies import StudySummary
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.api.bodies import Body
from evenhand.studies.api.views import StudyView
from evenhand.studies.models import Study
from surveys import fielding
from surveys.held_responses import ResponsesHeld, list_code


class Opening(Body):
    accept_responses = serializers.CharField(
        required=False, help_text="The code from the refusal that listed the responses held for review."
    )


class Fielded(StudySummary):
    warnings = serializers.SerializerMethodField(help_text="What did not stop it, and is worth a look.")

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

    change = staticmethod(fielding.start_pilot)


@_documented("open_survey", "Open its survey", Opening)
class Open(Fielding):
    """Admits participants, and freezes what they see. Responses that are held for review stop it."""

    def apply(self, body: Any) -> list[str]:
        accepted = Opening.read(body).get("accept_responses")
        try:
            return fielding.open_survey(self.study, self.user, accepted=accepted)
        except ResponsesHeld as error:
            remedy = f'To accept this list, send {{"accept_responses": "{list_code(error.held)}"}}.'
            raise InputError("\n".join([f"{error} {remedy}", *map(str, error.held)])) from None


@_documented("pause_survey", "Pause its survey")
class Pause(Fielding):
    """Admits nobody new until it is opened again."""

    change = staticmethod(fielding.pause_survey)


@_documented("close_survey", "Close its survey")
class Close(Fielding):
    """Admits nobody new. Those who have started may finish."""

    change = staticmethod(fielding.close_survey)
