"""Gives each participant the pair of conditions that their side has compared least.

A pairwise block holds and frees its place as any block does. The places are counted from the blocks
themselves, so there is no counter to correct after an import or an erasure.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from django.db.models import Count

from evenhand.studies.tokens import shuffled
from surveys import allocation, queries
from surveys.models import Assignment, Participant
from surveys.queries import Place, SideTaken
from surveys.questions.block import check_entries


class Pair(NamedTuple):
    """Two responses to one prompt, in no order."""

    one: Place
    other: Place

    @property
    def stimuli(self) -> frozenset[int]:
        return frozenset(place.stimulus_id for place in self)

    @property
    def conditions(self) -> frozenset[int]:
        return frozenset(place.condition_id for place in self)

    @property
    def key(self) -> str:
        return " ".join(sorted(place.key for place in self))


def count_comparisons(participant: Participant) -> int:
    """Count their pairwise blocks: fewer than the study asks for only when their issues run out of pairs."""
    wanted, found = participant.study.approval.comparisons.blocks, 0
    for side in queries.sides_to_rate(participant.pk) if wanted else ():
        found += len(_pairs(participant, side))
        if found >= wanted:
            return wanted
    return found


def assign_next_pair(participant: Participant) -> Assignment | None:
    """Reserve the next pairwise block, or return None after the last."""
    if not participant.comparisons:
        return None
    earlier = list(participant.assignments.values_list("stance", "stimulus", "rival"))
    compared = [frozenset((stimulus, rival)) for _, stimulus, rival in earlier if rival]
    if len(compared) >= participant.comparisons:
        return None
    rated = {stimulus for _, stimulus, rival in earlier if not rival}
    sides = allocation.sides_in_turn(participant, [stance for stance, _, _ in earlier])
    if not (offer := _least_rated(participant, sides, rated, compared)):
        return None
    side, pairs = offer
    pair = _least_filled(participant, side, pairs, frozenset[int]().union(*compared))
    spec, seed, number = participant.study.approval, participant.seed, len(compared) + 1
    first, second = shuffled(pair, seed, f"places {number}", lambda place: place.key)
    return Assignment.objects.create(
        participant=participant,
        stance_id=side.stance_id,
        stimulus_id=first.stimulus_id,
        rival_id=second.stimulus_id,
        position=len(earlier) + 1,
        # Whoever has rated has been asked the attention checks.
        item_order=[] if rated else check_entries(spec, seed, number, participant.comparisons),
        expires_at=allocation.reservation_end(spec),
    )


def mark_voted(assignment: Assignment, seconds: float) -> None:
    """Record the vote that has been put on `assignment`. One that comes after its reservation counts too."""
    Assignment.objects.filter(pk=assignment.pk).update(
        state=Assignment.State.RATED, expires_at=None, seconds=seconds, vote=assignment.vote
    )


def _pairs(participant: Participant, side: SideTaken) -> list[Pair]:
    places = queries.places(side, participant.source, participant.study.frozen_at)
    held = allocation.held_among(participant, places)
    by_prompt = defaultdict(list)
    for place in places:
        if place.stimulus_id not in held:
            by_prompt[place.prompt_id].append(place)
    return [Pair(*two) for responses in by_prompt.values() for two in combinations(responses, 2)]


def _least_rated(
    participant: Participant, sides: Iterable[SideTaken], rated: set[int], compared: list[frozenset[int]]
) -> tuple[SideTaken, list[Pair]] | None:
    """Find the new pairs with the fewest responses that they have rated, on the first side that has any."""
    offers: dict[int, tuple[SideTaken, list[Pair]]] = {}
    for side in sides:
        by_overlap = defaultdict(list)
        for pair in _pairs(participant, side):
            if pair.stimuli not in compared:
                by_overlap[len(pair.stimuli & rated)].append(pair)
        for overlap, pairs in by_overlap.items():
            offers.setdefault(overlap, (side, pairs))
        if 0 in offers:
            break
    return offers[min(offers)] if offers else None


def _least_filled(participant: Participant, side: SideTaken, pairs: list[Pair], seen: frozenset[int]) -> Pair:
    """Even out the pairs of conditions first, and then the prompts on which each is compared."""
    queries.lock_side(side.side_id)
    allocation.expire_reservations(side, participant.source)
    holding = Assignment.objects.filter(
        allocation.HOLDS_A_PLACE,
        rival__prompt__issue=side.issue_id,
        stance__side=side.side_id,
        participant__source=participant.source,
    )
    filled = holding.values_list("stimulus", "rival", "stimulus__condition", "rival__condition")
    of_stimuli, of_conditions = Counter[frozenset[int]](), Counter[frozenset[int]]()
    for *ids, places in filled.annotate(places=Count("pk")):
        of_stimuli[frozenset(ids[:2])] += places
        of_conditions[frozenset(ids[2:])] += places
    ranks = {
        pair: (of_conditions[pair.conditions], of_stimuli[pair.stimuli], len(pair.stimuli & seen))
        for pair in pairs
    }
    best = min(ranks.values())
    ties = [pair for pair, rank in ranks.items() if rank == best]
    return shuffled(ties, participant.seed, "pairs", lambda pair: pair.key)[0]
