"""How far studies have come."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.db.models import Count, QuerySet

from evenhand.studies.models import Source, Study
from generation.models import Side, Stimulus
from surveys.models import Assignment, Participant, Rating


def summarize_studies(studies: Iterable[Study]) -> list[dict[str, Any]]:
    """Count what each study holds, ready for JSON, in five queries. A participant has one status."""
    studies = list(studies)
    stimuli = _count(Stimulus.objects.filter(study__in=studies), "study", "simulated")
    people = _count(Participant.objects.filter(study__in=studies), "study", "source", "status")
    ratings = _count(
        Rating.objects.filter(assignment__participant__study__in=studies),
        "assignment__participant__study",
        "assignment__participant__source",
    )
    blocks = _count(
        Assignment.objects.filter(participant__study__in=studies, state=Assignment.State.RATED),
        "stance__side",
        "participant__source",
    )
    sides = list(
        Side.objects.filter(issue__study__in=studies).select_related("issue").order_by("issue", "pk")
    )
    return [
        {
            "slug": study.slug,
            "title": study.title,
            "kind": study.kind,
            "state": study.state,
            "is_demo": study.is_demo,
            "survey_url": study.survey_url,
            "responses": stimuli[study.pk, False] + stimuli[study.pk, True],
            "simulated_responses": stimuli[study.pk, True],
            "participants": {
                source: {status: people[study.pk, source, status] for status in Participant.Status.values}
                for source in Source.values
            },
            "ratings": {source: ratings[study.pk, source] for source in Source.values},
            "sides": [
                {
                    "issue": side.issue.key,
                    "side": side.key,
                    "label": side.label or None,
                    "rated_blocks": {source: blocks[side.pk, source] for source in Source.values},
                }
                for side in sides
                if side.issue.study_id == study.pk
            ],
        }
        for study in studies
    ]


def _count(rows: QuerySet[Any], *fields: str) -> Counter[tuple[Any, ...]]:
    return Counter({row[:-1]: row[-1] for row in rows.values_list(*fields).annotate(count=Count("pk"))})
