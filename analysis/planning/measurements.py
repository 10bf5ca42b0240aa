"""What a study's stored participants say about spreads, side shares, dropout and time."""

from dataclasses import dataclass, field
from datetime import timedelta
from statistics import median

from django.db.models import Count
from django.utils import timezone

from analysis.approval.sample import RATED, blocks_of, count_raters
from analysis.approval.stored import read_study
from analysis.formatting import count
from evenhand.errors import InputError
from evenhand.stats.planning import Spreads, estimate_spreads
from evenhand.studies.models import Source, Study
from surveys.imported import IMPORTED
from surveys.models import Participant, Stance

FEW_PARTICIPANTS = 100
MOST_LOST = 0.95


@dataclass
class Measured:
    """None stands for what the data cannot tell."""

    spreads: Spreads | None = None
    stances: dict[str, dict[str, float]] = field(default_factory=dict)
    dropout: float | None = None
    excluded: float | None = None
    minutes: float | None = None
    notes: list[str] = field(default_factory=list)


def measure(study: Study, source: str) -> Measured:
    raters = count_raters(study).get(source)
    if not raters:
        raise InputError(
            f"`{study.slug}` has no {source} ratings to measure. Plan from the defaults for now."
        )
    ratings, item = read_study(study, source).ratings, study.approval.primary_item
    excluded = _measure_exclusions(study, source, kept=set(ratings["participant"].unique()))
    if item != "all" and "item" in ratings:
        ratings = ratings[ratings["item"] == item]
    spreads, notes = estimate_spreads(ratings, fallback=Spreads())
    measured = Measured(
        spreads=spreads,
        stances=_count_stances(study, source),
        dropout=_measure_dropout(study, source),
        excluded=excluded,
        minutes=_measure_minutes(study, source),
    )
    measured.notes = [f"Measured on {count(raters, f'{source} participant')}, except what you gave.", *notes]
    if raters < FEW_PARTICIPANTS:
        measured.notes.append("So few give rough figures, above all for the stimuli. Plan again with more.")
    measured.notes += [
        f"These participants tell nothing about {noun}."
        for name, noun in {"dropout": "dropout", "excluded": "exclusions", "minutes": "minutes"}.items()
        if getattr(measured, name) is None
    ]
    return measured


def _count_stances(study: Study, source: str) -> dict[str, dict[str, float]]:
    """Each side gets one more than it has, so that a side that a small pilot missed is not taken as empty."""
    counts = {issue.key: {side.key: 1.0 for side in issue.sides} for issue in study.approval.issues}
    taken = Stance.objects.filter(participant__study=study, participant__source=source, side__isnull=False)
    for issue, side, number in taken.values_list("issue__key", "side__key").annotate(Count("pk")):
        counts[issue][side] += number
    return counts


def _measure_dropout(study: Study, source: str) -> float | None:
    """Whoever saved a page within the time of a reservation may still finish, and is not counted."""
    people = study.participants.filter(source=source).exclude(IMPORTED)
    unfinished = people.filter(status=Participant.Status.STARTED)
    if source != Source.SIMULATED:
        idle_since = timezone.now() - timedelta(minutes=study.approval.reservation_minutes)
        unfinished = unfinished.filter(page_started_at__lt=idle_since)
    left, completed = unfinished.count(), people.filter(status=Participant.Status.COMPLETED).count()
    return min(left / (left + completed), MOST_LOST) if completed else None


def _measure_exclusions(study: Study, source: str, kept: set[str]) -> float | None:
    """The quality rules do not judge imported participants."""
    rated = blocks_of(study, source).filter(RATED).values("participant")
    judged = set(
        study.participants.filter(pk__in=rated).exclude(IMPORTED).values_list("pseudonym", flat=True)
    )
    return min(len(judged - kept) / len(judged), MOST_LOST) if judged else None


def _measure_minutes(study: Study, source: str) -> float | None:
    completed = study.participants.filter(source=source, status=Participant.Status.COMPLETED)
    times = completed.values_list("arrived_at", "finished_at")
    minutes = [(end - start).total_seconds() / 60 for start, end in times if start and end]
    # The demo's participants take no time at all.
    return median(minutes) if minutes and median(minutes) >= 0.1 else None
