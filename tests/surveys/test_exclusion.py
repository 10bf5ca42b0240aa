import itertools

import pytest
from django.test import Client

from analysis.evidence.exclusions import screen_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.changes import frozen_changes
from surveys import allocation
from surveys.exclusion import is_excluded_blind_to_ratings, words_to_read
from surveys.models import Assignment, Cell, CheckAnswer, Participant, Rating
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.factories import make_definition
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db


def filled():
    return sum(Cell.objects.values_list("filled", flat=True))


def reach_debrief(arrive, *, seconds, passed):
    visitor = arrive()
    while Participant.objects.get().page != "debrief":
        visitor.advance()
    Assignment.objects.update(seconds=seconds)
    CheckAnswer.objects.update(passed=passed)
    return visitor


def test_a_speeder_frees_their_places_once_on_completing(study, arrive):
    visitor = reach_debrief(arrive, seconds=0.2, passed=True)
    assert filled() == 2
    last_page = visitor.form.hidden
    assert visitor.finish().form.code == "DONE42"
    assert filled() == 0
    visitor.post(last_page)
    allocation.free_places(Participant.objects.get())
    assert filled() == 0
    assert Rating.objects.count() == 6


def test_an_exclusion_that_reads_the_ratings_frees_nothing(study, arrive):
    visitor = reach_debrief(arrive, seconds=60, passed=False)
    Rating.objects.update(answer="Strongly agree")
    visitor.finish()
    assert len(screen_study(study, "real").excluded) == 1
    assert filled() == 2


def test_someone_whom_an_owner_kept_frees_nothing(study, arrive):
    visitor = reach_debrief(arrive, seconds=0.2, passed=False)
    Participant.objects.update(overruled=False)
    visitor.finish()
    assert filled() == 2


@pytest.mark.parametrize(
    "rules", [{}, {"failed_checks": 1}, {"ignore": ["speed"]}, {"ignore": ["attention"]}, {"exclude": False}]
)
def test_the_survey_and_the_screening_agree_on_checks_and_speed(rules):
    study = stored_study(quality=rules)
    words = words_to_read(study.approval, "About tax, 1", "Text")
    paces = [(None,), (900,), (2000,), (200, 200), (200, 900), (200, 2000), (2000, 2000), (200, 200, 900)]
    paces += [(200, 2000, 2000), (200, 200, 2000, 2000), (None, None, 900)]
    for number, (failed, pace) in enumerate(itertools.product(range(3), paces)):
        rater = person(study, f"p{number}")
        for stimulus, speed in zip(
            ["tax1-plain", "tax2-plain", "tax1-even", "tax2-even"], pace, strict=False
        ):
            block = rate(rater, stimulus, biased="No", seconds=speed and 60 * words / speed)
        for key in range(2):
            CheckAnswer.objects.create(
                assignment=block, key=key, answer="No", passed=key >= failed, position=3
            )
    screened = screen_study(study, "real").decisions["blind_to_ratings"].tolist()
    assert [is_excluded_blind_to_ratings(rater) for rater in study.participants.order_by("pk")] == screened
    assert any(screened) == rules.get("exclude", True)


@pytest.mark.parametrize(
    ("same_browser", "query", "repeated"),
    [
        (True, "PROLIFIC_PID=ann&SESSION_ID=s1", []),
        (False, "PROLIFIC_PID=ann", []),
        (True, "", []),
        (False, "PROLIFIC_PID=bob&SESSION_ID=s2", []),
        (False, "PROLIFIC_PID=ann&SESSION_ID=s2", ["ann"]),
        (True, "PROLIFIC_PID=bob&SESSION_ID=s2", ["bob"]),
    ],
)
def test_repeated_entry(study, arrive, same_browser, query, repeated):
    first = arrive("ann")
    again = Visitor(first.client if same_browser else Client()).open(f"/s/town/?{query}")
    assert again.status == 200
    marked = Participant.objects.filter(repeated_entry=True)
    assert list(marked.values_list("recruiter_id__person", flat=True)) == repeated


def test_pasting_outlives_an_error_and_needs_text(study, arrive):
    visitor = arrive().advance().advance().advance()
    visitor.post({"feedback": "Lifted", "pasted": "1"})
    visitor.advance(feedback="Lifted").advance(pasted="1")
    assert list(Assignment.objects.order_by("position").values_list("pasted", flat=True)) == [True, False]


def test_the_rules_freeze_and_the_judges_do_not():
    def changes(**overrides):
        old, new = (ApprovalSpec.model_validate(make_definition(**given)) for given in ({}, overrides))
        return frozen_changes(old, new)

    assert changes(quality={"failed_checks": 1}) == ["quality.failed_checks: was '2', now '1'"]
    assert len(changes(quality={"ignore": ["speed"]})) == 1
    assert changes(judges=[{"name": "j", "model": "m"}], quality={"text_judge": "j"}) == []


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"judges": [{"name": "hidden-ash", "model": "m"}]}, "names a model too"),
        ({"quality": {"text_judge": "j"}}, "add it under `judges`"),
        ({"judges": [{"name": "judge", "model": "m"}], "quality": {"text_judge": "juge"}}, "did you mean"),
    ],
)
def test_a_misnamed_judge_is_refused(overrides, message):
    with pytest.raises(ValueError, match=message):
        ApprovalSpec.model_validate(make_definition(**overrides))
