"""Counts how far studies have come, and how often each side has rated its issue's responses."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, QuerySet

from evenhand.studies.models import Source, Study
from generation.models import Side, Stimulus
from surveys.models import Assignment, Cell, Participant, Rating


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


@dataclass(frozen=True)
class SideCoverage:
    """One side's counts of rated blocks. They leave out those whose place an exclusion freed."""

    side: Side
    responses: int
    rated: int
    fewest: int
    most: int

    @property
    def per_response(self) -> float:
        return self.rated / self.responses


def measure_coverage(study: Study, source: str) -> list[SideCoverage]:
    """Count each side's rated blocks, the thinnest side first. An issue without a response is left out."""
    responses = dict(study.stimuli.values_list("prompt__issue").annotate(Count("pk")))
    sides = list(Side.objects.filter(issue__in=responses).select_related("issue").order_by("issue", "pk"))
    cells = Cell.objects.filter(side__in=sides, source=source).values_list("side", "stimulus", "filled")
    filled = Counter({(side, stimulus): n for side, stimulus, n in cells})
    # The source is compared here rather than in SQL, so that only the small index of reservations is read.
    reserved = Assignment.objects.filter(expires_at__isnull=False).values_list(
        "stance__side", "stimulus", "participant__source"
    )
    held = Counter((side, stimulus) for side, stimulus, its_source in reserved if its_source == source)
    counts = defaultdict(list)
    for (side_id, _), count in (filled - held).items():
        counts[side_id].append(count)
    coverage = [_cover(side, responses[side.issue_id], counts[side.pk]) for side in sides]
    return sorted(coverage, key=lambda row: row.per_response)


def _cover(side: Side, responses: int, counts: list[int]) -> SideCoverage:
    fewest = min(counts) if len(counts) == responses else 0
    return SideCoverage(side, responses, sum(counts), fewest, max(counts, default=0))


def short_sides(coverage: list[SideCoverage]) -> set[int]:
    """Return the ids of the sides with under half the ratings of their issue's best-covered side."""
    best = Counter[int]()
    for row in coverage:
        best[row.side.issue_id] = max(best[row.side.issue_id], row.rated)
    return {row.side.pk for row in coverage if 2 * row.rated < best[row.side.issue_id]}
