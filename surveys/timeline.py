"""Arrivals and completions over time, in UTC."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db.models import Count, Max, Min, QuerySet, TextField
from django.db.models.functions import Cast, Substr

from evenhand.studies.models import Study
from surveys.models import Participant
from surveys.traffic import visitors

MOST_PERIODS = 48
MONDAY = datetime(1970, 1, 5, tzinfo=UTC)
MIDNIGHT = "0000-00-00 00:00"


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
    arrivals, completions = _count(people, "arrived_at", width), _count(completed, "finished_at", width)
    first, last = min([*arrivals, *completions]), max([*arrivals, *completions])
    starts = (first + width.length * index for index in range((last - first) // width.length + 1))
    return Timeline(width, [Period(start, arrivals[start], completions[start]) for start in starts])


def _count(people: QuerySet[Participant], field: str, width: Width) -> Counter[datetime]:
    # Cut as text, because on SQLite Trunc calls Python for every row.
    prefixes = people.annotate(prefix=Substr(Cast(field, TextField()), 1, width.characters))
    counts = Counter[datetime]()
    for prefix, count in prefixes.values_list("prefix").annotate(Count("pk")):
        moment = datetime.fromisoformat(prefix + MIDNIGHT[width.characters :]).replace(tzinfo=UTC)
        counts[width.start_of(moment)] += count
    return counts
