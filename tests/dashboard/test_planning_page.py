import pytest
from django.urls import reverse

from evenhand.ledger.operations import work_off_operations
from evenhand.studies.models import User
from tests.factories import make_study

pytestmark = pytest.mark.django_db


@pytest.fixture
def study(client):
    study, user = make_study(), User.objects.create(username="owner")
    study.memberships.create(user=user, role="owner")
    client.force_login(user)
    return study


def submit(client, **posted):
    url = reverse("planning", args=["town"])
    assert client.post(url, posted).status_code == 302
    work_off_operations()
    return client.get(url).content.decode()


def test_a_plan_shows_its_curves_and_keeps_its_settings(client, study):
    page = submit(client, action="plan", width="0.2", share="for=0.3")
    assert page.count('role="img"') == 2
    assert "width 0.200" in page and "for=0.3" in page and "curve.csv" in page
    assert "raise to" in page and "Cost with even sides" in page and "as real texts do" in page
    # A plan that 0.1.0 stored has no mixes.
    stored = study.operations.get()
    study.operations.update(
        result={k: v for k, v in stored.result.items() if k not in ("mixes", "comparisons")}
    )
    assert "out of reach" in client.get(reverse("planning", args=["town"])).text


def test_a_rehearsal_links_to_its_results_and_can_be_cleared(client, study):
    assert "?source=simulated" in submit(client, action="rehearse", participants="3")
    assert study.participants.filter(source="simulated", status="completed").count() == 3
    assert "?source=simulated" not in submit(client, action="clear")
    assert not study.participants.exists()


def test_bad_input_and_readers_start_nothing(client, study):
    url = reverse("planning", args=["town"])
    page = client.post(url, {"action": "rehearse", "participants": "3", "share": "<b>=0.2"}).content.decode()
    assert "`&lt;b&gt;` is not a side" in page
    study.memberships.update(role="reader")
    assert client.post(url, {"action": "plan"}).status_code == 403
    assert not study.operations.exists()
