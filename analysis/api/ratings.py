"""An approval study's ratings, as in the export's ratings.csv."""

from dataclasses import replace
from typing import Any

from django.db.models import Q
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from analysis.api import roster
from analysis.api.rows import RowsView, describe_rows
from analysis.approval.sample import ANALYSABLE, side_field
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.api.errors import Conflict
from evenhand.studies.api.operations import RETRY_SECONDS, find_operation
from evenhand.studies.api.paging import PAGE_FILTERS
from evenhand.studies.api.views import Filter, absolute_url
from evenhand.studies.models import Operation, Study
from evenhand.studies.snapshots import snapshot

DESIGN_FILTERS = {
    "issue": Filter("An issue's key.", lambda study: [issue.key for issue in study.approval.issues]),
    "prompt": Filter("A prompt's key.", lambda study: [prompt.key for prompt in study.approval.prompts]),
    "condition": Filter("A condition's name.", lambda study: [c.name for c in study.approval.conditions]),
}


def _sides(study: Study) -> list[str]:
    field = side_field(study.approval)
    return [getattr(side, field) for issue in study.approval.issues for side in issue.sides]


class Wait(serializers.Serializer[Any]):
    """A worker is applying the quality rules. Wait `retry_after` seconds, then follow `next`."""

    next = serializers.URLField()
    retry_after = serializers.IntegerField()


class Ratings(RowsView):
    needs = Feature.SURVEY
    errors = {"409": "The worker could not apply the quality rules."}
    filters = {
        "source": Filter("Whose ratings. Sources are never mixed.", ANALYSABLE, default="real"),
        "excluded": Filter("`false` leaves the rows that the report counts.", ["true", "false"]),
        **DESIGN_FILTERS,
        "side": Filter("A side, as the rows name it.", _sides),
        "item": Filter("An item's key.", lambda study: [item.key for item in study.approval.items]),
        "snapshot": Filter("Keeps a large study's pages at one moment. `next` carries it."),
        **PAGE_FILTERS,
    }

    def describe_answers(self) -> Any:
        from analysis.evidence.approval import RATINGS

        return {200: describe_rows("Rating", RATINGS.columns)(many=True), 202: Wait}

    @extend_schema(operation_id="list_ratings", tags=["ratings"], summary="List ratings")
    def get(self, request: Request, slug: str) -> Response:
        """One row for each answer to an item, excluded participants' too.

        A large study answers 202 until a worker has applied the quality rules.
        """

        source = self.chosen["source"]
        if token := self.chosen.get("snapshot"):
            operation = find_operation(self.study, token, roster.KIND)
        elif roster.is_long_work(self.study, source):
            operation = roster.request_roster(self.study, source, self.user)
        else:
            with snapshot():
                return self.get_paginated_response(self._rows(roster.read_roster(self.study, source)))

        if operation.params["source"] != source:
            raise InputError("This `snapshot` is of another source. Leave it out.")
        if operation.state == Operation.State.FAILED:
            raise Conflict(f"The quality rules could not be applied. {operation.message}")
        pinned = replace_query_param(
            absolute_url(request, request.get_full_path()), "snapshot", operation.token
        )
        if operation.is_pending:
            headers = {"Location": pinned, "Retry-After": str(RETRY_SECONDS)}
            return Response({"next": pinned, "retry_after": RETRY_SECONDS}, 202, headers=headers)
        rows = self._rows(operation.result)
        self.paginator.base_url = pinned  # type: ignore[union-attr]
        return self.get_paginated_response(rows)

    def _rows(self, people: dict[str, Any]) -> list[dict[str, Any]]:
        """The page, with each participant's name and exclusion as the roster has them."""
        from analysis.evidence.approval import RATINGS

        names, excluded = people["names"], people["excluded"]
        conditions = [Q(pk__lte=people["last_rating"])]
        if wanted := self.chosen.get("excluded"):
            is_excluded = Q(assignment__participant__in=excluded)
            conditions.append(is_excluded if wanted == "true" else ~is_excluded)
        columns = RATINGS.columns
        columns["participant"] = replace(
            columns["participant"], kind="integer", value="assignment__participant"
        )
        columns["excluded"] = replace(
            columns["excluded"], value=lambda chunk, _: chunk["participant"].isin(excluded)
        )
        with snapshot():
            rows = self.read(replace(RATINGS, declared=columns), self.paginate(RATINGS, *conditions))
        # On PostgreSQL, an import that ended after the snapshot can hold earlier keys.
        return [row | {"participant": name} for row in rows if (name := names.get(str(row["participant"])))]
