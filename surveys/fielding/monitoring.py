"""Counts who has come to a survey, how far they got, and how often each side has rated each response."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Count, Max, Min, OuterRef, Q, QuerySet, Subquery, Sum, TextField
from django.db.models.functions import Cast, Substr
from django.utils import timezone

from evenhand.studies.models import Source, Study
from generation.models import Side, Stimulus
from surveys.models import Assignment, Cell, Page, PageTime, Participant, Rating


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
    answered = Assignment.objects.filter(participant__study__in=studies, state=Assignment.State.RATED)
    blocks, votes = Counter[tuple[int, str]](), Counter[tuple[int, str]]()
    by_side = answered.values_list("participant__study", "stance__side", "participant__source")
    for study_id, side_id, source, saved, voted in by_side.annotate(Count("pk"), Count("rival")):
        blocks[side_id, source] = saved - voted
        votes[study_id, source] += voted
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
            "votes": {source: votes[study.pk, source] for source in Source.values},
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
    """One side's counts of rated blocks, or of votes. Those whose place an exclusion freed are left out."""

    side: Side
    responses: int  # For votes, the pairs of conditions.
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
    reserved = Assignment.objects.filter(expires_at__isnull=False, rival=None).values_list(
        "stance__side", "stimulus", "participant__source"
    )
    held = Counter((side, stimulus) for side, stimulus, its_source in reserved if its_source == source)
    counts = defaultdict(list)
    for (side_id, _), count in (filled - held).items():
        counts[side_id].append(count)
    coverage = [cover(side, responses[side.issue_id], counts[side.pk]) for side in sides]
    return sorted(coverage, key=lambda row: row.per_response)


def cover(side: Side, responses: int, counts: list[int]) -> SideCoverage:
    fewest = min(counts) if len(counts) == responses else 0
    return SideCoverage(side, responses, sum(counts), fewest, max(counts, default=0))


def short_sides(coverage: list[SideCoverage]) -> set[int]:
    """Return the ids of the sides with under half the ratings of their issue's best-covered side."""
    best = Counter[int]()
    for row in coverage:
        best[row.side.issue_id] = max(best[row.side.issue_id], row.rated)
    return {row.side.pk for row in coverage if 2 * row.rated < best[row.side.issue_id]}


UNFINISHED = (Participant.Status.ARRIVED, Participant.Status.STARTED)
# The median is that of the latest to arrive, so that its cost does not grow with the study.
TIMED_COMPLETIONS = 5_000

MOST_PERIODS = 48
MONDAY = datetime(1970, 1, 5, tzinfo=UTC)
MIDNIGHT = "0000-00-00 00:00"


@dataclass(frozen=True)
class Place:
    """A page of the survey, with the people whose last page it is."""

    name: str
    in_progress: int
    gone_quiet: int


@dataclass(frozen=True)
class Traffic:
    statuses: Counter[str]
    consents: int
    turned_away: int
    places: list[Place]
    median_minutes: float | None
    timed: int

    @property
    def arrivals(self) -> int:
        return self.statuses.total()

    @property
    def in_progress(self) -> int:
        return sum(place.in_progress for place in self.places)

    @property
    def gone_quiet(self) -> int:
        return sum(place.gone_quiet for place in self.places)


def count_statuses(study: Study) -> dict[str, Counter[str]]:
    """Count each source's participants by status, imported ones included. It reads only an index."""
    counts: dict[str, Counter[str]] = {}
    for source, status, count in study.participants.values_list("source", "status").annotate(Count("pk")):
        counts.setdefault(source, Counter())[status] = count
    return counts


def visitors(study: Study, source: str) -> QuerySet[Participant]:
    """Select those who came to this survey's own pages. Imported participants have no time of arrival."""
    return study.participants.filter(source=source, arrived_at__isnull=False)


def measure_traffic(study: Study, source: str) -> Traffic:
    people = visitors(study, source)
    rows = list(people.values_list("status").annotate(Count("pk"), Count("consented_at")))
    seconds = _seconds_taken(people)
    return Traffic(
        statuses=Counter({status: count for status, count, _ in rows}),
        consents=sum(consents for _, _, consents in rows),
        turned_away=sum(study.turned_away.filter(source=source).values_list("people", flat=True)),
        places=_places(study, people),
        median_minutes=statistics.median(seconds) / 60 if seconds else None,
        timed=len(seconds),
    )


def _seconds_taken(people: QuerySet[Participant]) -> list[float]:
    latest = people.filter(status=Participant.Status.COMPLETED).order_by("-pk")[:TIMED_COMPLETIONS]
    times = PageTime.objects.filter(participant__in=latest.values("pk")).values("participant")
    return list(times.annotate(total=Sum("seconds")).values_list("total", flat=True))


def _places(study: Study, people: QuerySet[Participant]) -> list[Place]:
    spec = study.approval
    is_recent = Q(page_started_at__gt=timezone.now() - timedelta(minutes=spec.reservation_minutes))
    last_block = Assignment.objects.filter(participant=OuterRef("pk"), rival=None).order_by("-position")
    rows = (
        people.filter(status__in=UNFINISHED)
        .annotate(block=Subquery(last_block.values("position")[:1]))
        .values_list("page", "block")
        .annotate(everyone=Count("pk"), recent=Count("pk", filter=is_recent))
    )
    in_progress, gone_quiet = Counter[str](), Counter[str]()
    for page, block, everyone, recent in rows:
        name = _block_name(block or 1) if page == Page.BLOCK else Page(page).label
        in_progress[name] += recent
        gone_quiet[name] += everyone - recent
    skipped = {"end": True, "screening": not spec.screening, "demographics": not spec.demographics}
    skipped |= {place: all(asked.place != place for asked in spec.questions) for place in ("before", "after")}
    skipped["comparison"] = not spec.comparisons
    names = []
    for page in Page:
        if page == Page.BLOCK:
            names += [_block_name(number) for number in range(1, spec.blocks + 1)]
        elif not skipped.get(page.value):
            names.append(page.label)
    # A pilot may have had pages that the study has since lost.
    return [Place(name, in_progress[name], gone_quiet[name]) for name in dict.fromkeys([*names, *gone_quiet])]


def _block_name(number: int) -> str:
    return f"Block {number}"


@dataclass(frozen=True)
class Width:
    name: str
    length: timedelta
    # How much of "2030-01-31 14:25" is needed to tell which period a time is in.
    characters: int

    def start_of(self, moment: datetime) -> datetime:
        return moment - (moment - MONDAY) % self.length


WIDTHS = [
    Width("minute", timedelta(minutes=1), 16),
    Width("10 minutes", timedelta(minutes=10), 15),
    Width("hour", timedelta(hours=1), 13),
    Width("6 hours", timedelta(hours=6), 13),
    Width("day", timedelta(days=1), 10),
    Width("week", timedelta(weeks=1), 10),
]


@dataclass(frozen=True)
class Period:
    start: datetime
    arrivals: int
    completions: int


@dataclass(frozen=True)
class Timeline:
    width: Width
    periods: list[Period]

    @property
    def peak(self) -> int:
        return max(max(period.arrivals, period.completions) for period in self.periods)


def trace_timeline(study: Study, source: str) -> Timeline | None:
    """Count arrivals and completions in each period, in UTC. Return None while nobody has come."""
    people = visitors(study, source)
    span = people.aggregate(first=Min("arrived_at"), last=Max("arrived_at"), ended=Max("finished_at"))
    if span["first"] is None:
        return None
    first, last = span["first"], max(span["last"], span["ended"] or span["last"])
    width = next((w for w in WIDTHS if last - first < w.length * MOST_PERIODS), WIDTHS[-1])
    completed = people.filter(status=Participant.Status.COMPLETED, finished_at__isnull=False)
    arrivals, completions = (
        _count_by_period(people, "arrived_at", width),
        _count_by_period(completed, "finished_at", width),
    )
    first, last = min([*arrivals, *completions]), max([*arrivals, *completions])
    starts = (first + width.length * index for index in range((last - first) // width.length + 1))
    return Timeline(width, [Period(start, arrivals[start], completions[start]) for start in starts])


def _count_by_period(people: QuerySet[Participant], field: str, width: Width) -> Counter[datetime]:
    # Cut as text, because on SQLite Trunc calls Python for every row.
    prefixes = people.annotate(prefix=Substr(Cast(field, TextField()), 1, width.characters))
    counts = Counter[datetime]()
    for prefix, count in prefixes.values_list("prefix").annotate(Count("pk")):
        moment = datetime.fromisoformat(prefix + MIDNIGHT[width.characters :]).replace(tzinfo=UTC)
        counts[width.start_of(moment)] += count
    return counts
