import base64
import hashlib
import io
import re

import pytest
from django.core.management import call_command
from django.template.loader import render_to_string
from django.utils import timezone

from evenhand.ledger.operations import work_off_operations
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import Membership, Study, User
from tests.analysis.evidence.rows import person, rate, stored_study

pytestmark = pytest.mark.django_db
PAGES = ["/", "/studies/small/", "/studies/small/report/"]


@pytest.fixture
def researcher(client):
    client.force_login(administrator())
    return client


@pytest.mark.parametrize("address", PAGES)
def test_strangers_are_sent_to_sign_in(client, address):
    stored_study()
    response = client.get(address, follow=True)
    assert response.redirect_chain == [(f"/sign-in/?next={address}", 302)]
    assert ">Sign in</h1>" in response.text
    assert "A small study" not in response.text


def test_a_spent_link_says_so(client):
    assert "no longer works" in client.get("/sign-in/spent/").text
    assert "no longer works" not in client.get("/sign-in/").text


def test_a_member_sees_only_their_studies(client):
    rate(person(stored_study(), "ann"))
    user = User.objects.create(username="reader")
    Membership.objects.create(study=stored_study(slug="mine", title="My own"), user=user, role="reader")
    client.force_login(user)
    listing = client.get("/").text
    assert "My own" in listing and "A small study" not in listing
    assert [client.get(address).status_code for address in PAGES[1:]] == [404, 404]


def test_no_studies_says_how_to_begin(researcher):
    page = researcher.get("/").text
    assert re.findall(r'class="button[^"]*" href="([^"]+)"', page) == ["/endpoints/", "/new/"]
    assert "evenhand " not in page


@pytest.mark.parametrize(
    ("state", "rated", "route", "done", "hint"),
    [
        ("draft", False, "launch", 2, "evenhand open small"),
        ("pilot", False, "launch", 2, "evenhand open small"),
        ("open", False, "launch", 3, "Send people the survey link"),
        ("open", True, "monitor", 3, "evenhand close small"),
        ("paused", True, "launch", 3, "evenhand open small"),
        ("closed", False, "launch", 4, "evenhand open small"),
        ("closed", True, "results", 4, "evenhand export small"),
    ],
)
def test_the_next_step_follows_the_state(researcher, state, rated, route, done, hint):
    study = stored_study()
    Study.objects.update(state=state, frozen_at=None if state in ("draft", "pilot") else timezone.now())
    if rated:
        rate(person(study, "ann"))
    page = researcher.get("/studies/small/").text
    assert re.findall(r'class="button" href="/studies/small/(\w+)/"', page) == [route]
    assert page.count('<li class="done">') == done and "evenhand " not in page
    call_command("status", "small", stdout=(output := io.StringIO()))
    assert hint in output.getvalue()


def test_counts_keep_the_sources_apart(researcher):
    study = stored_study()
    rate(person(study, "ann"))
    rate(person(study, "bob", status="started"))
    for name in "xyz":
        rate(person(study, name, "simulated"))
    page = researcher.get("/studies/small/").text
    assert re.findall(r"<dd>(\d+)", page) == [*"1100", *"3000", *"2428"]
    assert "made by a program" in page
    assert "Simulated participants" in researcher.get("/").text


def test_a_report_without_ratings_says_what_to_do(researcher):
    stored_study().stimuli.all().delete()
    response = researcher.get("/studies/small/report/", follow=True)
    assert response.redirect_chain == [("/studies/small/results/", 302)]
    assert 'class="button' in response.text and "evenhand " not in response.text


@pytest.mark.slow
def test_the_report_may_run_its_own_scripts_and_no_others(researcher):
    rate(person(stored_study(title="<script>alert(1)</script>"), "ann"))
    researcher.get(PAGES[-1])
    work_off_operations()
    for address in PAGES:
        response = researcher.get(address)
        assert "&lt;script&gt;alert(1)" in response.text and "<script>alert(1)" not in response.text
    scripts = re.findall(rb"<script>(.*?)</script>", response.content, re.DOTALL)
    hashes = {f"'sha256-{base64.b64encode(hashlib.sha256(s).digest()).decode()}'" for s in scripts}
    allowed = re.search(r"script-src ([^;]+)", response["Content-Security-Policy"])[1]
    assert set(allowed.split()) == hashes
    assert "no-store" in response["Cache-Control"]


def test_error_pages_need_no_request(client, django_assert_num_queries):
    assert "Page not found" in client.get("/nowhere/").text
    with django_assert_num_queries(0):
        assert "Something went wrong" in render_to_string("500.html")
