"""The rows that a rehearsal leaves. Imported simulated participants, and the demo's, are not among them."""

import secrets
from typing import Any

from django.db import connection, transaction
from django.db.models import Q

from evenhand.batching import batches
from evenhand.studies.models import Source, Study, User
from evenhand.studies.pieces import short_transaction
from surveys.allocation import recount_cells
from surveys.models import Assignment, Cell, CheckAnswer, Participant, Rating, Stance
from surveys.quotas import recount_quotas

# The mark is in the token, which no export holds: a rehearsal that comes back in a file counts as imported.
TOKEN_PREFIX = "rehearsal-"
REHEARSED = Q(source=Source.SIMULATED, token__startswith=TOKEN_PREFIX)
STARTED, FINISHED, CLEARED = "start_rehearsal", "finish_rehearsal", "clear_rehearsal"
DELETED_AT_ONCE = 200
PEOPLE_WHO_CHANGE_PLANS = 50


def new_rehearsal_token() -> str:
    return TOKEN_PREFIX + secrets.token_hex(16)


def finished_rehearsal(study: Study) -> dict[str, Any] | None:
    """Return the summary of the stored rehearsal, unless there is none or it is unfinished."""
    last = study.events.filter(action__in=[STARTED, FINISHED, CLEARED]).order_by("pk").last()
    return last.details if last and last.action == FINISHED else None


def count_other_simulated(study: Study) -> int:
    return study.participants.filter(source=Source.SIMULATED).exclude(REHEARSED).count()


def clear_rehearsal(study: Study, user: User | None = None, *, others_too: bool = False) -> int:
    """Delete the rehearsal's participants, and return how many there were. One that is running stops."""
    people = study.participants.filter(Q(source=Source.SIMULATED) if others_too else REHEARSED)
    count = people.count()
    if count:
        study.log(CLEARED, user, participants=count)
        delete_simulated(study, list(people.values_list("pk", flat=True)))
    return count


def delete_simulated(study: Study, ids: list[int]) -> None:
    simulated = study.participants.filter(source=Source.SIMULATED)
    for batch in batches(ids, DELETED_AT_ONCE):
        with short_transaction():
            simulated.filter(pk__in=batch).delete()
    with transaction.atomic():
        if simulated.exists():
            recount_cells(study)
        else:
            Cell.objects.filter(stimulus__study=study, source=Source.SIMULATED).delete()
        recount_quotas(study)


def update_statistics(added_people: int) -> None:
    """Tell PostgreSQL of the new rows, or it may join them in a way that takes minutes."""
    if connection.vendor == "postgresql" and added_people >= PEOPLE_WHO_CHANGE_PLANS:
        tables = [model._meta.db_table for model in (Participant, Stance, Assignment, Rating, CheckAnswer)]
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(tables)}")
