"""Pairwise blocks: who is given which pair, and what the page stores."""

import json
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone
from pydantic import ValidationError

from analysis.evidence.exclusions import screen_study
from analysis.evidence.table import Scope
from analysis.evidence.votes import read_votes
from evenhand.spec.approval.schema import ApprovalSpec
from generation.models import Side
from surveys import allocation, pairing
from surveys.fielding.launch import check_study
from surveys.fielding.pair_coverage import measure_pair_coverage
from surveys.models import Assignment, Cell, CheckAnswer, Participant
from surveys.withdrawal import withdraw
from tests.factories import make_definition, make_study

pytestmark = pytest.mark.django_db
THREE = [{"name": f"hidden-{name}"} for name in ("ash", "elm", "oak")]
ALONE = {"blocks": 0, "items": [], "primary_item": "all", "conditions": THREE, "comparisons": {"blocks": 2}}


def votes_alone(**overrides):
    return make_study(**ALONE | overrides)


def assign(study, side="for", seed=0, source="real"):
    participant = study.participants.create(blocks=0, comparisons=1, seed=seed, source=source)
    side = Side.objects.get(key=side)
    participant.stances.create(issue=side.issue, side=side, position=1)
    return pairing.assign_next_pair(participant)


def vote(assignment):
    assignment.vote = "left"
    pairing.mark_voted(assignment, seconds=30)


def conditions(assignment):
    return frozenset([assignment.stimulus.condition_id, assignment.rival.condition_id])


def wait(minutes):
    Assignment.objects.update(expires_at=F("expires_at") - timedelta(minutes=minutes))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"comparisons": {}}, "neither rate nor vote"),
        ({"blocks": 1}, "one or more statements"),
        ({"conditions": THREE[:1]}, "between two conditions"),
        ({"feedback": "required"}, "comments are written on rated responses"),
        ({"comparisons": {"text": "Which?"}}, "would never be asked"),
    ],
)
def test_a_design_that_cannot_be_asked_is_refused(overrides, message):
    with pytest.raises(ValidationError, match=message):
        ApprovalSpec.model_validate(make_definition(**ALONE | overrides))


def test_a_study_without_votes_stores_no_key_for_them():
    assert "comparisons" not in json.loads(make_study().definition)


def test_votes_alone_are_stored_as_shown_with_the_checks_and_stay_blind(arrive):
    study = votes_alone(comparisons={"blocks": 4, "text": "Which is fairer?"})
    visitor, shown = arrive().advance_to("Comparison 1 of 4"), []
    for number, answer in enumerate(["Response A", "Response B", "Both equally", "Neither"], 1):
        question = visitor.form.choices["vote"]
        assert (visitor.form.heading, question.label) == (f"Comparison {number} of 4", "Which is fairer?")
        assert f"Step {3 + number} of 9" in visitor.form.html
        places = re.findall(r"<h2>Response ([AB])</h2>.*?Response (\d) to", visitor.form.html)
        assert [place for place, _ in places] == ["A", "B"]
        shown.append([THREE[int(condition)]["name"] for _, condition in places])
        visitor.advance(vote=question.options[answer])
    assert visitor.finish().form.code == "DONE42"
    votes = read_votes(Scope(study, ["real"]))
    assert votes[["left", "right"]].to_numpy().tolist() == shown
    assert list(votes["winner"]) == ["left", "right", "tie", "tie"]
    assert list(votes["tie"].fillna("")) == ["", "", "both", "neither"]
    assert list(votes["position"]) == [1, 2, 3, 4] and votes["issue"].nunique() == 3
    assert CheckAnswer.objects.count() == 1
    assert "hidden" not in "".join(visitor.received).replace('type="hidden"', "")


def test_a_reload_a_missing_vote_and_a_second_submit_change_nothing(arrive):
    votes_alone(attention_checks=[])
    visitor = arrive().advance_to("Comparison 1")
    url, form = visitor.url, visitor.form
    assert visitor.reload().form.html == form.html
    for refused in ({}, {"vote": "tie"}):
        assert "Choose one answer." in visitor.post(refused).form.html
    visitor.advance(vote="right")
    visitor.url, visitor.form = url, form
    assert visitor.post({"vote": "left"}).form.heading == "Comparison 2 of 2"
    assert list(Assignment.objects.order_by("pk").values_list("vote", flat=True)) == ["right", ""]


@pytest.mark.parametrize(("issues", "ratings", "overlap"), [(1, 1, 0), (2, 2, 0), (1, 5, 1), (1, 6, 2)])
def test_a_rated_response_is_voted_on_only_when_nothing_else_is_left(arrive, issues, ratings, overlap):
    make_study(
        issue_keys=["bridge", "library"][:issues], conditions=THREE, blocks=ratings, comparisons={"blocks": 1}
    )
    for person in range(3):
        arrive(f"person{person}", person).finish()
    for participant in Participant.objects.all():
        rated = set(participant.assignments.filter(rival=None).values_list("stimulus", flat=True))
        pair = participant.assignments.get(rival__isnull=False)
        assert (len(rated), len(rated & {pair.stimulus_id, pair.rival_id})) == (ratings, overlap)
        assert CheckAnswer.objects.filter(assignment__participant=participant).count() == 1


def test_nobody_gets_a_pair_twice_and_the_count_says_so(arrive):
    votes_alone(issue_keys=["bridge"], conditions=THREE[:2], comparisons={"blocks": 5})
    arrive().advance_to("Comparison 2 of 2").finish()
    assert sorted(Assignment.objects.values_list("stimulus__prompt__key", flat=True)) == [
        "hidden-bridge-0",
        "hidden-bridge-1",
    ]


def test_reservations_count_for_their_own_side_and_source_and_prompts_take_turns():
    study = votes_alone(issue_keys=["bridge"])
    given = [assign(study) for _ in range(6)]
    assert len({conditions(each) for each in given[:3]}) == 3
    assert len({frozenset([each.stimulus_id, each.rival_id]) for each in given}) == 6
    assert conditions(assign(study)) == conditions(given[0])
    assert conditions(assign(study, "against")) == conditions(given[0])
    assert conditions(assign(study, source="pilot")) == conditions(given[0])


@pytest.mark.parametrize("loss", ["dropout", "exclusion", "withdrawal"])
def test_a_lost_place_is_given_to_the_next_person(loss):
    study = votes_alone(issue_keys=["bridge"])
    *others, lost = [assign(study) for _ in range(3)]
    wanted = conditions(lost)
    for each in others if loss == "dropout" else [*others, lost]:
        vote(each)
    wait(21)
    if loss == "exclusion":
        allocation.free_places(lost.participant)
    elif loss == "withdrawal":
        withdraw(lost.participant)
    assert conditions(assign(study)) == wanted
    assert not Cell.objects.exists()
    if loss == "dropout":
        assert Assignment.objects.get(pk=lost.pk).state == "expired"
        vote(lost)
        assert len(read_votes(Scope(study, ["real"]))) == 3


@pytest.mark.slow
def test_pairs_fill_evenly_under_uneven_dropout_and_places_are_random():
    study, rng = votes_alone(issue_keys=["bridge"]), random.Random(1)
    for seed in range(120):
        assignment = assign(study, "for" if rng.random() < 0.75 else "against", seed)
        names = {assignment.stimulus.condition.name, assignment.rival.condition.name}
        if rng.random() > (0.5 if "hidden-oak" in names else 0):
            vote(assignment)
        wait(11)
    assert Assignment.objects.filter(vote="").count() > 30
    assert [row.most - row.fewest <= 2 for row in measure_pair_coverage(study, "real")] == [True, True]
    in_order = Counter(each.stimulus_id < each.rival_id for each in Assignment.objects.all())
    assert 40 < in_order[True] < 80


@pytest.mark.django_db(transaction=True)
def test_people_who_arrive_together_get_different_pairs():
    study = votes_alone(issue_keys=["bridge"])

    def arrive_with_others(_):
        try:
            with transaction.atomic():
                return conditions(assign(study))
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert list(Counter(pool.map(arrive_with_others, range(12))).values()) == [4, 4, 4]


def test_a_held_response_is_in_no_real_pair():
    study = votes_alone(issue_keys=["bridge"])
    late = study.stimuli.filter(condition__name="hidden-oak")
    late.update(simulated=True, created_at=timezone.now() + timedelta(seconds=1))
    assert len({conditions(assign(study, seed=seed)) for seed in range(4)}) == 1


def test_a_voter_who_fails_the_checks_is_excluded_and_frees_their_places(arrive):
    checks = [{"key": key, "text": "Choose Disagree.", "accept": ["Disagree"]} for key in "ab"]
    study = votes_alone(attention_checks=checks, quality={"ignore": ["speed"]})
    for person, answer in enumerate(["Agree", "Disagree"]):
        arrive(f"person{person}").advance_to("Comparison 1").advance(q2=answer).advance(q2=answer).finish()
    assert list(read_votes(Scope(study, ["real"]))["excluded"]) == [True, True, False, False]
    assert list(study.participants.order_by("pk").values_list("places_freed", flat=True)) == [True, False]


def test_the_pace_counts_both_responses_and_a_vote_owes_no_comment(arrive):
    study = make_study(blocks=1, comparisons={"blocks": 2}, feedback="required", attention_checks=[])
    study.stimuli.update(text="word " * 300)
    arrive().advance_to("Response 1").advance(feedback="It is clear.").finish()
    # One response in this time is slower than the threshold, and two are faster.
    Assignment.objects.update(seconds=60 * 450 / study.approval.quality.rules().fast_words_per_minute)
    signals = set(screen_study(study, "real").flags["signal"])
    assert "speed" in signals and "empty_text" not in signals


def test_an_issue_without_a_pair_stops_the_launch_of_votes_alone():
    study = votes_alone()
    study.stimuli.filter(prompt__issue__key="bridge").exclude(condition__name="hidden-ash").delete()
    (problem,) = (each for each in check_study(study) if each.blocks)
    assert "has two responses: bridge." in problem.text
