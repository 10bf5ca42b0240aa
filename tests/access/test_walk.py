"""Every route, with every method, as every kind of person."""

import pytest
from django.db import transaction

from evenhand.studies.models import Study, User
from tests.access.table import MARKERS, RULES
from tests.access.walking import all_routes, send, walk
from tests.access.world import build_world

pytestmark = pytest.mark.django_db


@pytest.fixture(scope="module")
def world(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), transaction.atomic():
        yield build_world()
        transaction.set_rollback(True)


def test_the_table_has_every_route_once_and_no_other():
    assert sorted(name for name, _ in all_routes()) == sorted(RULES)


@pytest.mark.slow
@pytest.mark.parametrize("route", RULES)
def test_each_gets_only_what_is_theirs(world, route):
    faults, seen = walk(route, *world)
    assert not faults, "\n".join(faults)
    assert seen >= {name for name, (_, shown_at) in MARKERS.items() if shown_at == route}


def test_the_set_up_link_that_everyone_is_refused_works_while_there_is_no_account(world):
    facts, personas = world
    User.objects.all().delete()
    assert send(personas["stranger"], "GET", f"/set-up/{facts['set_up']}/").status == 200


def test_a_reader_cannot_ask_for_personal_details(world):
    facts, personas = world
    for url in ("/studies/{approval}/export/", "/api/v1/studies/{approval}/exports/"):
        request = "POST", url.format(**facts), {"format": "xlsx", "keep_personal": True}
        assert send(personas["owner"], *request).changed
        answer = send(personas["reader"], *request)
        assert (answer.status, answer.changed) == (403, set())


@pytest.mark.parametrize(
    ("guard", "broken", "route", "fault"),
    [
        ("evenhand.studies.permissions.may_change", True, "launch", "changed studies_study"),
        ("evenhand.studies.permissions.may_change", True, "payments-completed", "saw recruiter_id"),
        ("dashboard.views.campaigns.may_change", True, "campaign", "saw annotator"),
        ("evenhand.api.results.is_for_owners", False, "api:export", "was let in"),
        ("evenhand.studies.permissions.may_change", False, "uploads", "was refused"),
    ],
)
def test_the_walk_notices_a_broken_permission(world, monkeypatch, guard, broken, route, fault):
    monkeypatch.setattr(guard, lambda *_: broken)
    assert fault in "\n".join(walk(route, *world)[0])


def test_the_walk_notices_studies_that_everyone_can_see(world, monkeypatch):
    monkeypatch.setattr("evenhand.studies.permissions.visible_studies", lambda _: Study.objects.all())
    assert "outsider GET /api/v1/studies/small/: saw model (200)" in walk("api:study", *world)[0]
