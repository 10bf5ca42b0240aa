"""Simulated participants, who go through the same pages and allocation as people."""

import random
from collections.abc import Callable

from django.db import transaction

from evenhand.studies.models import Source, Study
from generation.models import Condition, Side
from surveys import flow
from surveys.models import Page
from surveys.pages import BlockPage
from surveys.questions.base import Respondent

Approval = Callable[[Condition, Side], float]

# Standard deviations on the 0 to 1 scale.
PERSON_SPREAD = 0.08
BLOCK_SPREAD = 0.12
ITEM_SPREAD = 0.12
SECONDS_A_PAGE = (35, 110)


def simulate_participants(study: Study, count: int, *, seed: int, approval: Approval) -> None:
    """Take `count` people through the survey. `approval` gives a side's mean score of a condition, 0 to 1."""
    rng = random.Random(seed)
    for _ in range(count):
        with transaction.atomic():
            participant = study.participants.create(source=Source.SIMULATED, seed=rng.randrange(2**31))
            leniency = rng.gauss(0, PERSON_SPREAD)
            while participant.page != Page.END:
                page = flow.current_page(participant)
                ratings = _draw_ratings(page, rng, approval, leniency) if isinstance(page, BlockPage) else {}
                if not page.read(Respondent(rng, ratings).fill_in(page.questions)):
                    raise RuntimeError(f"A simulated answer was refused on the {participant.page} page.")
                flow.submit(page, seconds=round(rng.uniform(*SECONDS_A_PAGE), 1))


def _draw_ratings(page: BlockPage, rng: random.Random, approval: Approval, leniency: float) -> dict[str, str]:
    assignment, scale = page.assignment, page.spec.scale
    assert assignment.stance.side is not None
    mean = approval(assignment.stimulus.condition, assignment.stance.side)
    opinion = mean + leniency + rng.gauss(0, BLOCK_SPREAD)
    scores = {(kind, key): rng.gauss(opinion, ITEM_SPREAD) for kind, key in assignment.item_order}
    ratings = {}
    for item in page.spec.items:
        score = min(1.0, max(0.0, scores["item", item.key]))
        ratings[item.key] = scale[round((1 - score if item.reverse else score) * (len(scale) - 1))]
    return ratings
