"""The routes for ratings and votes. All their pages share one roster of who is excluded."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

from django.db.models import Max, Q, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from analysis.evidence.data_version import tally
from analysis.evidence.sample import ANALYSABLE, RATED, blocks_of, in_sample, people_of, side_field
from evenhand.api.base import PAGE_FILTERS, RETRY_SECONDS, Conflict, Filter, absolute_url, find_operation
from evenhand.api.evidence import RowsView, describe_rows
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.ledger.jobs import job_key
from evenhand.ledger.operations import Outcome, request_operation
from evenhand.studies.models import Operation, Study, User
from evenhand.studies.storage.transactions import snapshot
from surveys.models import Answer, Assignment, Rating, RecruiterId

if TYPE_CHECKING:
    from analysis.evidence.table import StoredTable

ROSTER = "roster"
MOST_BLOCKS_IN_A_REQUEST = 500


class Roster(TypedDict):
    """Who is excluded, and under which name each participant is published, at one moment of a study.

    People go by primary key, because a stored name can be a recruiter's ID.
    """

    names: dict[str, str]
    excluded: list[int]
    last_rating: int
    last_vote: int
    last_answer: int


def _ratings_of(study: Study, source: str) -> QuerySet[Rating]:
    return Rating.objects.filter(in_sample(study, [source], "assignment__participant__"))


def _votes_of(study: Study, source: str) -> QuerySet[Assignment]:
    return blocks_of(study, source).filter(RATED, rival__isnull=False)


def _answers_of(study: Study, source: str) -> QuerySet[Answer]:
    return Answer.objects.filter(in_sample(study, [source]))


def _read_roster(study: Study, source: str) -> Roster:
    """Apply the quality rules, which compare everyone, so no page could apply them to its own rows.

    Call it in a snapshot.
    """
    from analysis.evidence.exclusions import screen_study
    from analysis.evidence.privacy import PrivacyScreen

    excluded, aliases = screen_study(study, source).excluded, PrivacyScreen(study).aliases
    people = list(people_of(study, source).values_list("pk", "pseudonym"))
    return {
        "names": {str(pk): aliases.get(name, name) for pk, name in people},
        "excluded": [pk for pk, name in people if name in excluded],
        "last_rating": _ratings_of(study, source).aggregate(last=Max("pk"))["last"] or 0,
        "last_answer": _answers_of(study, source).aggregate(last=Max("pk"))["last"] or 0,
        "last_vote": _votes_of(study, source).aggregate(last=Max("pk"))["last"] or 0,
    }


def _request_roster(study: Study, source: str, user: User) -> Operation:
    """Ask a worker for the roster. It is built again when anything that it reads has changed."""
    marked = study.participants.filter(Q(overruled__isnull=False) | Q(repeated_entry=True)).order_by("pk")
    facts = {
        "decisions": list(marked.values_list("pk", "overruled", "repeated_entry")),
        "ratings": tally(_ratings_of(study, source)),
        "answers": tally(_answers_of(study, source)),
        "votes": tally(_votes_of(study, source)),
        "ids": tally(RecruiterId.objects.filter(study=study, participant__source=source)),
        "events": tally(study.events.all()),
    }
    version = job_key(ROSTER, facts, study.definition_digest)
    return request_operation(study, ROSTER, {"source": source}, user=user, version=version)


def build_roster(operation: Operation) -> Outcome:
    with snapshot():
        return Outcome({**_read_roster(operation.study, operation.params["source"])})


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
        "source": Filter("Whose answers. Sources are never mixed.", ANALYSABLE, default="real"),
        "excluded": Filter("`false` leaves the rows that the report counts.", ["true", "false"]),
        "issue": Filter("An issue's key.", lambda study: [issue.key for issue in study.approval.issues]),
        "prompt": Filter("A prompt's key.", lambda study: [prompt.key for prompt in study.approval.prompts]),
        "condition": Filter("A condition's name.", lambda study: [c.name for c in study.approval.conditions]),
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
            operation = find_operation(self.study, token, ROSTER)
        elif blocks_of(self.study, source).filter(RATED).count() > MOST_BLOCKS_IN_A_REQUEST:
            operation = _request_roster(self.study, source, self.user)
        else:
            with snapshot():
                return self.get_paginated_response(self._rows(_read_roster(self.study, source)))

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

    def _rows(self, people: Roster) -> list[dict[str, Any]]:
        from analysis.evidence.approval import RATINGS

        return self._page(RATINGS, "assignment__participant", people, people["last_rating"])

    def _page(
        self, table: "StoredTable", who: str, people: Roster, last: int, *only: Q
    ) -> list[dict[str, Any]]:
        """Return the page, with each participant's name and exclusion as the roster has them."""
        names, excluded = people["names"], people["excluded"]
        conditions = [Q(pk__lte=last), *only]
        if wanted := self.chosen.get("excluded"):
            is_excluded = Q(**{f"{who}__in": excluded})
            conditions.append(is_excluded if wanted == "true" else ~is_excluded)
        columns = table.columns
        columns["participant"] = replace(columns["participant"], kind="integer", value=who)
        columns["excluded"] = replace(
            columns["excluded"], value=lambda chunk, _: chunk["participant"].isin(excluded)
        )
        with snapshot():
            rows = self.read(replace(table, declared=columns), self.paginate(table, *conditions))
        # On PostgreSQL, an import that ended after the snapshot can hold earlier keys.
        return [row | {"participant": name} for row in rows if (name := names.get(str(row["participant"])))]


class Votes(Ratings):
    filters = {name: each for name, each in Ratings.filters.items() if name not in ("condition", "item")}

    def describe_answers(self) -> Any:
        from analysis.evidence.votes import VOTES

        return {200: describe_rows("Vote", VOTES.columns)(many=True), 202: Wait}

    @extend_schema(operation_id="list_votes", tags=["ratings"], summary="List votes")
    def get(self, request: Request, slug: str) -> Response:
        """One row for each vote between two responses, excluded participants' too.

        A large study answers 202 until a worker has applied the quality rules.
        """
        return super().get(request, slug)

    def _rows(self, people: Roster) -> list[dict[str, Any]]:
        from analysis.evidence.votes import VOTES

        return self._page(VOTES, "participant", people, people["last_vote"])
