"""The route for answers to a study's own questions."""

from typing import Any

from django.db.models import Q
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from evenhand.api.base import Filter
from evenhand.api.evidence import describe_rows
from evenhand.api.ratings import Ratings, Roster, Wait
from evenhand.spec.questions import PLACES, published_as_given


class Answers(Ratings):
    filters = {
        "question": Filter("A question's key.", lambda study: published_as_given(study.approval.questions)),
        "place": Filter("Where it was asked.", PLACES),
        **{
            name: each
            for name, each in Ratings.filters.items()
            if name not in ("issue", "prompt", "condition", "side", "item")
        },
    }

    def describe_answers(self) -> Any:
        from analysis.evidence.questionnaire import ANSWERS

        return {200: describe_rows("Answer", ANSWERS.columns)(many=True), 202: Wait}

    @extend_schema(operation_id="list_answers", tags=["ratings"], summary="List answers to questions")
    def get(self, request: Request, slug: str) -> Response:
        """One row for each question, row or box. Like demographics, identifying ones are only in an export.

        A large study answers 202 until a worker has applied the quality rules.
        """
        return super().get(request, slug)

    def _rows(self, people: Roster) -> list[dict[str, Any]]:
        from analysis.evidence.questionnaire import ANSWERS

        is_open = Q(key__in=published_as_given(self.study.approval.questions))
        return self._page(ANSWERS, "participant", people, people["last_answer"], is_open)
