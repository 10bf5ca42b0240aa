"""Each page has its own address and field names, and a stale one changes nothing."""

import pytest
from django.test import Client

from surveys.models import Assignment, Participant, Rating
from surveys.taking import pages
from tests.factories import QUESTIONNAIRE, make_study
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db

SAVED = "That page had already been saved, so your first answers to it stand."


def test_no_two_pages_share_an_address_or_a_field(arrive):
    make_study(**QUESTIONNAIRE)
    visitor, addresses, names = arrive(), [], []
    while not visitor.form.code:
        addresses.append(visitor.url)
        names += set(visitor.form.names.values()) - {"step"}
        visitor.advance()
    assert len(set(addresses)) == len(addresses) == 10
    assert len(set(names)) == len(names) > 10


def test_an_old_address_has_no_form_and_leads_on(study, arrive):
    visitor = arrive().advance_to("Response 1")
    first = visitor.url
    second = visitor.advance().url
    assert (visitor.open(first).form.heading, visitor.form.names) == (SAVED, {})
    assert f'href="{visitor.own_url}"' in visitor.form.html
    assert visitor.open(visitor.own_url).url == second


@pytest.mark.parametrize("query", ["", "?step=", "?step=-1", "?step=x", "?step=%00"])
def test_an_address_without_a_step_of_theirs_leads_to_their_page(study, arrive, query):
    visitor = arrive().advance_to("Response 2")
    page = visitor.url
    assert visitor.open(visitor.own_url + query).url == page


def test_reloading_a_page_that_is_ahead_of_a_restored_database_says_why_they_went_back(study, arrive):
    visitor = arrive().advance_to("Response 1")
    page = visitor.url
    assert "your latest answers were not saved" in visitor.open(f"{visitor.own_url}?step=4").form.heading
    assert f'href="{visitor.own_url}"' in visitor.form.html
    assert visitor.open(visitor.own_url).url == page


def test_a_page_that_was_opened_before_the_upgrade_is_saved(study, arrive):
    visitor = arrive().advance_to("Response 1")
    sent = {"step": "3", "pasted": "0", "feedback": "From before"} | visitor.fill()
    assert visitor.open(Client().post(visitor.own_url, sent).url).form.heading == "Response 2 of 2"
    assert Assignment.objects.get(position=1).feedback == "From before" and Rating.objects.count() == 3


def test_a_page_that_is_ahead_of_a_restored_database_is_not_called_saved(study, arrive):
    visitor = arrive().advance_to("Response 1")
    sent = {"step": "4", "feedback": "Typed later"} | visitor.fill()
    page = Client().post(visitor.own_url, sent).content.decode()
    assert "your latest answers were not saved" in page and "Typed later" in page and SAVED not in page
    assert not Rating.objects.exists()


@pytest.mark.parametrize(("heading", "overrides"), [("Response 1", {}), ("Comparison 1", QUESTIONNAIRE)])
def test_answers_are_never_stored_against_a_response_that_the_page_did_not_show(arrive, heading, overrides):
    study = make_study(**overrides)
    visitor = arrive().advance_to(heading)
    block = Assignment.objects.latest("position")
    # As when a restore takes them back, and another tab then draws a different response.
    block.stimulus = study.stimuli.exclude(prompt=block.stimulus.prompt).earliest("pk")
    block.save()
    assert "your latest answers were not saved" in visitor.advance().form.heading
    assert Assignment.objects.get(pk=block.pk).state == Assignment.State.RESERVED
    visitor.open(visitor.own_url).advance()
    assert Assignment.objects.get(pk=block.pk).state == Assignment.State.RATED


def test_one_pages_fields_answer_no_other_page(study, arrive):
    visitor = arrive().advance_to("Response 1")
    old = {visitor.form.names[name]: value for name, value in visitor.fill().items()}
    assert "Choose one answer" in visitor.advance().post(old).form.html
    assert Rating.objects.count() == 3


@pytest.mark.parametrize(
    ("heading", "box"),
    [
        ("Some questions", "a1-other"),
        ("Response 1", "feedback"),
        ("Response 1", "a3-other"),
        ("A few more", "a7"),
        ("About you", "q1"),
    ],
)
def test_a_stale_tab_gets_its_new_text_back_and_a_double_click_goes_on(arrive, heading, box):
    make_study(demographics=[{"key": "job", "text": "Your job?", "type": "text"}], **QUESTIONNAIRE)
    first = arrive().advance_to(heading)
    twin, stale, late = (Visitor(Client()).open(first.url) for _ in range(3))
    answers = first.fill() | {"a6": "Often", box: "One\r\ntwo"}
    assert first.post(answers).form.heading == twin.post(answers).form.heading != SAVED
    assert "Other &lt;words&gt;" in stale.post(answers | {box: "Other <words>"}).form.html
    first.finish()
    assert "Late words" in late.post(answers | {box: "Late words"}).form.html
    person = Participant.objects.get()
    stored = [*person.assignments.values_list("feedback"), *person.demographics.values_list("answer")]
    stored += person.answers.values_list("text")
    assert [text for (text,) in stored if text] == ["One\ntwo"]


@pytest.mark.parametrize("heading", ["Your views", "Response 1"])
def test_a_reload_at_the_instant_of_a_save_shows_nothing_of_the_next_page(
    study, arrive, monkeypatch, heading
):
    visitor = arrive().advance_to(heading)
    twin = Visitor(Client()).open(visitor.url)

    def overtaken(participant):
        monkeypatch.undo()
        twin.advance(**{"q1": "none"} if heading == "Your views" else {})
        return pages.current_page(participant)

    monkeypatch.setattr(pages, "current_page", overtaken)
    assert (visitor.reload().form.heading, visitor.form.names) == (SAVED, {})
