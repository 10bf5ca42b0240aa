"""Makes simulated participants, who go through the same pages as people, and removes them again."""

import random
import secrets
from collections.abc import Callable
from typing import Any

from django.db import connection, transaction
from django.db.models import Q

from evenhand.batching import batches
from evenhand.studies.models import Source, Study, User
from evenhand.studies.storage.transactions import short_transaction
from generation.models import Condition, Side
from surveys.allocation import recount_cells
from surveys.models import Assignment, Cell, CheckAnswer, Page, Participant, Rating, Stance
from surveys.questions.base import Respondent, simulate_answers
from surveys.quotas import recount_quotas
from surveys.taking import pages
from surveys.taking.pages import BlockPage

Approval = Callable[[Condition, Side], float]

# Standard deviations on the 0 to 1 scale.
PERSON_SPREAD = 0.08
BLOCK_SPREAD = 0.12
ITEM_SPREAD = 0.12
SECONDS_A_PAGE = (35, 110)

# The mark is in the token, which no export holds: a rehearsal that comes back in a file counts as imported.
TOKEN_PREFIX = "rehearsal-"
REHEARSED = Q(source=Source.SIMULATED, token__startswith=TOKEN_PREFIX)
STARTED, FINISHED, CLEARED = "start_rehearsal", "finish_rehearsal", "clear_rehearsal"
DELETED_AT_ONCE = 200
PEOPLE_WHO_CHANGE_PLANS = 50


def simulate_participants(study: Study, count: int, *, seed: int, approval: Approval) -> None:
    """Take `count` people through the survey. `approval` gives a side's mean score of a condition, 0 to 1."""
    rng = random.Random(seed)
    for _ in range(count):
        with transaction.atomic():
            participant = study.participants.create(source=Source.SIMULATED, seed=rng.randrange(2**31))
            leniency = rng.gauss(0, PERSON_SPREAD)
            while participant.page != Page.END:
                page = pages.current_page(participant)
                ratings = _draw_ratings(page, rng, approval, leniency) if isinstance(page, BlockPage) else {}
                simulate_answers(page.questions, Respondent(rng, ratings))
                pages.submit(page, seconds=round(rng.uniform(*SECONDS_A_PAGE), 1))


def _draw_ratings(page: BlockPage, rng: random.Random, approval: Approval, leniency: float) -> dict[str, str]:
    assignment, scales = page.assignment, page.spec.scales
    assert assignment.stance.side is not None
    mean = approval(assignment.stimulus.condition, assignment.stance.side)
    opinion = mean + leniency + rng.gauss(0, BLOCK_SPREAD)
    scores = {(kind, key): rng.gauss(opinion, ITEM_SPREAD) for kind, key in assignment.item_order}
    ratings = {}
    for item in page.spec.items:
        scale, score = scales[item.key], min(1.0, max(0.0, scores["item", item.key]))
        ratings[item.key] = scale[round((1 - score if item.reverse else score) * (len(scale) - 1))]
    return ratings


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
