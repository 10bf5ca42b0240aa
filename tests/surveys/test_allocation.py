import random
from collections import Counter
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from generation.models import Side
from surveys import allocation
from surveys.models import Assignment, Cell, Rating
from surveys.simulation import simulate_participants
from tests.factories import make_study


@pytest.fixture
def study(db):
    return make_study(issue_keys=["bridge"], blocks=1)


def assign(study, side, seed=0, source="real"):
    participant = study.participants.create(blocks=1, seed=seed, source=source)
    side = Side.objects.get(key=side)
    participant.stances.create(issue=side.issue, side=side, position=1)
    return allocation.assign_next(participant)


def wait(minutes):
    Assignment.objects.update(expires_at=F("expires_at") - timedelta(minutes=minutes))


def test_live_reservations_count_for_their_own_side_and_source(study):
    assert len({assign(study, "for").stimulus_id for _ in range(4)}) == 4
    first = Assignment.objects.earliest("pk").stimulus_id
    assign(study, "for")
    assert assign(study, "against").stimulus_id == first
    assert assign(study, "for", source="pilot").stimulus_id == first
    assert assign(study, "for").stimulus_id != first


def test_ties_are_broken_at_random(study):
    chosen = set()
    for seed in range(30):
        chosen.add(assign(study, "for", seed).stimulus_id)
        Cell.objects.all().delete()
    assert len(chosen) == 4


def test_a_dropouts_place_is_given_away_and_a_late_rating_still_counts(study):
    dropout, *others = [assign(study, "for", seed) for seed in range(4)]
    for assignment in others:
        allocation.mark_rated(assignment, seconds=1)
    wait(21)
    assert assign(study, "for", 9).stimulus_id == dropout.stimulus_id
    assert Assignment.objects.get(pk=dropout.pk).state == "expired"

    allocation.mark_rated(dropout, seconds=1)
    assert Assignment.objects.get(pk=dropout.pk).state == "rated"
    assert Cell.objects.get(stimulus=dropout.stimulus).filled == 2


@pytest.mark.parametrize(("side", "source"), [("against", "real"), ("for", "pilot")])
def test_an_overdue_place_is_freed_only_in_its_own_side_and_source(study, side, source):
    dropout = assign(study, "for")
    wait(21)
    assign(study, side, source=source)
    assert Assignment.objects.get(pk=dropout.pk).state == "reserved"
    assert list(Cell.objects.values_list("filled", flat=True)) == [1, 1]


@pytest.mark.slow
def test_cells_fill_evenly_under_uneven_dropout_and_lopsided_sides(study):
    rng = random.Random(1)
    dropout = dict(zip(study.stimuli.values_list("pk", flat=True), [0.55, 0.3, 0.1, 0.05], strict=True))
    for seed in range(300):
        assignment = assign(study, "for" if rng.random() < 0.8 else "against", seed)
        if rng.random() >= dropout[assignment.stimulus_id]:
            allocation.mark_rated(assignment, seconds=1)
        wait(7)

    assert Assignment.objects.count() == 300
    assert 0.25 < Assignment.objects.exclude(state="rated").count() / 300 < 0.4
    for side in ("for", "against"):
        rated = Assignment.objects.filter(state="rated", stance__side__key=side)
        counts = Counter(rated.values_list("stimulus_id", flat=True)).values()
        assert len(counts) == 4 and max(counts) - min(counts) <= 2
    live = Assignment.objects.exclude(state="expired").count()
    assert sum(Cell.objects.values_list("filled", flat=True)) == live


def test_a_reservation_lasts_as_long_as_the_study_says(study):
    left = assign(study, "for").expires_at - timezone.now()
    assert timedelta(minutes=19) < left <= timedelta(minutes=20)


def test_simulated_participants_are_marked_and_show_the_planted_effect(study):
    simulate_participants(study, 12, seed=1, approval=lambda _, side: 2.0 if side.key == "for" else -1.0)
    assert set(study.participants.values_list("source", "status")) == {("simulated", "completed")}
    assert set(Rating.objects.values_list("assignment__stance__side__key", "item__reverse", "answer")) == {
        ("for", False, "Strongly agree"),
        ("for", True, "Strongly disagree"),
        ("against", False, "Strongly disagree"),
        ("against", True, "Strongly agree"),
    }
