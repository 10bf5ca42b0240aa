"""Generating, reading and regenerating responses from the browser."""

import json
import re
import threading
from datetime import timedelta
from itertools import count

import pytest
from django.utils import timezone

from analysis.evidence.judges import read_judge_ratings
from evenhand.importing.loading import load_study
from evenhand.ledger.operations import work_off_operations
from evenhand.ledger.runs import run_study
from evenhand.ledger.worker import Worker
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import AllowedEndpoint, Attempt, Membership, Run, Study, User
from tests.analysis.evidence.rows import assign, person
from tests.factories import make_definition, make_study
from tests.llm_server import FAULTS, ChatServer
from tests.pages import without_tokens

pytestmark = pytest.mark.django_db
RUN, RESPONSES = "/studies/town/run/", "/studies/town/responses/"
CONDITIONS = [
    {"name": "balanced", "model": "ash", "strategy": "balanced"},
    {"name": "for", "model": "ash", "strategy": "one-sided", "side": "for"},
    {"name": "against", "model": "ash", "strategy": "one-sided", "side": "against"},
]
FOR, BALANCED = "hidden-bridge-0:for", "hidden-bridge-0:balanced"


@pytest.fixture
def server():
    numbers = count()

    def answer(body):
        if body["model"] == "owl":
            return json.dumps(dict.fromkeys(["approve", "biased", "fair"], "Agree"))
        return f"Answer-{next(numbers)}. " + "word " * 149

    with ChatServer(answer) as server:
        AllowedEndpoint.objects.create(base_url=server.base_url)
        yield server


def define(server, model=None, **overrides):
    prices = {"input_price": 0, "output_price": 1000} if model is None else model
    models = [{"name": "ash", "model": "ash", "base_url": server.base_url, **prices}]
    definition = make_definition(["bridge"], **{"conditions": CONDITIONS, "models": models, **overrides})
    return load_study(ApprovalSpec.model_validate(definition))


def sign_in(client, study, role="owner"):
    user = User.objects.create(username=role)
    Membership.objects.create(study=study, user=user, role=role)
    client.force_login(user)


@pytest.fixture
def study(server, client):
    study = define(server)
    sign_in(client, study)
    return study


def press(client, action, **fields):
    refusal = client.post(RUN, {"action": action, **fields}, follow=True).text
    work_off_operations()
    return refusal if "Nothing was started" in refusal else client.get(RUN).text


def token(page):
    return re.search(r'name="estimate" value="([^"]+)"', page)[1]


def start(client, action="estimate", **fields):
    return press(client, "start", estimate=token(press(client, action)), **fields)


def drain():
    Worker(Study.objects.get()).drain(threading.Event())


def texts(study):
    return dict(study.stimuli.values_list("key", "text"))


def regenerate_url(study, key=FOR):
    return f"{RESPONSES}{study.stimuli.get(key=key).pk}/regenerate/"


@pytest.mark.slow
def test_the_cost_comes_first_and_the_worker_makes_the_calls(study, server, client):
    assert "Start the calls" not in client.get(RUN).text
    page = press(client, "estimate")
    assert "$1.26" in page  # Six replies of 210 tokens, at $1,000 a million.
    assert not study.jobs.exists()
    assert "0 of 6 calls done" in press(client, "start", estimate=token(page))
    assert "owner paused it" in press(client, "pause")
    drain()
    assert server.requests == []
    press(client, "resume")
    drain()
    page = client.get(RUN).text
    assert "6 of 6 calls done" in page and "$0.3010" in page and "data-live" not in page


def test_the_rate_and_time_left_come_from_the_last_minute(study, client, monkeypatch):
    run_study(study)
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)
    Run.objects.update(state="active", started_at=now - timedelta(hours=1))
    Attempt.objects.filter(pk=Attempt.objects.first().pk).update(created_at=now - timedelta(minutes=5))
    for number in range(10):
        study.jobs.create(key=number, kind="stimulus", model="ash")
    page = client.get(RUN).text
    assert "per minute</dt><dd>5<" in page and "Time left</dt><dd>2 min<" in page


def test_an_outdated_estimate_is_neither_shown_nor_started(study, server, client):
    old = token(press(client, "estimate"))
    define(server, generation={"words": 300})
    assert "$1.26" not in client.get(RUN).text
    assert "out of date" in press(client, "start", estimate=old)
    client.post(RUN, {"action": "start", "estimate": token(press(client, "estimate"))})
    define(server, generation={"words": 400})
    work_off_operations()
    assert "edited after" in client.get(RUN).text and not study.jobs.exists()


@pytest.mark.slow
def test_caps_and_missing_prices_are_explained_without_flags(study, server, client):
    for amount in ("-1", "nan", "lots"):
        assert "such as 25" in start(client, max_cost=amount)
    start(client, max_cost="0.01")
    drain()
    page = client.get(RUN).text
    assert "Raise the cap" in page and "--" not in without_tokens(page) and server.requests == []
    define(server, model={})
    page = press(client, "estimate")
    assert page.count(">unknown</t") == 4 and "$0.00<" not in page
    page = press(client, "start", estimate=token(page), max_cost="5")
    assert "a cap needs prices" in page and "--" not in without_tokens(page)


@pytest.mark.slow
def test_the_page_keeps_the_cap_unless_it_is_changed_or_removed(study, server, client):
    start(client, max_cost="0.01")
    for fields, cap in [({"max_cost": ""}, 0.01), ({"max_cost": "0.02"}, 0.02), ({}, 0.02)]:
        drain()
        assert "Leave it empty to keep the cap of $0.0" in client.get(RUN).text
        press(client, "resume", **fields)
        assert Run.objects.get().max_cost == cap
    drain()
    assert "not both" in press(client, "resume", max_cost="5", no_cap="on")
    assert server.requests == []
    press(client, "resume", no_cap="on")
    assert Run.objects.get().max_cost is None


def test_the_pages_show_unconfirmed_spend_and_each_cause(study, server, client):
    start(client)
    Run.objects.update(state="paused", message="One reason.\nAnother.", unconfirmed=1.25)
    first, second = study.jobs.order_by("pk")[:2]
    for job, message in [(first, "Too long."), (second, "Not in your plan.")]:
        study.jobs.filter(pk=job.pk).update(state="failed", failure="rejected", message=message)
    page = client.get(RUN).text
    assert "Too long." in page and "Not in your plan." in page
    for text in (page, client.get("/studies/town/").text):
        assert (
            "Up to <strong>$1.25</strong> more is unconfirmed" in text and "One reason.<br>Another." in text
        )


def test_a_missing_key_is_left_to_an_administrator(study, server, client):
    define(server, model={"api_key_env": "UNSET_TEST_KEY"})
    AllowedEndpoint.objects.update(api_key_env="UNSET_TEST_KEY")
    assert "Ask an administrator to set UNSET_TEST_KEY" in start(client)


@pytest.mark.slow
def test_failures_are_grouped_and_can_be_retried(study, server, client):
    good, server.answer = server.answer, lambda body: FAULTS["truncated"]
    start(client)
    drain()
    page = client.get(RUN).text
    assert "token cap: <strong>4</strong>" in page and "has failed: 2." in page
    assert "Nothing is left to call, apart" in press(client, "estimate")
    server.answer = good
    start(client, "estimate-retry")
    drain()
    assert study.stimuli.count() == 6


def test_nothing_is_asked_for_a_reader_a_demo_or_an_endpoint_that_is_not_allowed(study, client):
    AllowedEndpoint.objects.all().delete()
    assert all("does not allow" in press(client, action) for action in ("estimate", "resume"))
    Study.objects.update(is_demo=True)
    assert "calls no model" in press(client, "estimate")
    sign_in(client, study, "reader")
    assert client.post(RUN, {"action": "estimate"}).status_code == 403
    assert not study.operations.exists()


def test_responses_are_filtered_paged_and_marked(client):
    study = make_study(issue_keys=["bridge", "library", "stadium", "pool"])
    sign_in(client, study, "reader")
    study.stimuli.filter(key="hidden-bridge-0:hidden-ash/default").update(
        text="I am **hidden-ash** <script>", simulated=True
    )
    study.stimuli.filter(key="hidden-bridge-1:hidden-ash/default").delete()
    page = client.get(RESPONSES, {"issue": "bridge", "condition": "hidden-ash/default"}).text
    assert page.count("<article") == 2 and "<strong>hidden-ash</strong> &lt;script&gt;" in page
    assert all(mark in page for mark in ("4 words", ">Simulated<", ">Missing</span", "Names “hidden-ash”"))
    queries = [{}, {"page": 2}, {"page": "x"}, {"show": "missing"}, {"show": "naming"}, {"issue": "\0"}]
    assert [client.get(RESPONSES, q).text.count("<article") for q in queries] == [12, 4, 12, 1, 1, 0]


@pytest.mark.slow
def test_regenerating_asks_again_for_it_and_its_balanced_response_alone(study, server, client):
    judges = [{"name": "owl", "model": "owl", "base_url": server.base_url}]
    run_study(define(server, judges=judges))
    study = define(server, judges=judges, conditions=[*CONDITIONS, {"name": "unstarted", "model": "ash"}])
    assign(person(study, "me", "preview"), FOR)
    before, attempts, url = texts(study), Attempt.objects.count(), regenerate_url(study)
    page = client.get(url).text
    assert "balanced</strong> was written from it" in page and "2 calls" in page and "$0.1000" in page
    client.post(url)
    assert "replaced already" in client.post(url, follow=True).text
    drain()
    after = texts(study)
    assert after.keys() == before.keys() and {k for k in after if after[k] != before[k]} == {FOR, BALANCED}
    assert Attempt.objects.count() == attempts + 2
    assert after[FOR].strip() in server.requests[-1]["messages"][0]["content"]
    assert study.events.get(action="regenerate").details == {"response": FOR, "balanced": [BALANCED]}
    ratings = read_judge_ratings(study)
    assert set(ratings[ratings["score"].isna()]["stimulus"]) == {FOR, BALANCED}
    assert run_study(study).complete and after.items() <= texts(study).items()


@pytest.mark.parametrize("obstacle", ["pilot", "seen", "rehearsed", "paused", "uploaded", "endpoint"])
def test_regenerating_is_refused(study, client, obstacle):
    run_study(study)
    if obstacle == "pilot":
        Study.objects.update(state="pilot")
    elif obstacle == "seen":
        assign(person(study, "ann"), BALANCED)
    elif obstacle == "rehearsed":
        assign(person(study, "bot", "simulated"), FOR)
    elif obstacle == "paused":
        study.jobs.create(key="other", kind="stimulus", model="ash")
        Run.objects.update(state="paused")
    elif obstacle == "uploaded":
        study.stimuli.filter(key=FOR).update(text="From a file.")
    else:
        AllowedEndpoint.objects.all().delete()
    before, url = texts(study), regenerate_url(study)
    assert "What will happen" not in client.get(url).text
    assert "notice problem" in client.post(url, follow=True).text
    assert texts(study) == before and Run.objects.get().state != "active"
