"""What an endpoint bills stays under the cap, and the cap stays until someone changes it."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from evenhand.errors import InputError, WorkError
from evenhand.ledger.jobs import enqueue
from evenhand.ledger.leases import delete_jobs
from evenhand.ledger.progress import summarize_jobs
from evenhand.ledger.runs import finish_run, run_study, start_run
from evenhand.studies.models import Lease, Run
from tests.billing import FORMS, PRICES, Meter, gateway_504, plain
from tests.ledger.notes import in_turn, make_study, plan, question
from tests.llm_server import FAULTS, ChatServer, Fault, error

pytestmark = pytest.mark.django_db
# A call may cost about $0.01, so a study of 100 would cost $1.
CAP = 0.2


def work(study):
    try:
        return finish_run(study)
    finally:
        connection.close()


def run(*options):
    """What the command says of a run that does not finish."""
    with pytest.raises(WorkError) as raised:
        call_command("run", "notes", *options, stdout=(out := io.StringIO()))
    return out.getvalue() + str(raised.value)


def reprice(study, **prices):
    spec = study.spec.model_copy(update={"models": [study.spec.models[0].model_copy(update=prices)]})
    type(study).objects.update(definition=spec.model_dump_json(), definition_digest="repriced")
    return type(study).objects.get()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.__name__)
def test_the_bill_never_passes_the_cap(form, workers):
    meter = Meter(form)
    with ChatServer(meter, probe=meter) as server, ThreadPoolExecutor(workers) as pool:
        study = make_study(server.base_url, 100, timeout=0.3 if form.__name__ == "stall" else 60, **PRICES)
        start_run(study, max_cost=CAP)
        # Failures may pause the run as an outage first. Starting again must forget nothing.
        for _ in range(20):
            list(pool.map(work, [study] * workers))
            if "cost cap" in (summary := summarize_jobs(study)).message:
                break
            start_run(study)
        calls = len(server.requests)
        assert "cost cap" in (summary := run_study(study)).message
    assert len(server.requests) == calls > 0
    assert meter.billed <= (summary.spend or 0) + summary.unconfirmed + 1e-9 <= CAP + 2e-9
    assert summary.spend is None or summary.spend + summary.unconfirmed > CAP * 0.7


def test_a_generous_cap_does_not_slow_the_first_calls():
    with ChatServer(delay=0.3, gather=8) as server:
        assert run_study(make_study(server.base_url, 8, **PRICES), max_cost=25).complete
    assert server.peak == 8


@pytest.mark.parametrize("fault", ["rate_limit", "rate_limit_in_200", "overloaded", "too_long", "bad_key"])
def test_a_request_that_was_turned_down_uses_none_of_the_cap(fault):
    with ChatServer(in_turn(q0=[FAULTS[fault]])) as server:
        summary = run_study(make_study(server.base_url, 1, **PRICES), max_cost=CAP)
    assert server.requests and summary.unconfirmed == 0


def test_a_server_that_cannot_be_reached_uses_none_of_the_cap():
    with ChatServer() as server:
        study = make_study(server.base_url, 1, **PRICES)
    summary = run_study(study, max_cost=CAP)
    assert (
        "The provider could not be reached" in summary.message or summary.failures == {"network": 1}
    ) and summary.unconfirmed == 0


def test_the_cap_stays_until_it_is_changed_or_removed():
    meter = Meter(plain)
    with ChatServer(meter) as server:
        make_study(server.base_url, 10, **PRICES).jobs.update(completion_tokens=1000)
        for options, cap, calls in [
            (["--max-cost=0.035"], 0.035, 3),
            ([], 0.035, 3),
            (["--retry-all"], 0.035, 3),
        ]:
            assert "cost cap of $0.0350" in run(*options)
            assert (Run.objects.get().max_cost, len(meter.bills)) == (cap, calls)
        call_command("run", "notes", "--dry-run", stdout=(out := io.StringIO()))
        assert "the cap of $0.0350 would probably stop" in out.getvalue()
        assert "5 of 10 jobs done" in run("--max-cost=0.055")
        call_command("run", "notes", "--no-cap")
    assert (Run.objects.get().max_cost, len(meter.bills)) == (None, 10)


def test_a_kept_cap_refuses_a_model_without_prices():
    with ChatServer() as server:
        study = make_study(server.base_url, 1, other={"input_price": None, "output_price": None}, **PRICES)
        assert run_study(study, max_cost=CAP).complete
        enqueue(study, [plan("unpriced", "two")])
        with pytest.raises(InputError, match="cannot be enforced, because no prices are known for two"):
            run_study(study)
    assert len(server.requests) == 1


def test_calls_of_unknown_cost_before_there_was_a_cap_are_shown_and_count():
    meter = Meter(gateway_504)
    with ChatServer(meter) as server:
        make_study(server.base_url, 1, **PRICES)
        assert "spent and up to $0.05" in run()
        assert "cost cap" in run("--max-cost=0.055")
    assert len(meter.bills) == 5


def test_calls_made_before_there_were_prices_count_once():
    meter = Meter(plain)
    with ChatServer(meter) as server:
        study = make_study(server.base_url, 3)
        assert run_study(study).spend is None
        study = reprice(study, **PRICES)
        enqueue(study, [plan(f"more{number}") for number in range(5)])
        for _ in range(2):
            summary = run_study(study, max_cost=0.045)
    assert (len(meter.bills), summary.spend) == (4, pytest.approx(meter.billed, rel=0.02))


def test_listed_prices_count_like_the_studys_own():
    meter, listing = Meter(plain), [{"id": "one", "pricing": {"prompt": "0.000002", "completion": "0.00001"}}]
    with ChatServer(meter, models=listing) as server:
        summary = run_study(make_study(server.base_url, 10, provider="openrouter"), max_cost=0.035)
    assert (len(meter.bills), summary.spend) == (3, pytest.approx(meter.billed, rel=0.02))


def test_a_dead_workers_call_is_unconfirmed_even_once_its_job_is_gone():
    with ChatServer() as server:
        study = make_study(server.base_url, 1, **PRICES)
    start_run(study)
    job = study.jobs.get()
    Lease.objects.create(job=job, reserved=2, expires_at=timezone.now() - timedelta(hours=1))
    assert summarize_jobs(study).unconfirmed == 2
    delete_jobs([job.pk])
    assert (summarize_jobs(study).unconfirmed, Lease.objects.count()) == (2, 0)


def test_each_cause_of_one_kind_of_failure_is_given():
    def answer(body):
        said = "Not in your plan" if question(body) == "q0" else f"Too long by {question(body)[1:]} tokens"
        return Fault(error(400, said), 400)

    with ChatServer(answer) as server:
        make_study(server.base_url, 4)
        told = run()
    assert "4  rejected:" in told
    assert (
        "3 for one: HTTP 400: Too long by 1 tokens" in told
        and "1 for one: HTTP 400: Not in your plan" in told
    )


def test_each_reason_for_a_pause_is_given_once():
    faults = {"one": FAULTS["bad_key"], "two": FAULTS["no_credit"]}
    with ChatServer(lambda body: faults[body["model"]], delay=0.1) as server:
        study = make_study(server.base_url, 3)
        enqueue(study, [plan(f"other{number}", "two") for number in range(3)])
        told = run()
    assert (
        told.count("`one` cannot be called. The API key is missing or was refused.")
        == told.count("`two` cannot be called. The account is out of credit.")
        == 1
    )


def test_a_missing_key_does_not_hide_missing_prices():
    with ChatServer() as server:
        study = make_study(server.base_url, 1, other={"api_key_env": "UNSET_TEST_KEY", **PRICES})
        enqueue(study, [plan("other", "two")])
        told = run("--max-cost=1")
    assert (
        "Set UNSET_TEST_KEY" in told and "cannot be enforced, because no prices are known for `one`" in told
    )
