import re

import pytest

from analysis import quality_review
from analysis.evidence.exclusions import screen_study
from evenhand.studies.models import Membership, User
from tests.accessibility import assert_accessible
from tests.analysis.evidence.rows import fail_checks, person, rate, stored_study
from tests.pages import without_tokens

pytestmark = pytest.mark.django_db
PAGE = "/studies/small/quality/"


@pytest.fixture
def study(client):
    study = stored_study(labels=("secret-a", "secret-b"), conditions=[{"name": "secret-c"}])
    rate(person(study, "ann"), "tax1-secret-c", biased="No", feedback="Clear enough")
    fail_checks(rate(person(study, "bob"), "tax1-secret-c", biased="No", feedback="<b>asdfghjkl</b>"))
    owner = User.objects.create(username="olive")
    Membership.objects.create(study=study, user=owner, role="owner")
    client.force_login(owner)
    return study


def listed(response):
    return re.findall("<h3>(.*)</h3>", response.text)


def decide(client, name, decision):
    return client.post(f"{PAGE}overrule/", {"participant": name, "decision": decision}, follow=True)


def test_the_flagged_are_listed_with_reasons_and_text_but_blind(study, client):
    flagged, everyone = client.get(PAGE), client.get(f"{PAGE}?show=everyone")
    assert (listed(flagged), listed(everyone)) == (["bob"], ["ann", "bob"])
    assert "Failed 2 of 2 attention checks." in flagged.text
    assert "&lt;b&gt;asdfghjkl" in flagged.text
    for hidden in ("secret", "tax", *study.participants.values_list("token", flat=True)):
        assert hidden not in without_tokens(everyone.text)


def test_paging_and_sources(study, client, monkeypatch):
    monkeypatch.setattr(quality_review, "PAGE_SIZE", 1)
    assert listed(client.get(f"{PAGE}?show=everyone&page=2")) == ["bob"]
    assert "No pilot participant" in client.get(f"{PAGE}?source=pilot").text
    assert client.get(f"{PAGE}?source=preview").status_code == 404


@pytest.mark.slow
def test_an_owner_overrules_either_way_and_back_and_it_is_logged(study, client):
    decide(client, "ann", "exclude")
    decide(client, "bob", "keep")
    page = decide(client, "bob", "keep")
    assert screen_study(study, "real").excluded == {"ann"}
    assert listed(page) == ["ann", "bob"]
    assert re.search(r"Kept\s+by olive on \d{4}-", page.text)
    decide(client, "ann", "rules")
    decide(client, "bob", "rules")
    assert screen_study(study, "real").excluded == {"bob"}
    events = study.events.filter(action="overrule_participant", user__username="olive").order_by("pk")
    assert [event.details["decision"] for event in events] == ["exclude", "keep", "rules", "rules"]


def test_only_an_owner_decides_and_only_in_their_study(study, client):
    person(stored_study(slug="other"), "stranger")
    assert decide(client, "stranger", "exclude").status_code == 404
    assert decide(client, "ann", "maybe").status_code == 400
    assert client.get("/studies/other/quality/").status_code == 404
    study.memberships.update(role="reader")
    assert decide(client, "ann", "exclude").status_code == 403
    assert 'name="decision"' not in client.get(PAGE).text
    client.logout()
    assert client.get(PAGE).status_code == 302
    assert not study.participants.exclude(overruled=None)


@pytest.mark.browser
@pytest.mark.django_db(transaction=True)
def test_overruling_on_a_phone(study, client, live_server, request):
    context = request.getfixturevalue("browser").new_context(viewport={"width": 320, "height": 640})
    context.add_cookies(
        [{"name": n, "value": c.value, "url": live_server.url} for n, c in client.cookies.items()]
    )
    page = context.new_page()
    page.goto(f"{live_server.url}{PAGE}?show=everyone")
    page.get_by_role("button", name="Keep bob").press("Enter")
    page.get_by_role("button", name="Return to the rules for bob").wait_for()
    assert page.locator("h3").all_inner_texts() == ["ann", "bob"]
    assert_accessible(page)
