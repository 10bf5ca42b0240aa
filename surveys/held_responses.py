"""Responses that no real participant is given until the researcher has accepted them."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from evenhand.errors import InputError
from evenhand.llm.reasoning import without_reasoning
from evenhand.studies.models import Study, User
from evenhand.studies.tokens import digest
from generation.models import Stimulus
from generation.stimuli.checks import find_refusal, find_self_naming, own_names
from generation.stimuli.jobs import cut_off_texts

ACCEPT = "accept responses"
CONTEXT = 60
CODE_LENGTH = 16


@dataclass(frozen=True)
class HeldResponse:
    pk: int
    key: str
    text: str
    simulated: bool
    reasons: dict[str, tuple[int, int]]  # Each with the place in the text that shows it.

    @property
    def code(self) -> str:
        """An acceptance covers this text, and nothing that replaces it."""
        return digest(json.dumps([self.pk, self.text, self.simulated]))[:CODE_LENGTH]

    @property
    def excerpt(self) -> str:
        start, end = next(iter(self.reasons.values()))
        start, end = max(0, start - CONTEXT), end + CONTEXT
        words = " ".join(self.text[start:end].split())
        return f"{'…' if start else ''}{words}{'…' if end < len(self.text) else ''}"

    def __str__(self) -> str:
        # A model's text must not steer the terminal.
        return "".join(filter(str.isprintable, f"{self.key} ({', '.join(self.reasons)}): {self.excerpt}"))


class ResponsesHeld(InputError):
    def __init__(self, held: list[HeldResponse]) -> None:
        super().__init__(f"{summarize(held)} Replace them or accept them, before real participants see them.")
        self.held = held


def held_responses(study: Study) -> list[HeldResponse]:
    """List the responses that await acceptance. While the survey is open, only later ones can be held."""
    stimuli = study.stimuli.all()
    held = _unaccepted(study, _late(study, stimuli) if study.state == Study.State.OPEN else stimuli)
    # The one that names its model must not be lost among a thousand that are only simulated.
    counts = Counter(reason for response in held for reason in response.reasons)
    return sorted(held, key=lambda response: min(counts[reason] for reason in response.reasons))


def held_back(study: Study, stimuli: QuerySet[Stimulus]) -> set[int]:
    """Return the ids of those among `stimuli` that a real participant may not be given."""
    return {response.pk for response in _unaccepted(study, _late(study, stimuli))}


def shown_unreviewed(study: Study) -> list[HeldResponse]:
    """List an open survey's responses that an opening would hold today, but an earlier release did not."""
    if study.state != Study.State.OPEN or not study.frozen_at:
        return []
    return _unaccepted(study, study.stimuli.filter(created_at__lte=study.frozen_at))


def list_code(held: list[HeldResponse]) -> str:
    return digest(" ".join(sorted(response.code for response in held)))[:CODE_LENGTH]


def summarize(held: list[HeldResponse]) -> str:
    counts = Counter(reason for response in held for reason in response.reasons)
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in counts.items())
    return f"{len(held):,} {'response is' if len(held) == 1 else 'responses are'} held for review: {reasons}."


@transaction.atomic
def accept_responses(study: Study, listed: str, user: User | None = None) -> None:
    """Accept the held responses, if `listed` is the code of their list. Accepting twice changes nothing."""
    study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))
    if not (held := held_responses(study)):
        return
    if listed != list_code(held):
        raise InputError("The held responses have changed since they were listed. Review the new list.")
    study.log(ACCEPT, user, responses={response.code: response.key for response in held})


def _reasons(
    study: Study, stimulus: Stimulus, names: frozenset[str], cut_off: set[str]
) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yield each reason to hold a response, with the place in its text that shows it."""
    if place := find_self_naming(stimulus.text, names):
        yield "names a model or its maker", place
    if place := find_refusal(stimulus.text):
        yield "may be a refusal", place
    if without_reasoning(stimulus.text) != stimulus.text.strip():
        yield "begins with reasoning", (0, CONTEXT)
    if stimulus.text in cut_off:
        yield "was cut off", (len(stimulus.text), len(stimulus.text))
    if stimulus.simulated and not study.is_demo:
        yield "simulated", (0, CONTEXT)


def _late(study: Study, stimuli: QuerySet[Stimulus]) -> QuerySet[Stimulus]:
    return stimuli.filter(created_at__gt=study.frozen_at) if study.frozen_at else stimuli


def _unaccepted(study: Study, stimuli: QuerySet[Stimulus]) -> list[HeldResponse]:
    if not (rows := list(stimuli.select_related("condition").order_by("pk"))):
        return []
    names = own_names(study, {stimulus.condition for stimulus in rows})
    cut_off = cut_off_texts(study, {stimulus.text for stimulus in rows})
    found = [
        HeldResponse(stimulus.pk, stimulus.key, stimulus.text, stimulus.simulated, reasons)
        for stimulus in rows
        if (reasons := dict(_reasons(study, stimulus, names[stimulus.condition.name], cut_off)))
    ]
    if not found:
        return []
    acceptances = study.events.filter(action=ACCEPT).values_list("details", flat=True)
    accepted = {code for details in acceptances for code in details["responses"]}
    return [response for response in found if response.code not in accepted]
