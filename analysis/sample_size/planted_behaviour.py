"""What the browsers of a rehearsal's participants report, when some of them are to look automated."""

import random
from collections.abc import Sequence

from evenhand.quality_rules import Behaviour
from surveys.models import Assignment, Page, PageTime, Participant

KEYS_A_SECOND = 4


def describe(share: float) -> str:
    return f"Of the participants, {100 * share:g}% show a sign of automation. They answer as the others do."


def plant_behaviour(people: Sequence[int], share: float, seed: int) -> None:
    """Give each saved block of these participants a page's counts."""
    Participant.objects.filter(pk__in=people).update(behaviour_recorded=True)
    blocks = Assignment.objects.filter(participant__in=people, state=Assignment.State.RATED)
    rows = blocks.order_by("pk").values_list(
        "participant", "participant__pseudonym", "position", "rival", "seconds", "feedback"
    )
    PageTime.objects.bulk_create(
        PageTime(
            participant_id=person,
            step=position or 0,
            page=Page.COMPARISON if rival else Page.BLOCK,
            seconds=seconds or 0,
            **_draw(random.Random(f"{seed}:behaviour:{name}"), share, len(comment))._asdict(),
        )
        for person, name, position, rival, seconds, comment in rows
    )


def _draw(rng: random.Random, share: float, characters: int) -> Behaviour:
    honest = Behaviour(characters, 0, 0, characters, characters / KEYS_A_SECOND, 0, automated=False)
    if rng.random() >= share:
        return honest
    keyless = honest._replace(key_presses=0, typing_seconds=0)
    # One who takes the texts from a chatbot, and two agents.
    kinds = [
        keyless._replace(pasted_characters=characters, tab_switches=1),
        keyless._replace(inserted_characters=characters, automated=True),
        honest._replace(typing_seconds=characters / 100, automated=True),
    ]
    return rng.choice(kinds if characters else kinds[1:])  # Without a text, pasting leaves no sign.
