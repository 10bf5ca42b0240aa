import json

import pytest

from evenhand.ledger.jobs import enqueue
from evenhand.ledger.runs import run_study, start_run
from evenhand.studies.models import Attempt, Lease, Run
from tests.installation import free_port
from tests.ledger.notes import make_study, plan
from tests.llm_server import FAULTS, READY, ChatServer, Fault, completion, error

pytestmark = pytest.mark.django_db


def with_a_judge(server, **settings):
    study = make_study(server.base_url, 2, **settings)
    enqueue(study, [plan("verdict", "two", after=["q0", "q1"])])
    return study


def rejecting(field, message, answer=READY):
    return lambda body: Fault(error(400, message), 400) if field in body else answer


def test_each_model_with_work_is_probed_once_with_its_own_settings():
    with ChatServer() as server:
        study = with_a_judge(server)
        assert run_study(study).complete and run_study(study).complete
    probes = sorted((body["model"], body["temperature"], "response_format" in body) for body in server.probes)
    assert probes == [("one", 0.3, False), ("two", 0, True)]
    assert Attempt.objects.count() == len(server.requests) == 3


@pytest.mark.parametrize(
    "fault", ["bad_key", "not_found", "must_reason", "fixed_temperature", "key_limit", "region"]
)
def test_a_judge_that_cannot_be_called_pauses_the_run_before_any_job(fault):
    with ChatServer(probe=lambda body: FAULTS[fault] if body["model"] == "two" else READY) as server:
        study = with_a_judge(server, provider="openai")
        summary = run_study(study)
        assert (summary.state, summary.counts["waiting"], server.requests) == ("paused", 1, [])
        assert "`two`" in summary.message
        server.probe = lambda body: READY
        assert run_study(study).complete


@pytest.mark.parametrize(
    "fault", ["server_error", "hang_up", "too_long", "moderation", "truncated", "null_content"]
)
def test_a_probe_that_shows_nothing_does_not_hold_up_the_run(fault):
    with ChatServer(probe=lambda body: FAULTS[fault]) as server:
        assert run_study(with_a_judge(server)).complete
    assert len(server.probes) <= 8
    assert Run.objects.get().probes["two"]["accepted"] == {}


def test_a_judge_that_cannot_be_reached_pauses_the_run_before_any_job():
    with ChatServer() as server:
        summary = run_study(with_a_judge(server, other={"base_url": f"http://127.0.0.1:{free_port()}/v1"}))
    assert "`two` is failing. The provider could not be reached." in summary.message and server.requests == []


def test_a_field_that_the_server_does_not_know_is_left_out():
    unknown = rejecting(
        "chat_template_kwargs", "Unrecognized request argument supplied: chat_template_kwargs"
    )
    with ChatServer(probe=unknown) as server:
        assert run_study(with_a_judge(server)).complete
    assert "chat_template_kwargs" not in json.dumps(server.requests)


def test_it_is_not_left_out_for_a_model_that_then_reasons():
    reasons = Fault(completion("ready", message={"reasoning": "Hm."}))
    with ChatServer(
        probe=rejecting("chat_template_kwargs", "chat_template_kwargs is unsupported", reasons)
    ) as server:
        summary = run_study(with_a_judge(server))
    assert (summary.state, server.requests) == ("paused", [])
    assert "`reasoning: default`" in summary.message


def test_the_cap_goes_under_the_name_that_the_server_knows():
    message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    with ChatServer(probe=rejecting("max_tokens", message)) as server:
        assert run_study(with_a_judge(server)).complete
    assert [body["max_completion_tokens"] for body in server.requests] == [1000] * 3


def test_a_probe_counts_under_the_cap():
    # A probe may cost $0.064 and does cost $0.001. A job may cost $1.
    with ChatServer() as server:
        study = make_study(server.base_url, 2, input_price=0, output_price=1000)
        assert (run_study(study, max_cost=0.06).state, server.probes) == ("paused", [])
        summary = run_study(study, max_cost=1.0005)
    assert (summary.state, summary.spend, server.requests) == ("paused", pytest.approx(0.001), [])


def test_a_probe_that_overruns_its_prices_keeps_the_first_job_from_passing_the_cap():
    dear = Fault(completion("ready") | {"usage": {"cost": 0.3}})
    with ChatServer(lambda body: dear, probe=lambda body: dear) as server:
        study = make_study(server.base_url, 2, input_price=1, output_price=1)
        run_study(study, max_cost=0.5)
        summary = run_study(study)
    assert (summary.state, summary.spend, server.requests) == ("paused", pytest.approx(0.3), [])


def test_a_dead_workers_probe_is_written_off_and_its_job_still_waits():
    with ChatServer() as server:
        study = with_a_judge(server)
        start_run(study)
        job = study.jobs.get(key="verdict")
        Lease.objects.create(
            job=job, worker="dead", address="", reserved=0.25, expires_at="2020-01-01T00:00Z"
        )
        assert run_study(study).complete
    assert server.requests[-1]["model"] == "two"
    assert (len(server.probes), Run.objects.get().unconfirmed) == (2, 0.25)
