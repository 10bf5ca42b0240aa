"""Gives each participant the least-filled stimulus for their side, and keeps the counts that this needs."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import Case, Count, F, Q, QuerySet, When
from django.utils import timezone

from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Source, Study
from evenhand.studies.storage import rows
from evenhand.studies.storage.transactions import snapshot
from evenhand.studies.tokens import shuffled
from generation.models import Side, Stimulus
from surveys import queries
from surveys.held_responses import held_back
from surveys.models import Assignment, Cell, Participant
from surveys.queries import Place, SideTaken
from surveys.questions.block import item_order
from surveys.quotas import COUNTED, add_to_counters, count_groups, recount_quotas

TO_RATE = Q(side__isnull=False, over_quota=False)
HOLDS_A_PLACE = Q(state=Assignment.State.RESERVED) | Q(
    state=Assignment.State.RATED, participant__places_freed=False
)


def count_blocks(participant: Participant) -> int:
    """Count their blocks: fewer than the study asks for only when their issues run out of stimuli."""
    wanted, found = participant.study.approval.blocks, 0
    for side in queries.sides_to_rate(participant.pk):
        places = queries.places(side, participant.source, participant.study.frozen_at)
        found += len(places) - len(held_among(participant, places))
        if found >= wanted:
            return wanted
    return found


def assign_next(participant: Participant) -> Assignment | None:
    """Reserve the next block's stimulus, or return None after the last block."""
    seen = queries.blocks_seen(participant.pk)
    blocks = participant.blocks or 0
    if len(seen) >= blocks:
        return None
    position = len(seen) + 1
    spec = participant.study.approval

    for side in sides_in_turn(participant, [stance_id for stance_id, _ in seen]):
        stimulus_id = _take_least_filled(participant, side, {stimulus_id for _, stimulus_id in seen})
        if stimulus_id is not None:
            assignment = Assignment(
                participant=participant,
                stance_id=side.stance_id,
                stimulus_id=stimulus_id,
                position=position,
                item_order=item_order(spec, participant.seed, position, blocks),
                expires_at=reservation_end(spec),
            )
            return rows.insert(assignment)
    return None


def sides_in_turn(participant: Participant, used: list[int]) -> list[SideTaken]:
    """Order their sides, the least used first. `used` has the stance of each of their blocks."""
    sides = queries.sides_to_rate(participant.pk)
    in_order = shuffled(sides, participant.seed, "blocks", lambda side: str(side.position))
    return sorted(in_order, key=lambda side: used.count(side.stance_id))


def reservation_end(spec: ApprovalSpec) -> datetime:
    return timezone.now() + timedelta(minutes=spec.reservation_minutes)


def mark_rated(assignment: Assignment, seconds: float) -> None:
    """Record that the block is rated, with the comment that has been put on `assignment`."""
    feedback, pasted = assignment.feedback, assignment.pasted
    if not queries.rate_reserved(assignment.pk, seconds, feedback, pasted):
        # Its place was given away meanwhile. A late rating still counts.
        given = {"seconds": seconds, "feedback": feedback, "pasted": pasted}
        Assignment.objects.filter(pk=assignment.pk).update(
            state=Assignment.State.RATED, expires_at=None, **given
        )
        queries.lock_side(assignment.stance.side_id)
        queries.take_place(assignment.stance.side_id, assignment.participant.source, assignment.stimulus_id)


def free_places(participant: Participant) -> None:
    """Offer the places of their rated blocks again. A second call does nothing."""
    if queries.mark_places_freed(participant.pk):
        queries.free_rated_places(participant.pk, participant.source)


def give_back_cells(people: list[int]) -> None:
    """Free these people's places. Call with their rows locked, in the transaction that erases them."""
    blocks = Assignment.objects.filter(participant__in=people, stance__side__isnull=False)
    # Reservations expire under their side's lock, so the states are read after taking it.
    lock_sides(Side.objects.filter(pk__in=blocks.values("stance__side")))
    for side, source, stimulus, places in _count_places(blocks):
        Cell.objects.filter(side=side, source=source, stimulus=stimulus).update(filled=F("filled") - places)


def recount_cells(study: Study) -> None:
    """Set every cell from the assignments, after some were stored without being allocated."""
    sides = Side.objects.filter(issue__in=study.issues.all())
    lock_sides(sides)
    counts = _count_places(Assignment.objects.filter(participant__study=study))
    Cell.objects.filter(side__in=sides).delete()
    Cell.objects.bulk_create(
        Cell(side_id=side, source=source, stimulus_id=stimulus, filled=filled)
        for side, source, stimulus, filled in counts
    )


def lock_sides(sides: QuerySet[Side]) -> None:
    """Lock them at once and in order, so that on PostgreSQL two callers cannot wait for each other."""
    list(sides.order_by("pk").select_for_update(no_key=True).values_list("pk"))


def _count_places(blocks: QuerySet[Assignment]) -> list[Any]:
    """List each cell's side, source and stimulus, with the places that these blocks hold in it."""
    holding = blocks.filter(HOLDS_A_PLACE, rival=None)
    cells = holding.values_list("stance__side", "participant__source", "stimulus")
    return list(cells.annotate(places=Count("pk")))


def _take_least_filled(participant: Participant, side: SideTaken, seen_stimuli: set[int]) -> int | None:
    queries.lock_side(side.side_id)
    expire_reservations(side, participant.source)
    places = queries.places(side, participant.source, participant.study.frozen_at)
    seen_prompts = {place.prompt_id for place in places if place.stimulus_id in seen_stimuli}
    seen_stimuli = seen_stimuli | held_among(participant, places)
    ranks = {
        place: (place.filled, place.prompt_id in seen_prompts)
        for place in places
        if place.stimulus_id not in seen_stimuli
    }
    if not ranks:
        return None
    best = min(ranks.values())
    ties = [place for place, rank in ranks.items() if rank == best]
    chosen = shuffled(ties, participant.seed, "stimuli", lambda place: place.key)[0].stimulus_id
    queries.take_place(side.side_id, participant.source, chosen)
    return chosen


def held_among(participant: Participant, places: list[Place]) -> set[int]:
    late = [place.stimulus_id for place in places if place.is_late]
    if not late or participant.source != Source.REAL:
        return set()
    return held_back(participant.study, Stimulus.objects.filter(pk__in=late))


def expire_reservations(side: SideTaken, source: str) -> None:
    if not (overdue := dict(queries.lock_overdue(side, source, timezone.now()))):
        return
    Assignment.objects.filter(pk__in=overdue).update(state=Assignment.State.EXPIRED, expires_at=None)
    freed = Counter(stimulus for stimulus in overdue.values() if stimulus)
    change = Case(*(When(stimulus=stimulus, then=count) for stimulus, count in freed.items()))
    cells = Cell.objects.filter(side=side.side_id, source=source, stimulus__in=freed)
    cells.update(filled=F("filled") - change)


def prepare_recount(study: Study) -> Callable[[], None]:
    """Do the slow counting now, and return the quick step that stores it, to be called in a transaction.

    What is stored is each counter's error, which participants who answer in between do not change.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return lambda: _recount(study)
    with snapshot():
        changes = _count_changes(study)
        cells, quotas = _errors_in_cells(study), _errors_in_quotas(study)

    def correct() -> None:
        if _count_changes(study) != changes:
            _recount(study)
            return
        queries.add_to_cells(cells)
        for (source, group), error in quotas.items():
            if error:
                add_to_counters(study, source, [group], error)

    return correct


def _recount(study: Study) -> None:
    recount_cells(study)
    recount_quotas(study)


def _count_changes(study: Study) -> int:
    """Count the logged events, such as a withdrawal or an exclusion, that can change the errors."""
    return study.events.exclude(action="load").exclude(action__startswith="import").count()


def _errors_in_cells(study: Study) -> list[tuple[int, str, int, int]]:
    counted = _count_places(Assignment.objects.filter(participant__study=study))
    stored = Cell.objects.filter(side__issue__study=study).values_list("side", "source", "stimulus", "filled")
    errors = Counter({row[:3]: row[3] for row in counted})
    errors.subtract({row[:3]: row[3] for row in stored})
    # Previews are deleted without a trace in the log.
    return [
        (side, source, stimulus, error)
        for (side, source, stimulus), error in errors.items()
        if error and source != Source.PREVIEW
    ]


def _errors_in_quotas(study: Study) -> Counter[tuple[str, tuple[str, str, str]]]:
    errors = Counter(
        {(source, group): n for source in COUNTED for group, n in count_groups(study, source).items()}
    )
    stored = study.quota_counts.values_list("source", "kind", "subject", "value", "completed")
    errors.subtract({(row[0], row[1:4]): row[4] for row in stored})
    return errors
