import time
from dataclasses import replace

import pytest

from evenhand.errors import InputError
from evenhand.ledger import retries
from evenhand.ledger.jobs import enqueue
from evenhand.ledger.runs import run_study
from evenhand.studies.models import Attempt, Throttle
from tests.installation import free_port
from tests.ledger.notes import asked, in_turn, make_study, noted, plan
from tests.llm_server import FAULTS, ChatServer

pytestmark = pytest.mark.django_db


def test_attempts_are_capped_and_a_rerun_repeats_only_passing_failures():
    with ChatServer(in_turn(q0=[FAULTS["server_error"]] * 5, q1=[FAULTS["truncated"]])) as server:
        study = make_study(server.base_url, 3)
        assert run_study(study).failures == {"server_error": 1, "truncated": 1}
        assert sorted(asked(server)) == ["q0"] * 5 + ["q1", "q2"]
        assert run_study(study).failures == {"truncated": 1}
        assert run_study(study, retry_all=True).complete
    assert asked(server)[7:] == ["q0", "q1"]
    assert Attempt.objects.count() == 9


def test_rejected_replies_are_kept_and_store_nothing():
    with ChatServer(in_turn(q0=["too short"] * 5)) as server:
        study = make_study(server.base_url, 1)
        assert run_study(study).failures == run_study(study).failures == {"length": 1}
        assert (len(server.requests), noted(study)) == (3, [])
        assert run_study(study, retry_all=True).complete
    assert list(Attempt.objects.order_by("pk").values_list("failure", flat=True)) == ["length"] * 5 + [""]


def test_retry_after_holds_back_the_whole_endpoint():
    times, replies = [], in_turn(q0=[replace(FAULTS["rate_limit"], headers={"retry-after-ms": "300"})])
    with ChatServer(lambda body: times.append(time.monotonic()) or replies(body)) as server:
        assert run_study(make_study(server.base_url, 3, concurrency=1)).complete
    assert times[1] - times[0] >= 0.3


def test_a_rate_limit_halves_the_calls_in_flight_and_successes_win_them_back():
    with ChatServer(in_turn(q0=[FAULTS["rate_limit"]]), delay=0.05) as server:
        assert run_study(make_study(server.base_url, 8)).complete
    assert Throttle.objects.get().limit == 8 / 2 + 8 * 0.25


@pytest.mark.parametrize("fault", ["bad_key", "no_credit", "not_found", "must_reason"])
def test_a_fault_of_the_account_pauses_and_fails_nothing(fault):
    with ChatServer(lambda body: FAULTS[fault]) as server:
        study = make_study(server.base_url, 30, concurrency=4)
        summary = run_study(study)
        assert (summary.state, summary.counts["ready"], len(server.requests)) == ("paused", 30, 4)
        assert FAULTS[fault].body["error"]["message"] in summary.message
        server.answer = lambda body: "fine"
        assert run_study(study).complete


def test_a_missing_key_pauses_before_any_call(monkeypatch):
    monkeypatch.delenv("NOTES_KEY", raising=False)
    with ChatServer() as server:
        summary = run_study(make_study(server.base_url, 3, api_key_env="NOTES_KEY"))
    assert (summary.state, server.requests) == ("paused", [])
    assert "Set NOTES_KEY" in summary.message


def test_an_endpoint_that_is_down_pauses_the_run():
    address = f"http://127.0.0.1:{free_port()}/v1"
    summary = run_study(make_study(address, 500))
    assert (summary.state, summary.failed) == ("paused", 0)
    assert address in summary.message
    assert Attempt.objects.count() < 50


@pytest.mark.parametrize("fault", ["server_error", "rate_limit"])
def test_an_endpoint_that_only_gives_errors_pauses_the_run(fault):
    with ChatServer(lambda body: FAULTS[fault]) as server:
        summary = run_study(make_study(server.base_url, 500))
    assert summary.state == "paused"
    assert len(server.requests) < 100


def test_a_very_long_retry_after_pauses_the_run():
    with ChatServer(lambda body: replace(FAULTS["rate_limit"], headers={"Retry-After": "3600"})) as server:
        assert "minutes" in run_study(make_study(server.base_url, 3)).message


@pytest.mark.parametrize("fault", ["truncated", "null_content"])
def test_a_model_that_never_gives_a_result_is_not_asked_everything(fault, monkeypatch):
    monkeypatch.setattr(retries, "FAILED_IN_A_ROW", 10)
    with ChatServer(lambda body: FAULTS[fault]) as server:
        summary = run_study(make_study(server.base_url, 500))
    assert summary.state == "paused"
    assert len(set(asked(server))) <= 18


def test_a_handlers_exception_fails_only_its_job_and_keeps_the_reply():
    with ChatServer(in_turn(q1=["crash"])) as server:
        study = make_study(server.base_url, 3)
        enqueue(study, [plan("unaskable")])
        assert run_study(study).failures == {"handler_error": 2}
    assert noted(study) == ["q0", "q2"]
    assert "crash" in Attempt.objects.get(job__key="q1").raw_reply


def test_a_demo_calls_no_model():
    with ChatServer() as server:
        study = make_study(server.base_url, 1)
        study.is_demo = True
        with pytest.raises(InputError, match="example"):
            run_study(study)
    assert server.requests == []
