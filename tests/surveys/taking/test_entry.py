import pytest
from django.test import Client

from evenhand.studies.models import Study
from surveys.models import Assignment, Participant, RecruiterId, Stance
from tests.factories import make_study
from tests.visitor import Visitor


@pytest.mark.parametrize(
    "value",
    ["{{%PROLIFIC_PID%}}", "%7B%7B%25PROLIFIC_PID%25%7D%7D", "${e://Field/PID}", "", "PROLIFIC_PID", "%00"],
)
def test_an_unfilled_placeholder_gets_help_and_enrols_nobody(study, arrive, value):
    visitor = arrive(value)
    assert (visitor.status, visitor.form.heading) == (400, "This link is incomplete")
    assert not Participant.objects.exists()


def test_a_real_id_after_a_placeholder_is_used(study, arrive):
    arrive("{{%PROLIFIC_PID%}}&prolific_pid=abc")
    assert RecruiterId.objects.get().person == "abc"


def test_another_device_gets_the_same_page(study, arrive):
    first = arrive().advance_to("Response 2")
    assert arrive().form.html == first.form.html == first.reload().form.html
    assert Participant.objects.count() == 1


def test_two_people_on_one_device_are_kept_apart(study, arrive):
    visitor = arrive().advance_to("Response 1")
    assert visitor.open("/s/town/?PROLIFIC_PID=person2").form.heading == "Before you begin"


def test_an_anonymous_participant_resumes_by_cookie(study):
    visitor = Visitor(Client()).open("/s/town/").advance_to("Your views")
    assert 'href="?resume"' in visitor.open("/s/town/").form.html
    assert visitor.open("/s/town/?resume").form.heading == "Your views"
    assert Participant.objects.count() == 1


def test_the_anonymous_link_can_be_turned_off(db, client):
    make_study(anonymous_link=False)
    assert client.get("/s/town/").status_code == 400


def test_a_link_checker_enrols_nobody(study, client):
    assert client.head("/s/town/").status_code == 200
    assert not Participant.objects.exists()


def test_declining_gives_its_own_code_and_is_final(study, arrive):
    visitor = arrive().post({"consent": "no"})
    assert visitor.form.code == "NOPE42"
    assert visitor.post({"step": "0", "consent": "yes"}).form.code == "NOPE42"
    assert Participant.objects.get().consented_at is None
    assert not Stance.objects.exists() and not Assignment.objects.exists()


def test_consent_cannot_be_skipped(study, arrive):
    assert arrive().post({}).form.heading == "Before you begin"


def test_after_closing_only_those_who_started_go_on(study, arrive):
    started, undecided = arrive("a").advance(), arrive("b")
    Study.objects.update(state=Study.State.CLOSED)
    assert arrive("c").form.heading == "This study is not open"
    assert undecided.post({"consent": "yes"}).form.heading == "This study is not open"
    assert started.finish().form.code == "DONE42"
    assert "https://app.prolific.com/submissions/complete?cc=DONE42" in started.form.html


def test_a_wrong_token_or_study_is_not_found(study, arrive, client):
    url = arrive().url
    make_study(slug="other")
    assert client.get(url.replace("/town/", "/other/")).status_code == 404
    assert client.get("/s/town/p/guess/").status_code == 404
