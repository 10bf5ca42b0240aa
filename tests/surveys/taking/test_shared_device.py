"""Two people use the anonymous link in one browser."""

import pytest
from django.test import Client

from surveys.models import Participant
from tests.factories import make_study
from tests.surveys.test_quotas import SCREENED
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db

USED = "This browser has been used for this study"


def visit(client, query=""):
    return Visitor(client).open(f"/s/town/{query}")


def assert_nothing_of_the_first(visitor):
    shown = "".join(visitor.received)
    assert Participant.objects.earliest("pk").token not in shown and "withdraw/" not in shown
    assert visitor.form.code is None


@pytest.mark.parametrize("first_link", ["", "?PROLIFIC_PID=a"])
@pytest.mark.parametrize("query", ["", "?resume"])
def test_the_second_person_sees_no_code_and_no_way_to_erase(study, client, first_link, query):
    first = visit(client, first_link).finish()
    second = visit(client, query)
    assert second.form.heading == USED and "?resume" not in second.form.html
    assert_nothing_of_the_first(second)
    assert first.reload().form.code == "DONE42"


@pytest.mark.parametrize("left_at", ["Response 2", "Thank you"])
def test_the_second_person_takes_part_as_themselves_and_is_noted(study, client, left_at):
    first = visit(client).advance_to(left_at)
    second = visit(client)
    assert 'href="?new"' in second.form.html
    assert second.open("/s/town/?new").url == visit(client, "?new").url
    assert_nothing_of_the_first(second)
    assert second.finish().form.code == first.finish().form.code == "DONE42"
    people = Participant.objects.order_by("pk")
    assert [(p.assignments.count(), p.repeated_entry) for p in people] == [(2, False), (2, True)]


def test_nobody_answers_under_an_id_that_the_browser_came_with_before(study, client):
    visit(client, "?PROLIFIC_PID=a")
    assert visit(client).form.heading == USED


def test_being_someone_else_gives_no_second_try_at_the_screening(client):
    make_study(**SCREENED)
    visit(client).advance().advance(q1="Away")
    again = visit(client, "?new")
    assert again.form.heading == USED and "?new" not in again.form.html
    assert_nothing_of_the_first(again)
    assert visit(Client()).form.heading == "Before you begin"


def test_being_someone_else_does_not_open_a_link_that_is_turned_off(client):
    make_study(anonymous_link=False)
    visit(client, "?PROLIFIC_PID=a").finish()
    assert visit(client, "?new").form.heading == USED and Participant.objects.count() == 1
