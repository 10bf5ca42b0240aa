"""Keeps a flood of entries from growing the database for ever, without turning anyone away."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from evenhand.studies.models import Study
from surveys.allocation import give_back_cells
from surveys.models import Assignment, Participant

DISCARD = "discard abandoned"
# And one more for each completion, so that ordinary dropout is never touched.
KEPT = 5_000
QUIET = timedelta(hours=1)
ARRIVALS_BETWEEN_SWEEPS = 50
MOST_IN_A_SWEEP = 200
UNFINISHED = (Participant.Status.ARRIVED, Participant.Status.STARTED, Participant.Status.DECLINED)


def discard_abandoned(study: Study, source: str) -> None:
    """Delete the abandoned entries beyond a limit. The earliest are kept, so a flood displaces nobody."""
    kept = KEPT + study.participants.filter(source=source, status=Participant.Status.COMPLETED).count()
    abandoned = _abandoned(study, source)
    surplus = list(abandoned.order_by("pk").values_list("pk", flat=True)[kept : kept + MOST_IN_A_SWEEP])
    if not surplus:
        return
    with transaction.atomic():
        # Asked again under the lock that saving a page takes, in case they have just come back.
        unlocked = abandoned.filter(pk__in=surplus).select_for_update(skip_locked=True)
        if people := list(unlocked.values_list("pk", flat=True)):
            give_back_cells(people)
            Participant.objects.filter(pk__in=people).delete()
            _note(study, source, len(people))


def count_discarded(study: Study, source: str) -> int:
    events = study.events.filter(action=DISCARD, details__source=source)
    return sum(details["entries"] for details in events.values_list("details", flat=True))


def _abandoned(study: Study, source: str) -> QuerySet[Participant]:
    rated = Assignment.objects.filter(participant=OuterRef("pk"), state=Assignment.State.RATED)
    return study.participants.filter(
        ~Exists(rated),
        source=source,
        status__in=UNFINISHED,
        arrived_at__isnull=False,
        page_started_at__lt=timezone.now() - QUIET,
    )


def _note(study: Study, source: str, entries: int) -> None:
    """Add to the running total in the log. It is one event, or the log would grow with the flood."""
    if event := study.events.select_for_update().filter(action=DISCARD, details__source=source).first():
        event.details["entries"] += entries
        event.save(update_fields=["details"])
    else:
        study.log(DISCARD, source=source, entries=entries)
